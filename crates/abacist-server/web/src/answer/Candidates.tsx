import type { ComponentChildren } from "preact";
import type { Candidate } from "../api/types";
import { counted, languageName } from "../lib/format";
import { Code } from "../ui/Code";
import { Value } from "../ui/Value";
import { Beads } from "./Agreement";

/**
 * Side by side. `actions` gets a candidate and its number, from 1. Votes are not given as "1 of 3",
 * since a review does not know how many samples gave no value.
 */
export function Candidates(props: {
  candidates: Candidate[];
  actions?: (candidate: Candidate, number: number) => ComponentChildren;
}) {
  return (
    <ol class="candidates">
      {props.candidates.map((candidate, index) => (
        <li class="stack tight">
          <p class="row">
            <span class="label grow">
              Candidate {index + 1} · {languageName(candidate.program.language)}
            </span>
          </p>
          <Value value={candidate.result} />
          <p class="row small quiet">
            <Beads votes={candidate.votes} of={candidate.votes} />
            {counted(candidate.votes, "vote")} · weight {candidate.weight.toFixed(2)}
          </p>
          <Code program={candidate.program} />
          {props.actions && <div class="row last">{props.actions(candidate, index + 1)}</div>}
        </li>
      ))}
    </ol>
  );
}
