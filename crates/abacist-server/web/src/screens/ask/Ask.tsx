import type { Signal } from "@preact/signals";
import { useEffect, useRef } from "preact/hooks";
import { AnswerCard } from "../../answer/AnswerCard";
import { may } from "../../api/server";
import { Inspection } from "../../files/Reading";
import { counted } from "../../lib/format";
import { useTitle } from "../../lib/hooks";
import { Icon } from "../../ui/Icon";
import { Badge, More } from "../../ui/parts";
import { Trouble } from "../../ui/states";
import { Composer } from "./Composer";
import type { Conversation, Turn } from "./conversation";
import { Examples } from "./Examples";
import { Live } from "./Live";

const NUDGE_PX = 100;

function TurnView({ of, conversation }: { of: Signal<Turn>; conversation: Conversation }) {
  const turn = of.value;
  const { shown, inspection, problem, isStopped, isTakenBack } = turn;
  const all = conversation.turns.value;
  const later = all.length - 1 - all.indexOf(of);
  const section = useRef<HTMLElement>(null);
  const leftAt = useRef<number | undefined>(undefined);
  // The page is too short to show a new turn from its top until the answer has come. So it
  // scrolls again then, unless the reader has moved up to something else.
  useEffect(() => {
    if (later > 0 || all.length === 1 || scrollY < (leftAt.current ?? 0) - NUDGE_PX) return;
    section.current?.scrollIntoView({ block: "start" });
    leftAt.current = scrollY;
  }, [shown]);
  const next = (
    <div class="row">
      {later === 0 && (
        <button type="button" onClick={turn.again}>
          Try again
        </button>
      )}
      {turn.run && may("runs") && <a href={`/runs/${turn.run}`}>See how far it got</a>}
    </div>
  );
  const lost = conversation.builtOn(of).length;
  const editing = {
    effect: lost
      ? `It takes the place of this turn, and takes back ${counted(lost, "later turn")}.`
      : "It takes the place of this turn, and no model is called.",
    isBusy: conversation.isWorking.value,
    onRun: conversation.edit.bind(conversation, of),
  };
  return (
    <section ref={section} class="turn stack tight">
      <h2>
        {turn.title} {turn.standsAlone && <Badge>By itself</Badge>}{" "}
        {isTakenBack && <Badge>Replaced by an edit</Badge>}
      </h2>
      {inspection && (
        <div class="small">
          <More
            summary={`How ${inspection.files.map(({ origin }) => origin).join(" and ") || "the database"} ${inspection.files.length > 1 ? "were" : "was"} read`}
          >
            <Inspection of={inspection} />
          </More>
        </div>
      )}
      {shown && (
        <AnswerCard
          shown={shown}
          canBeSaved={turn.depth === 0}
          editing={isTakenBack ? undefined : editing}
        />
      )}
      <Trouble problem={problem}>{next}</Trouble>
      {isStopped && (
        <div class="note">
          <strong>You stopped it.</strong>
          {next}
        </div>
      )}
      {!shown && !problem && !isStopped && <Live turn={turn} />}
    </section>
  );
}

/** For a screen reader, which would not notice that the card has changed. */
function announcement(turn?: Turn) {
  if (!turn?.shown) return "";
  const { error, result } = turn.shown;
  if (error) return "There is no answer.";
  return result && result.type !== "table"
    ? `The answer is ${result.text.slice(0, 200)}`
    : "The answer is ready.";
}

export function Ask({ conversation }: { conversation: Conversation }) {
  useTitle("Ask");
  const turns = conversation.turns.value;
  const isNew = turns.length === 0;
  return (
    <div class={isNew ? "stack welcome" : "stack"}>
      {isNew ? (
        <div class="stack tight">
          <h1>Ask, and see the workings</h1>
          <p class="quiet lead">
            A model writes a program, a sandbox runs it, and you see every step.
          </p>
        </div>
      ) : (
        <div class="row small">
          <h1 class="label grow">Conversation</h1>
          <button type="button" onClick={() => conversation.restart()}>
            <Icon name="plus" /> New question
          </button>
        </div>
      )}
      {turns.map((turn) => (
        <TurnView key={turn} of={turn} conversation={conversation} />
      ))}
      <Composer conversation={conversation} />
      {isNew && <Examples conversation={conversation} />}
      <p class="unseen" aria-live="polite">
        {announcement(turns.at(-1)?.value)}
      </p>
    </div>
  );
}
