// A turn while it is under way.
import { stepsOf } from "../../api/types";
import { capital, dotted, languageName } from "../../lib/format";
import { Code } from "../../ui/Code";
import { Busy } from "../../ui/states";
import type { Progress } from "./turn";

/** The fenced block of a reply that may not have ended, or else all of it. */
const programIn = (reply: string) =>
  reply.match(/```.*\n?([\s\S]*?)(`{1,3}\s*$|```|$)/)?.[1] ?? reply;

function activity({ steps, program, reply, notice }: Progress) {
  if (notice) return capital(notice);
  const sample = stepsOf(steps, "sampled").at(-1)?.sample;
  const attempt = stepsOf(steps, "prompted").at(-1)?.attempt ?? 0;
  if (program) return "Running the program…";
  if (attempt > 1) return `Repairing the program, try ${attempt}…`;
  if (!reply) return attempt ? "Waiting for the model…" : "Getting ready…";
  return sample ? `Writing program ${sample}…` : "Writing the program…";
}

export function Live({ progress }: { progress: Progress }) {
  const { program, steps, reply } = progress;
  const language = program?.language ?? stepsOf(steps, "chose").at(-1)?.language;
  const source = program?.source ?? programIn(reply);
  const outcomes = stepsOf(steps, "executed").map(({ execution: { error, result } }) =>
    error
      ? `failed with ${error.name}`
      : `gave ${result?.type === "table" ? "a table" : (result?.text.slice(0, 40) ?? "no value")}`,
  );
  return (
    <div class="card panes">
      <div class="pane">
        <p class="label">Answer</p>
        <Busy>{activity(progress)}</Busy>
        {outcomes.map((outcome, index) => (
          <p class="quiet small">
            Program {index + 1} {outcome}
          </p>
        ))}
      </div>
      <div class="pane live">
        <p class="label">{dotted("Program", language && languageName(language))}</p>
        <Code program={{ language: language ?? "python", source }} />
      </div>
    </div>
  );
}
