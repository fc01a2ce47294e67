// What came of a run: its value or its failure, and what the reader should know about it.
import { stepsOf } from "../api/types";
import { withControls } from "../lib/flags";
import { capital, dotted, sentence } from "../lib/format";
import { Artifacts } from "../ui/Artifacts";
import { More, Text } from "../ui/parts";
import { nextStep } from "../ui/states";
import { Value } from "../ui/Value";
import { Agreement } from "./Agreement";
import { Citations } from "./Citations";
import { ChosenInReview, Referral } from "./Referral";
import type { Shown } from "./shown";
import { Writes } from "./Writes";

const AFTER_NO_ANSWER: Record<string, string> = {
  no_computation: "Ask for something that can be calculated.",
  missing_facts: "Reply with those facts, or add a file that has them.",
  ambiguous: "Reply with the one that you mean.",
  no_winner: "Compare the candidates, or ask again with more programs.",
  not_confident: "Read the program, or ask again with more programs.",
};

function NoAnswer({ shown: { id, error, answer } }: { shown: Shown }) {
  if (!error) return null;
  const isWithheld = answer?.status === "abstained";
  const lead = isWithheld ? "No answer" : error.name;
  const message = withControls(error.message);
  const headline = lead ? `${lead}: ${message}` : sentence(message);
  const usual = answer
    ? "Ask in other words, or correct the program."
    : "Correct it, and run it again.";
  // The server's hint for a question back is the command that replies.
  const hint = (!answer?.asks && nextStep(error)) || AFTER_NO_ANSWER[error.kind] || usual;
  return (
    <div class={isWithheld ? "note unsure" : "note bad"}>
      <strong>
        {answer?.asks ? capital(answer.asks) : headline}
        {error.line && ` (line ${error.line})`}
      </strong>
      {answer?.review ? <Referral run={id} /> : <p>{capital(hint)}</p>}
    </div>
  );
}

/** A list under a title, or nothing if it is empty. */
function Points(props: { title: string; points?: string[]; isUnsure?: boolean }) {
  if (!props.points?.length) return null;
  return (
    <div class={props.isUnsure ? "note unsure small" : "note small"}>
      <strong>{props.title}</strong>
      <ul>
        {props.points.map((point) => (
          <li>{capital(point)}</li>
        ))}
      </ul>
    </div>
  );
}

function titleOf({ answer, error }: Shown, isATrial?: boolean) {
  if (isATrial) return "Your program gave";
  if (answer?.asks) return "A question for you";
  return error ? "Outcome" : "Answer";
}

/** A trial is a run that answers nothing yet. What it printed is often the point, so that is open. */
export function Result({ shown, isATrial }: { shown: Shown; isATrial?: boolean }) {
  const { id, result, answer, steps, artifacts, printed, warnings, error } = shown;
  const candidates = stepsOf(steps, "voted").at(-1)?.tally.candidates ?? [];
  const review = stepsOf(steps, "reviewed")[0]?.run;
  const doubts = answer && !answer.confident && !error ? answer.doubts : [];
  const output = printed.trim() && printed.trim() !== result?.text && (
    <Text label="What it printed" text={printed} />
  );
  return (
    <>
      <p class="label">{dotted(titleOf(shown, isATrial), result?.type)}</p>
      {result && (
        <Value value={result} run={id} hasFormulas={shown.program?.language === "formula"} />
      )}
      <Artifacts files={artifacts} />
      <NoAnswer shown={shown} />
      {!result && !error && !artifacts.length && <p class="quiet">There is no value.</p>}
      <Citations of={shown.citations} />
      {review && <ChosenInReview run={id} review={review} />}
      {answer && result && !review && <Agreement answer={answer} candidates={candidates} />}
      {answer?.reused && (
        <p class="quiet small">
          The program of <a href={`/runs/${answer.reused}`}>an earlier run</a> was used, with no
          model.
        </p>
      )}
      <Points title="Assumed" points={answer?.assumptions} />
      <Points title="Fixed in the model's program" points={answer?.fixes} />
      <Points title="Worth checking" points={doubts.map(({ detail }) => detail)} isUnsure />
      {shown.staged && (
        <Writes
          run={id}
          changes={shown.changes ?? []}
          held={stepsOf(steps, "held").map(({ what }) => what)}
        />
      )}
      {warnings.map((warning) => (
        <p class="quiet small">{withControls(warning)}</p>
      ))}
      {output && (isATrial ? output : <More summary="What it printed">{output}</More>)}
    </>
  );
}
