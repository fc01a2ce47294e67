import { useEffect, useRef } from "preact/hooks";
import { AnswerCard } from "../../answer/AnswerCard";
import type { Runner } from "../../answer/programEdit";
import { may } from "../../api/server";
import { counted } from "../../lib/format";
import { conversationLink } from "../../lib/links";
import { Icon } from "../../ui/Icon";
import { Badge } from "../../ui/parts";
import { Trouble } from "../../ui/states";
import type { Conversation } from "./conversation";
import { Live } from "./Live";
import type { Turn } from "./turn";

const NUDGE_PX = 100;

interface Props {
  turn: Turn;
  conversation: Conversation;
}

function Outcome({ turn, conversation }: Props) {
  const { shown, progress, problem, isStopped, run } = turn;
  const all = conversation.turns.value;
  if (progress) return <Live progress={progress.value} />;
  if (shown) {
    const lost = conversation.builtOn(turn).length;
    const alsoLost = lost > 0 ? `, and takes back ${counted(lost, "later turn")}` : "";
    const effect = `If it ends well, it takes the place of this turn${alsoLost}.`;
    const runner: Runner = (program, control) => conversation.edit(turn, program, control);
    // A later turn's program may need what the earlier ones made.
    const canBeSaved = turn.standsAlone || all.find(({ isKept }) => isKept) === turn;
    return (
      <AnswerCard
        key={shown.id}
        shown={shown}
        canBeSaved={canBeSaved}
        editing={{ effect, runner }}
      />
    );
  }
  const next = (
    <div class="row">
      {all.at(-1) === turn && (
        <button type="button" onClick={() => conversation.ask(turn.question)}>
          Try again
        </button>
      )}
      {run && may("runs") && <a href={`/runs/${run}`}>See how far it got</a>}
    </div>
  );
  if (problem) return <Trouble problem={problem}>{next}</Trouble>;
  return (
    <div class="note">
      <strong>{isStopped ? "It was stopped." : "Its answer is not at hand."}</strong>
      {next}
    </div>
  );
}

export function TurnView({ turn, conversation }: Props) {
  const section = useRef<HTMLElement>(null);
  const isFollowed = useRef(!!turn.progress && conversation.turns.value.length > 1);
  const leftAt = useRef(0);
  // The page is too short to show a new turn from its top until the answer has come. So it
  // scrolls again then, unless the reader has moved up to something else.
  useEffect(() => {
    if (!isFollowed.current || scrollY < leftAt.current - NUDGE_PX) return;
    section.current?.scrollIntoView({ block: "start" });
    leftAt.current = scrollY;
  }, [turn.progress]);
  const name = conversation.name.value;
  return (
    <section ref={section} id={turn.run} class="turn stack tight">
      <div class="row unbroken">
        <h2 class="grow">
          {turn.question} {turn.standsAlone && <Badge>By itself</Badge>}{" "}
          {turn.isEdited && <Badge>Your program</Badge>}
        </h2>
        {name && turn.run && (
          <a class="anchor" href={conversationLink(name, turn.run)} aria-label="Link to this turn">
            <Icon name="link" />
          </a>
        )}
      </div>
      <Outcome turn={turn} conversation={conversation} />
    </section>
  );
}
