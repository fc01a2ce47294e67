import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { Candidates } from "../../answer/Candidates";
import { api, byId, got, Refusal } from "../../api/client";
import { countReviews, loadReviews, may } from "../../api/server";
import type { Program, Schemas } from "../../api/types";
import { capital, counted, moment } from "../../lib/format";
import { useAction, useLoad } from "../../lib/hooks";
import { Editor } from "../../ui/Editor";
import { Icon } from "../../ui/Icon";
import { Check, Heading, Status } from "../../ui/parts";
import { Empty, Loaded, Trouble } from "../../ui/states";
import { Value } from "../../ui/Value";

const AT_ONCE = 20;

function Review({ listed }: { listed: Schemas["Review"] }) {
  const [draft, setDraft] = useState<Program>();
  const { data, problem, isBusy, start } = useAction(async (body: Schemas["Decide"]) => {
    const ruled = await got(api.POST("/v1/reviews/{id}", { ...byId(listed.id), body }));
    const failure = ruled.answer?.error;
    if (failure && !ruled.review.decision) {
      const message = [failure.name, failure.message].filter(Boolean).join(": ");
      throw new Refusal({
        ...failure,
        message,
        hint: "The question still waits. Correct the program, and run it again.",
      });
    }
    countReviews();
    return ruled;
  });
  const opener = useRef<HTMLElement | null>(null);
  const edit = (program: Program) => (event: { currentTarget: HTMLElement }) => {
    opener.current = event.currentTarget;
    setDraft(program);
  };
  const verdict = useRef<HTMLDivElement>(null);
  // The button that had the focus is gone.
  useLayoutEffect(() => data && verdict.current?.focus(), [data]);
  const { id, question, asked_at, reason, candidates, decision, answer } = data?.review ?? listed;
  return (
    <section class="card padded stack review">
      <div class="stack tight">
        <h2>{question}</h2>
        <p class="quiet small">
          {moment(asked_at)} · {capital(reason)} · <a href={`/runs/${id}`}>Timeline</a>
        </p>
      </div>
      {decision ? (
        <div ref={verdict} class="stack tight" tabIndex={-1}>
          <p class="row">
            <Status status={decision} />
            {answer ? (
              <a href={`/runs/${answer}`}>See the answer's run</a>
            ) : (
              "It is closed with no answer."
            )}
          </p>
          {data?.answer?.result && <Value value={data.answer.result} run={data.answer.id} />}
        </div>
      ) : (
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
                    onClick={edit(program)}
                  >
                    <Icon name="edit" /> Edit
                  </button>
                )}
              </>
            )}
          />
          {draft && (
            <Editor
              key={draft}
              program={draft}
              effect="It runs on the question's data, and its value becomes the answer."
              isBusy={isBusy}
              onRun={(program) => start({ decision: "edit", program })}
              onCancel={() => {
                setDraft(undefined);
                opener.current?.focus();
              }}
            />
          )}
          <Trouble problem={problem} />
          <div class="row small">
            {may("exec") && (
              <button type="button" onClick={edit({ language: "python", source: "" })}>
                Write my own
              </button>
            )}
            <button
              type="button"
              aria-disabled={isBusy}
              onClick={() => start({ decision: "reject" })}
            >
              <Icon name="cross" /> {candidates.length > 1 ? "Reject them all" : "Reject"}
            </button>
          </div>
        </>
      )}
    </section>
  );
}

export function Reviews() {
  const [all, setAll] = useState(false);
  const [most, setMost] = useState(AT_ONCE);
  const reviews = useLoad(async () => {
    const listed = await loadReviews(all);
    return [
      ...listed.filter((one) => !one.decision),
      ...listed.filter((one) => one.decision).reverse(),
    ];
  }, [all]);
  return (
    <>
      <Heading
        title="Review"
        lead="Questions with no clear answer. What you accept becomes a worked example."
      >
        <Check checked={all} onChange={setAll}>
          Show decided ones too
        </Check>
      </Heading>
      <Loaded from={reviews} what="the reviews">
        {(list) => (
          <>
            {list.length === 0 && (
              <Empty title="Nothing waits for you">
                When you <a href="/">ask</a>, open Options, let several programs vote, and tick
                “Send it to Review”. If they disagree, you decide here.
              </Empty>
            )}
            {list.slice(0, most).map((review) => (
              <Review key={review.id} listed={review} />
            ))}
            {list.length > most && (
              <button type="button" onClick={() => setMost(most + AT_ONCE)}>
                Show more of the other {counted(list.length - most, "question")}
              </button>
            )}
          </>
        )}
      </Loaded>
    </>
  );
}
