// A conversation's title, what can be done with the whole of it, and the files that it holds.
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { useLocation } from "preact-iso/router";
import { SaveRecipe } from "../../answer/SaveRecipe";
import { Inspection } from "../../files/Inspection";
import { Chip } from "../../files/Reading";
import { submitting, useAction, useTitle } from "../../lib/hooks";
import { ReportButton } from "../../ui/DownloadButton";
import { Icon } from "../../ui/Icon";
import { More } from "../../ui/parts";
import { Trouble } from "../../ui/states";
import type { Conversation } from "./conversation";
import { deleteConversation } from "./conversations";
import type { HeldFile } from "./saved";

const LONGEST_TITLE = 200;

function Rename({ conversation, title }: { conversation: Conversation; title: string }) {
  const [text, setText] = useState<string>();
  const isOpen = text !== undefined;
  const field = useRef<HTMLInputElement>(null);
  const toggle = useRef<HTMLButtonElement>(null);
  useLayoutEffect(() => {
    field.current?.focus();
    field.current?.select();
  }, [isOpen]);
  const { problem, start } = useAction(async () => {
    await conversation.rename(text?.trim() ?? "");
    setText(undefined);
    toggle.current?.focus();
  });
  return (
    <>
      <button
        ref={toggle}
        type="button"
        aria-expanded={isOpen}
        onClick={() => setText(isOpen ? undefined : title.slice(0, LONGEST_TITLE))}
      >
        <Icon name="edit" /> Rename
      </button>
      {isOpen && (
        <form class="below stack tight" onSubmit={submitting(start)}>
          <div class="row bottom">
            <label class="field search">
              Title
              <input
                ref={field}
                maxLength={LONGEST_TITLE}
                value={text}
                onInput={(event) => setText(event.currentTarget.value)}
              />
            </label>
            <button type="submit" class="primary">
              Save
            </button>
          </div>
          <Trouble problem={problem} />
        </form>
      )}
    </>
  );
}

function HeldFiles({ conversation }: { conversation: Conversation }) {
  const [held, sources] = [conversation.held.value, conversation.sources.value];
  if (sources.length === 0) return null;
  function correct({ attachment, reading }: HeldFile) {
    conversation.files.addAgain(attachment, reading);
    // The file's controls appear in the form, from which the next turn sends it again.
    document.querySelector<HTMLElement>(".composer > textarea")?.focus();
  }
  const names = sources.map(({ origin }) => origin).sort();
  return (
    <div class="held stack tight small">
      <ul class="row bare">
        {held.map((file) => (
          <Chip key={file.attachment.name} of={file.attachment}>
            <button
              type="button"
              class="plain"
              aria-label={`Change how ${file.attachment.name} is read`}
              onClick={() => correct(file)}
            >
              <Icon name="edit" /> Change
            </button>
          </Chip>
        ))}
      </ul>
      <More summary={`How ${names.join(", ")} ${names.length > 1 ? "were" : "was"} read`}>
        <Inspection of={{ files: sources }} />
        <p class="quiet">To correct that, press “Change” beside a file, or add the file again.</p>
      </More>
    </div>
  );
}

export function ConversationHeader({ conversation }: { conversation: Conversation }) {
  const { route } = useLocation();
  const name = conversation.name.value ?? "";
  const title = conversation.title.value || (conversation.turns.value[0]?.question ?? name);
  useTitle(title.slice(0, 80));
  const deletion = useAction(async () => {
    if (await deleteConversation(name, title)) route("/conversations", true);
  });
  return (
    <div class="conversation-header stack tight">
      <h1>{title}</h1>
      <div class="row small">
        {conversation.hasSession.value && (
          <>
            <ReportButton of={`/v1/sessions/${name}`} />
            <SaveRecipe from={{ session: name }} />
            <Rename conversation={conversation} title={title} />
          </>
        )}
        <button type="button" onClick={() => deletion.start()}>
          <Icon name="cross" /> Delete
        </button>
        <a class="button end" href="/">
          <Icon name="plus" /> New conversation
        </a>
      </div>
      <Trouble problem={deletion.problem} />
      <HeldFiles conversation={conversation} />
    </div>
  );
}
