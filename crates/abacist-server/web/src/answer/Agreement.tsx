import type { Answer, Candidate } from "../api/types";
import { counted } from "../lib/format";
import { Badge } from "../ui/parts";

/** A bead for each sample, as on a rod: those that agree are slid to one side. */
export const Beads = ({ votes, of }: { votes: number; of: number }) => (
  <span class="beads" aria-hidden="true">
    {Array.from({ length: of }, (_, index) => (
      <i class={index < votes ? "for" : undefined} />
    ))}
  </span>
);

export const brief = ({ result: { type, text } }: Candidate) =>
  type === "table" ? "a table" : text.length > 40 ? `${text.slice(0, 40)}…` : text;

export function Agreement({ answer, candidates }: { answer: Answer; candidates: Candidate[] }) {
  const { for: votes, of } = answer.agreement;
  if (answer.reused && answer.confident) {
    return <p class="quiet small">A second program confirmed this one when it was written.</p>;
  }
  if (of < 2) return <p class="quiet small">One program gave this, and no other has checked it.</p>;
  const others = candidates.slice(1);
  return (
    <div class="stack tight">
      <p class="row">
        <Beads votes={votes} of={of} />
        <strong>
          {votes} of {of} programs {votes === 1 ? "gave this" : "agree"}
        </strong>
        <Badge tone={answer.confident ? "good" : "unsure"}>
          {answer.confident ? "Confident" : "Not confident"}
        </Badge>
      </p>
      {others.length > 0 && (
        <p class="quiet small">
          Outvoted:{" "}
          {others.map((one) => `${brief(one)} (${counted(one.votes, "vote")})`).join(", ")}
        </p>
      )}
    </div>
  );
}
