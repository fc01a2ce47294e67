// Why files cannot be read, with the controls that would settle it.
import type { Problem } from "../api/types";
import { Trouble } from "../ui/states";
import type { Attachments } from "./attachments";
import { CHOICES, Choice } from "./ReadingControls";
import { columnTypesOf } from "./selection";

type Remedy = [label: string, apply: () => void];

/** The texts that a message has in double quotes. */
const quotedIn = (text = "") =>
  Array.from(text.matchAll(/"((?:[^"\\]|\\.)*)"/g), ([, inner = ""]) =>
    inner.replace(/\\(["\\])/g, "$1"),
  );

function remediesFor({ kind, message, hint }: Problem, files: Attachments): Remedy[] {
  if (kind !== "usage") return [["Try again", () => files.retry()]];
  const { attachments, reading } = files.selection.value;
  const remedies: Remedy[] = [];
  for (const cell of quotedIn(message.match(/": (".*") in .* is no \w+$/)?.[1])) {
    const missing = [...(reading.missing ?? []), cell];
    remedies.push([`Count “${cell}” as missing`, () => files.read({ missing })]);
  }
  for (const sheet of quotedIn(message.match(/each of (\[.*\]) has the columns/)?.[1])) {
    remedies.push([`Use the sheet ${sheet}`, () => files.read({ sheet: [sheet] })]);
  }
  const [, quotedColumn, type] = hint?.match(/pass --column-type (".*")=(\w+)$/) ?? [];
  for (const column of quotedIn(quotedColumn)) {
    remedies.push([`Read ${column} as ${type}`, () => files.setColumnType(column, type)]);
  }
  for (const [key, chosen] of Object.entries(columnTypesOf(attachments))) {
    remedies.push([`Do not read ${key} as ${chosen}`, () => files.setColumnType(key)]);
  }
  return remedies;
}

export function ReadingProblem({ files }: { files: Attachments }) {
  const problem = files.problem.value;
  if (!problem) return null;
  const asked = CHOICES.filter(({ flag }) => problem.hint?.includes(flag));
  if (asked.length > 0) {
    return (
      <div class="note unsure" role="alert">
        <strong>{problem.message}</strong>
        <p>Say which it is.</p>
        <div class="row">
          {asked.map((one) => (
            <Choice key={one.field} files={files} of={one} blank="Choose…" />
          ))}
        </div>
      </div>
    );
  }
  const usual = problem.kind === "usage" ? "Change how it is read, or remove it." : undefined;
  return (
    <Trouble problem={{ ...problem, hint: problem.hint ?? usual }}>
      <div class="row">
        {remediesFor(problem, files).map(([label, apply]) => (
          <button key={label} type="button" onClick={apply}>
            {label}
          </button>
        ))}
      </div>
    </Trouble>
  );
}
