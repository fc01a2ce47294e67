import { useLayoutEffect, useMemo } from "preact/hooks";
import { useLocation } from "preact-iso/router";
import { useLoad, useTitle } from "../../lib/hooks";
import { conversationLink } from "../../lib/links";
import { Heading } from "../../ui/parts";
import { Loaded } from "../../ui/states";
import { RecentConversations } from "../conversations/Conversations";
import { Composer } from "./Composer";
import { ConversationHeader } from "./ConversationHeader";
import type { Conversation } from "./conversation";
import { lastShown, openConversation } from "./conversations";
import { Examples } from "./Examples";
import { TurnView } from "./TurnView";
import type { Turn } from "./turn";

/** For a screen reader, which would not notice that the card has changed. */
function announcement(turn?: Turn) {
  if (!turn?.shown) return "";
  const { error, result, answer } = turn.shown;
  if (answer?.asks) return `A question for you: ${answer.asks}`;
  if (error) return "There is no answer.";
  return result && result.type !== "table"
    ? `The answer is ${result.text.slice(0, 200)}`
    : "The answer is ready.";
}

function Welcome() {
  useTitle("Ask");
  return (
    <div class="stack tight">
      <h1>Ask, and see the workings</h1>
      <p class="quiet lead">A model writes a program, a sandbox runs it, and you see every step.</p>
    </div>
  );
}

function ConversationView({ conversation }: { conversation: Conversation }) {
  const loading = useLoad(() => conversation.load(), []);
  if (loading.problem || !conversation.isLoaded.value) {
    return (
      <>
        <Heading title="Conversation" />
        <Loaded
          from={loading}
          what="the conversation"
          otherwise={<a href="/conversations">See all conversations</a>}
        >
          {() => null}
        </Loaded>
      </>
    );
  }
  const turns = conversation.turns.value;
  const isNew = !conversation.name.value;
  return (
    <div class={isNew ? "stack welcome" : "stack"}>
      {isNew ? <Welcome /> : <ConversationHeader conversation={conversation} />}
      {turns.map((turn) => (
        <TurnView key={turn.key} turn={turn} conversation={conversation} />
      ))}
      <Composer conversation={conversation} />
      {isNew && <RecentConversations />}
      {isNew && <Examples conversation={conversation} />}
      <p class="unseen" aria-live="polite">
        {announcement(turns.at(-1))}
      </p>
    </div>
  );
}

/** With no name, it shows the conversation that has not begun, and moves to its link once it has. */
export function Ask({ name }: { name?: string }) {
  const { route } = useLocation();
  const conversation = useMemo(() => openConversation(name), [name]);
  const ownName = conversation.name.value;
  const isLoaded = conversation.isLoaded.value;
  useLayoutEffect(() => {
    if (isLoaded) lastShown.value = ownName;
    if (ownName && !name) route(conversationLink(ownName), true);
  }, [ownName, isLoaded]);
  return <ConversationView key={conversation} conversation={conversation} />;
}
