import type { ComponentChildren } from "preact";
import { useRef, useState } from "preact/hooks";
import { may } from "../api/server";
import { type Program, stepsOf } from "../api/types";
import { tableOf } from "../lib/cells";
import {
  capital,
  dotted,
  duration,
  languageName,
  sentence,
  spending,
  wholeTime,
} from "../lib/format";
import { Artifacts } from "../ui/Artifacts";
import { Code } from "../ui/Code";
import { Editor } from "../ui/Editor";
import { Icon } from "../ui/Icon";
import { More, Text } from "../ui/parts";
import { nextStep } from "../ui/states";
import { Value } from "../ui/Value";
import { Agreement } from "./Agreement";
import { Candidates } from "./Candidates";
import { Rating } from "./Rating";
import { Referral } from "./Referral";
import { SaveRecipe } from "./SaveRecipe";
import type { Shown } from "./shown";
import { Writes } from "./Writes";

const AFTER_NO_ANSWER: Record<string, string> = {
  no_computation: "Ask for something that can be calculated.",
  missing_facts: "Reply with those facts, or add a file that has them.",
  ambiguous: "Reply with the one that you mean.",
  no_winner: "Compare the candidates, or ask again with more programs.",
  not_confident: "Read the program, or ask again with more programs.",
};

/** Such a table needs the card's whole width. */
const isBroad = ({ result }: Shown) => !!result && (tableOf(result)?.columns.length ?? 0) > 3;

function NoAnswer({ shown: { id, error, answer } }: { shown: Shown }) {
  if (!error) return null;
  const isWithheld = answer?.status === "abstained";
  const lead = isWithheld ? "No answer" : error.name;
  const usual = answer
    ? "Ask in other words, or correct the program."
    : "Correct it, and run it again.";
  const hint = nextStep(error) || AFTER_NO_ANSWER[error.kind] || usual;
  return (
    <div class={isWithheld ? "note unsure" : "note bad"}>
      <strong>
        {lead ? `${lead}: ${error.message}` : sentence(error.message)}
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

function Result({ shown }: { shown: Shown }) {
  const { id, result, answer, steps, artifacts, printed, warnings, error } = shown;
  const candidates = stepsOf(steps, "voted").at(-1)?.tally.candidates ?? [];
  const isByAPerson = stepsOf(steps, "reviewed").length > 0;
  const doubts = answer && !answer.confident && !error ? answer.doubts : [];
  return (
    <div class="pane">
      <p class="label">{dotted(error ? "Outcome" : "Answer", result?.type)}</p>
      {result && <Value value={result} run={id} />}
      <Artifacts files={artifacts} />
      <NoAnswer shown={shown} />
      {!result && !error && !artifacts.length && <p class="quiet">There is no value.</p>}
      {isByAPerson && <p class="quiet small">A person chose this answer.</p>}
      {answer && result && !isByAPerson && <Agreement answer={answer} candidates={candidates} />}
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
        <p class="quiet small">{warning}</p>
      ))}
      {printed.trim() && printed.trim() !== result?.text && (
        <More summary="What it printed">
          <Text label="What it printed" text={printed} />
        </More>
      )}
    </div>
  );
}

export function AnswerCard(props: {
  shown: Shown;
  wasRight?: boolean | null;
  canBeSaved?: boolean;
  editing?: { effect: string; isBusy: boolean; onRun(program: Program): void };
  /** In place of the link to its run. */
  children?: ComponentChildren;
}) {
  const { shown, editing } = props;
  const { id, program, answer, error } = shown;
  const [draft, setDraft] = useState<Program>();
  const opener = useRef<HTMLElement | null>(null);
  const candidates = answer?.candidates ?? [];
  const isSplit = candidates.length > 0;
  const canEdit = editing && may("exec");
  const isWide = isSplit || !program || isBroad(shown);

  const edit = (what: Program, label: string, name?: string) => (
    <button
      type="button"
      aria-label={name}
      onClick={(event) => {
        opener.current = event.currentTarget;
        setDraft(what);
      }}
    >
      <Icon name="edit" /> {label}
    </button>
  );
  const editor = draft && editing && (
    <Editor
      key={draft}
      program={draft}
      effect={editing.effect}
      isBusy={editing.isBusy}
      onRun={(edited) => {
        if (editing.isBusy) return;
        setDraft(undefined);
        editing.onRun(edited);
      }}
      onCancel={() => {
        setDraft(undefined);
        opener.current?.focus();
      }}
    />
  );

  return (
    <div class="card answer">
      <div class={isWide ? "panes wide" : "panes"}>
        <Result shown={shown} />
        {isSplit ? (
          <div class="pane">
            <Candidates
              candidates={candidates}
              samples={answer?.agreement.of}
              actions={
                canEdit ? (one, n) => edit(one.program, "Edit", `Edit candidate ${n}`) : undefined
              }
            />
            {editor}
          </div>
        ) : (
          program && (
            <div class="pane">
              <p class="label">Program · {languageName(program.language)}</p>
              {editor || (
                <Code program={program} workings={shown.workings} failedLine={error?.line} />
              )}
            </div>
          )
        )}
      </div>
      <div class="actions row small">
        {!error && may("review") && <Rating run={id} wasRight={props.wasRight} />}
        {canEdit && program && !isSplit && edit(program, "Edit program")}
        {!error && props.canBeSaved && <SaveRecipe run={id} />}
        {props.children ?? (
          <>
            {may("runs") && (
              <a class="button" href={`/runs/${id}`}>
                <Icon name="steps" /> Timeline
              </a>
            )}
            {answer && (
              <span class="quiet end">
                {dotted(answer.model, duration(wholeTime(answer.timing)), spending(answer.usage))}
              </span>
            )}
          </>
        )}
      </div>
    </div>
  );
}
