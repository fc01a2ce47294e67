import { useState } from "preact/hooks";
import { api, byId, got } from "../api/client";
import type { Schemas } from "../api/types";
import { useAction } from "../lib/hooks";
import { Icon } from "../ui/Icon";
import { Trouble } from "../ui/states";

export function Rating({ run, wasRight }: { run: string; wasRight?: boolean | null }) {
  const [isRight, setIsRight] = useState(wasRight);
  const { data, problem, start } = useAction(async (rating: Schemas["Rating"]) => {
    const rated = await got(api.POST("/v1/runs/{id}/rating", { ...byId(run), body: { rating } }));
    setIsRight(rating === "right");
    return rated;
  });
  return (
    <>
      <button type="button" aria-pressed={isRight === true} onClick={() => start("right")}>
        <Icon name="check" /> Right
      </button>
      <button
        type="button"
        class="no"
        aria-pressed={isRight === false}
        onClick={() => start("wrong")}
      >
        <Icon name="cross" /> Wrong
      </button>
      {data && (
        <output class="below quiet">
          {data.rating === "wrong"
            ? "Rated wrong. This program will not be reused."
            : `Rated right.${data.example ? " It is now a worked example for questions like it." : ""}`}
        </output>
      )}
      {problem && (
        <div class="below">
          <Trouble problem={problem} />
        </div>
      )}
    </>
  );
}
