// What a review has decided by now. A run's own record never changes, so it cannot say.
import { api, byId, got } from "../api/client";
import { may } from "../api/server";
import { useLoad } from "../lib/hooks";

const useReview = (id: string) =>
  useLoad(
    async () => (may("review") ? got(api.GET("/v1/reviews/{id}", byId(id))) : undefined),
    [id],
  ).data;

/** For a question that was sent to a person. */
export function Referral({ run }: { run: string }) {
  const review = useReview(run);
  const link = may("review") && <a href={`/review/${run}`}>Go to its review</a>;
  if (!review?.decision) return <p>It was sent to a person. {link}</p>;
  if (!review.answer) return <p>A person has closed it with no answer. {link}</p>;
  return (
    <p>
      A person has answered it. <a href={`/runs/${review.answer}`}>See the answer</a>
    </p>
  );
}

/** For the run that holds a person's choice. */
export function ChosenInReview(props: { run: string; review: string }) {
  const review = useReview(props.review);
  const isUndone = review && review.answer !== props.run;
  return (
    <p class={isUndone ? "note unsure small" : "quiet small"}>
      {isUndone
        ? "A person chose this answer, and that was undone."
        : "A person chose this answer."}{" "}
      {review && <a href={`/review/${review.id}`}>Go to its review</a>}
    </p>
  );
}
