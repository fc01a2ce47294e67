import { api, byId, got } from "../../api/client";
import type { Schemas } from "../../api/types";
import { duration } from "../../lib/format";
import { useAction } from "../../lib/hooks";
import { Icon } from "../../ui/Icon";
import { Trouble } from "../../ui/states";
import { Value } from "../../ui/Value";

const Outcome = ({ name, of: { result, error } }: { name: string; of: Schemas["Execution"] }) => (
  <li class="stack tight">
    <p class="label">{name}</p>
    {result ? (
      <Value value={result} />
    ) : (
      <p>{error ? `${error.name}: ${error.message}` : "No value"}</p>
    )}
  </li>
);

export function Replay({ run }: { run: string }) {
  const { data, problem, isBusy, start } = useAction(() =>
    got(api.POST("/v1/runs/{id}/replay", byId(run))),
  );
  return (
    <>
      <button type="button" class="primary" aria-disabled={isBusy} onClick={() => start()}>
        <Icon name="replay" /> {isBusy ? "Replaying…" : "Replay"}
      </button>
      {(data || problem) && (
        <div class="below stack tight">
          <Trouble problem={problem} />
          {data && (
            <output class={data.same ? "note good" : "note unsure"}>
              <strong>
                {data.same
                  ? `The replay ${data.replayed.error ? "failed in the same way" : "gave the same result"}.`
                  : "The replay gave another result."}
              </strong>
              {data.same
                ? `It ran again with no model, in ${duration(data.replayed.usage.wall_ms)}.`
                : "The program may read the clock, or a database, host or folder that has changed."}
            </output>
          )}
          {data && !data.same && (
            <ul class="candidates">
              <Outcome name="Recorded" of={data.recorded} />
              <Outcome name="Replayed" of={data.replayed} />
            </ul>
          )}
        </div>
      )}
    </>
  );
}
