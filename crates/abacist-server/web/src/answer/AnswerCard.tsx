import type { ComponentChildren } from "preact";
import { may } from "../api/server";
import type { Program } from "../api/types";
import { tableOf } from "../lib/cells";
import { dotted, duration, languageName, spending, wholeTime } from "../lib/format";
import { Code } from "../ui/Code";
import { Icon } from "../ui/Icon";
import { Candidates } from "./Candidates";
import { Editor } from "./Editor";
import { ProgramEdit, type Runner } from "./programEdit";
import { Rating } from "./Rating";
import { Result } from "./Result";
import { SaveRecipe } from "./SaveRecipe";
import type { Shown } from "./shown";

/** Such a table needs the card's whole width. */
const isBroad = ({ result }: Shown) => !!result && (tableOf(result)?.columns.length ?? 0) > 3;

export function AnswerCard(props: {
  shown: Shown;
  canBeSaved?: boolean;
  /** With this, its program can be edited. */
  editing?: { effect: string; runner: Runner };
  /** In place of the link to its run. */
  children?: ComponentChildren;
}) {
  const { shown, editing } = props;
  const { id, program, answer, error } = shown;
  const candidates = answer?.candidates ?? [];
  const isSplit = candidates.length > 0;
  const canEdit = editing && may("exec");
  const isWide = isSplit || !program || isBroad(shown);

  const edit = ProgramEdit.of(`answer ${id}`);
  const editButton = (what: Program, label: string, name?: string) => (
    <button
      type="button"
      aria-label={name}
      onClick={(event) => edit.open(what, event.currentTarget)}
    >
      <Icon name="edit" /> {label}
    </button>
  );
  const editor = editing && edit.program.value && <Editor edit={edit} {...editing} />;

  return (
    <div class="card answer">
      <div class={isWide ? "panes wide" : "panes"}>
        <div class="pane">
          <Result shown={shown} />
        </div>
        {isSplit && (
          <div class="pane">
            <Candidates
              candidates={candidates}
              actions={
                canEdit
                  ? (one, number) => editButton(one.program, "Edit", `Edit candidate ${number}`)
                  : undefined
              }
            />
            {editor}
          </div>
        )}
        {!isSplit && program && (
          <div class="pane">
            <p class="label">Program · {languageName(program.language)}</p>
            {editor || (
              <Code program={program} workings={shown.workings} failedLine={error?.line} />
            )}
          </div>
        )}
      </div>
      <div class="actions row small">
        {!error && may("review") && <Rating run={id} isAQuestion={!!answer} />}
        {canEdit && program && !isSplit && editButton(program, "Edit program")}
        {!error && props.canBeSaved && <SaveRecipe from={{ run: id }} />}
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
