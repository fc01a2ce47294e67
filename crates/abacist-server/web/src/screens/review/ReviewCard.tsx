import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { Candidates } from "../../answer/Candidates";
import { Editor } from "../../answer/Editor";
import { ProgramEdit, type Runner } from "../../answer/programEdit";
import { ofAnswer, ofExecution } from "../../answer/shown";
import { api, byId, got, problemOf } from "../../api/client";
import { loadRun } from "../../api/runs";
import { countReviews, may } from "../../api/server";
import type { Schemas } from "../../api/types";
import { capital, moment } from "../../lib/format";
import { useAction, useLoad } from "../../lib/hooks";
import { Icon } from "../../ui/Icon";
import { Status } from "../../ui/parts";
import { Trouble } from "../../ui/states";
import { Value } from "../../ui/Value";

type Review = Schemas["Review"];
/** Gives the run of an edited program that failed, which decides nothing. */
type Decide = (body: Schemas["Decide"], signal?: AbortSignal) => ReturnType<Runner>;

function Decided({ review, onUndo }: { review: Review; onUndo(): void }) {
  const { decision, answer } = review;
  const run = useLoad(async () => (answer && may("runs") ? loadRun(answer) : undefined), [answer]);
  return (
    <div class="stack tight">
      {run.data?.result && <Value value={run.data.result} run={run.data.id} />}
      <p class="row small">
        <Status status={decision ?? ""} />
        {!answer && "It is closed with no answer."}
        {answer && may("runs") && <a href={`/runs/${answer}`}>See the answer's run</a>}
        <button type="button" class="end" onClick={onUndo}>
          <Icon name="replay" /> Undo the decision
        </button>
      </p>
    </div>
  );
}

function Waiting({ review: { id, candidates }, decide }: { review: Review; decide: Decide }) {
  const { problem, isBusy, start } = useAction(decide);
  const edit = ProgramEdit.of(`review ${id}`);
  const attempt = edit.lastAttempt.value;
  // Only a program whose value the reviewer has seen can become the answer.
  const isTried = attempt?.program === edit.program.value && attempt?.shown && !attempt.shown.error;
  const tryIt: Runner = async (program, { signal }) => {
    const request = { ...byId(id), body: program, signal };
    return ofExecution(await got(api.POST("/v1/reviews/{id}/try", request)), program);
  };
  const useIt: Runner = (program, { signal }) => decide({ decision: "edit", program }, signal);
  return (
    <>
      {candidates.length === 0 && (
        <p>No program gave a value. Write one, or reject the question.</p>
      )}
      <Candidates
        candidates={candidates}
        actions={({ program }, candidate) => (
          <>
            <button
              type="button"
              class="primary"
              aria-label={`Accept candidate ${candidate}`}
              aria-disabled={isBusy}
              onClick={() => start({ decision: "accept", candidate })}
            >
              <Icon name="check" /> Accept
            </button>
            {may("exec") && (
              <button
                type="button"
                aria-label={`Edit candidate ${candidate}`}
                onClick={(event) => edit.open(program, event.currentTarget)}
              >
                <Icon name="edit" /> Edit
              </button>
            )}
          </>
        )}
      />
      <Editor
        edit={edit}
        effect="It runs on the question's data, and decides nothing."
        runner={tryIt}
      >
        {isTried && (
          <div class="row small">
            <button type="button" class="primary" onClick={() => edit.run(useIt)}>
              <Icon name="check" /> Make this the answer
            </button>
          </div>
        )}
      </Editor>
      <Trouble problem={problem} />
      <div class="row small">
        {may("exec") && (
          <button
            type="button"
            onClick={(event) => edit.open({ language: "python", source: "" }, event.currentTarget)}
          >
            Write my own
          </button>
        )}
        <button type="button" aria-disabled={isBusy} onClick={() => start({ decision: "reject" })}>
          <Icon name="cross" /> {candidates.length > 1 ? "Reject them all" : "Reject"}
        </button>
      </div>
    </>
  );
}

export function ReviewCard({ listed }: { listed: Review }) {
  const [changed, setChanged] = useState<{ review: Review; isByAnother?: boolean }>();
  const review = changed?.review ?? listed;
  const { id, question, asked_at, reason, decision } = review;
  const card = useRef<HTMLElement>(null);
  useLayoutEffect(() => {
    if (!changed) return;
    // The button that had the focus is gone.
    card.current?.focus();
    countReviews();
  }, [changed]);

  const decide: Decide = async (body, signal) => {
    try {
      const ruled = await got(api.POST("/v1/reviews/{id}", { ...byId(id), body, signal }));
      if (ruled.answer?.error) return { ...ofAnswer(ruled.answer, []), answer: undefined };
      setChanged({ review: ruled.review });
    } catch (error) {
      if (problemOf(error).kind === "unreachable") throw error;
      // Someone else may have decided it, before this request or during it.
      const now = await got(api.GET("/v1/reviews/{id}", byId(id)));
      if (!now.decision) throw error;
      setChanged({ review: now, isByAnother: true });
    }
    return undefined;
  };
  const undoing = useAction(async () => {
    setChanged({ review: await got(api.DELETE("/v1/reviews/{id}", byId(id))) });
  });

  return (
    <section ref={card} class="card padded stack review" tabIndex={-1}>
      <div class="stack tight">
        <h2>{question}</h2>
        <p class="quiet small">
          {moment(asked_at)} · {capital(reason)}
          {may("runs") && (
            <>
              {" · "}
              <a href={`/runs/${id}`}>Timeline</a>
            </>
          )}
        </p>
      </div>
      {changed?.isByAnother && (
        <p class="note unsure" role="alert">
          It had been decided elsewhere, so your choice was not taken. This is what was decided.
        </p>
      )}
      {decision ? (
        <Decided review={review} onUndo={undoing.start} />
      ) : (
        <Waiting review={review} decide={decide} />
      )}
      <Trouble problem={undoing.problem} />
    </section>
  );
}
