import { api, byId, got } from "../api/client";
import { ratingOf } from "../api/runs";
import { useAction } from "../lib/hooks";
import { Icon } from "../ui/Icon";
import { Trouble } from "../ui/states";

/** A second press on the same button clears the rating. */
export function Rating({ run, isAQuestion }: { run: string; isAQuestion: boolean }) {
  const isRight = ratingOf(run);
  const {
    data: said,
    problem,
    start,
  } = useAction(async (wanted: boolean) => {
    if (isRight.value === wanted) {
      await api.DELETE("/v1/runs/{id}/rating", byId(run));
      isRight.value = null;
      return "The rating is cleared.";
    }
    const rating = wanted ? "right" : "wrong";
    const rated = await got(api.POST("/v1/runs/{id}/rating", { ...byId(run), body: { rating } }));
    isRight.value = wanted;
    const sentences = [`Rated ${rating}.`];
    if (rated.example) sentences.push("It is now a worked example for questions like it.");
    if (!isAQuestion)
      sentences.push("No model wrote this answer, so the dashboard does not count it.");
    else if (!wanted) sentences.push("This program will not be reused.");
    return [...sentences, "Press again to clear the rating."].join(" ");
  });
  return (
    <>
      <button type="button" aria-pressed={isRight.value === true} onClick={() => start(true)}>
        <Icon name="check" /> Right
      </button>
      <button
        type="button"
        class="no"
        aria-pressed={isRight.value === false}
        onClick={() => start(false)}
      >
        <Icon name="cross" /> Wrong
      </button>
      {said && <output class="below quiet">{said}</output>}
      {problem && (
        <div class="below">
          <Trouble problem={problem} />
        </div>
      )}
    </>
  );
}
