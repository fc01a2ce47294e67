import { api, byId, got } from "../api/client";
import type { Schemas } from "../api/types";
import { capital } from "../lib/format";
import { useAction } from "../lib/hooks";
import { useRemembered } from "../lib/memory";
import { Trouble } from "../ui/states";

/** What a program would change outside its sandbox, and the button that lets it. */
export function Writes(props: { run: string; changes: Schemas["Change"][]; held: string[] }) {
  const [isApplied, setIsApplied] = useRemembered(`applied ${props.run}`, false);
  const {
    data: failure,
    problem,
    isBusy,
    start,
  } = useAction(async () => {
    const { runs } = await got(api.POST("/v1/runs/{id}/apply", byId(props.run)));
    const error = runs.find((run) => run.error)?.error;
    setIsApplied(!error);
    return error;
  });
  if (isApplied) return <output class="note good">The changes are applied.</output>;
  return (
    <div class="note unsure">
      <strong>Its changes wait for you. Read the program, then apply them.</strong>
      <ul>
        {props.changes.map(({ kind, path }) => (
          <li key={path}>
            {capital(kind)}: <code>{path}</code>
          </li>
        ))}
        {props.held.map((what) => (
          <li>{what}</li>
        ))}
      </ul>
      <button type="button" aria-disabled={isBusy} onClick={() => start()}>
        {isBusy ? "Applying…" : "Apply the changes"}
      </button>
      <Trouble problem={problem ?? failure} />
    </div>
  );
}
