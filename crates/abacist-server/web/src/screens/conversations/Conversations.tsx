import { useRef } from "preact/hooks";
import { useLocation } from "preact-iso/router";
import type { Schemas } from "../../api/types";
import { counted, dotted, moment } from "../../lib/format";
import { useAction, useLoad } from "../../lib/hooks";
import { conversationLink } from "../../lib/links";
import { Icon } from "../../ui/Icon";
import { Heading } from "../../ui/parts";
import { SearchField } from "../../ui/SearchField";
import { Empty, Loaded, Trouble } from "../../ui/states";
import { deleteConversation, listConversations } from "../ask/conversations";

const RECENT = 3;

type Listed = Schemas["Conversation"];

const List = ({ of, onDelete }: { of: Listed[]; onDelete?(conversation: Listed): void }) => (
  <ul class="card conversations bare" aria-label="Conversations">
    {of.map((one) => (
      <li key={one.name}>
        <a href={conversationLink(one.name)}>
          <span class="subject">{one.title}</span>
          <span class="quiet small">{dotted(counted(one.turns, "turn"), moment(one.used_at))}</span>
        </a>
        {onDelete && (
          <button
            type="button"
            class="plain small"
            aria-label={`Delete ${one.title}`}
            onClick={() => onDelete(one)}
          >
            Delete
          </button>
        )}
      </li>
    ))}
  </ul>
);

/** A shortcut on the welcome screen. If it cannot load, the full list says why. */
export function RecentConversations() {
  const { data } = useLoad(() => listConversations(), []);
  if (!data?.length) return null;
  return (
    <section class="stack tight">
      <h2 class="label">Or carry on</h2>
      <List of={data.slice(0, RECENT)} />
    </section>
  );
}

export function Conversations() {
  const { query, route } = useLocation();
  const { q = "" } = query;
  const all = useLoad(() => listConversations(q), [q]);
  const list = useRef<HTMLDivElement>(null);
  const deletion = useAction(async ({ name, title }: Listed) => {
    if (!(await deleteConversation(name, title))) return;
    all.reload();
    // The button that has the focus is about to go.
    list.current?.focus();
  });
  const search = (text: string) =>
    route(text ? `/conversations?${new URLSearchParams({ q: text })}` : "/conversations", true);
  return (
    <>
      <Heading
        title="Conversations"
        lead="Each keeps its files and results, to pick up another day."
      >
        <a class="button" href="/">
          <Icon name="plus" /> New conversation
        </a>
      </Heading>
      <div class="row">
        <SearchField value={q} placeholder="Words of a title or a question" onSearch={search} />
      </div>
      <Trouble problem={deletion.problem} />
      <div ref={list} tabIndex={-1}>
        <Loaded from={all} what="the conversations">
          {(found) => {
            if (found.length > 0) return <List of={found} onDelete={deletion.start} />;
            if (q) return <Empty title="No conversation matches">Try other words.</Empty>;
            return (
              <Empty title="No conversations yet">
                <a href="/">Ask a question</a> to start one.
              </Empty>
            );
          }}
        </Loaded>
      </div>
    </>
  );
}
