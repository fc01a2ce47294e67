import { api, byId, got } from "../../api/client";
import { loadReviews } from "../../api/server";
import { counted } from "../../lib/format";
import { useLoad } from "../../lib/hooks";
import { useRemembered } from "../../lib/memory";
import { Check, Heading } from "../../ui/parts";
import { Empty, Loaded } from "../../ui/states";
import { ReviewCard } from "./ReviewCard";

const AT_ONCE = 20;

export function OneReview({ id }: { id: string }) {
  const review = useLoad(() => got(api.GET("/v1/reviews/{id}", byId(id))), [id]);
  return (
    <>
      <Heading title="Review">
        <a href="/review">See all that wait</a>
      </Heading>
      <Loaded from={review} what="the review">
        {(found) => <ReviewCard listed={found} />}
      </Loaded>
    </>
  );
}

export function Reviews() {
  const [all, setAll] = useRemembered("decided reviews too", false);
  const [most, setMost] = useRemembered("reviews shown", AT_ONCE);
  const reviews = useLoad(async () => {
    const listed = await loadReviews(all);
    return [
      ...listed.filter((one) => !one.decision),
      ...listed.filter((one) => one.decision).reverse(),
    ];
  }, [all]);
  return (
    <>
      <Heading
        title="Review"
        lead="Questions with no clear answer. What you accept becomes a worked example."
      >
        <Check checked={all} onChange={setAll}>
          Show decided ones too
        </Check>
      </Heading>
      <Loaded from={reviews} what="the reviews">
        {(list) => (
          <>
            {list.length === 0 && (
              <Empty title="Nothing waits for you">
                When you <a href="/">ask</a>, open Options, let several programs vote, and tick
                “Send it to Review”. If they disagree, you decide here.
              </Empty>
            )}
            {list.slice(0, most).map((review) => (
              <ReviewCard key={review.id} listed={review} />
            ))}
            {list.length > most && (
              <button type="button" onClick={() => setMost(most + AT_ONCE)}>
                Show more of the other {counted(list.length - most, "question")}
              </button>
            )}
          </>
        )}
      </Loaded>
    </>
  );
}
