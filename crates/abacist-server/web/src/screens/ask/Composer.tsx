import { useEffect, useRef, useState } from "preact/hooks";
import { DatabasePicker, FilePicker } from "../../files/FilePicker";
import { Reading } from "../../files/Reading";
import { submitting } from "../../lib/hooks";
import { StartOrStop } from "../../ui/parts";
import type { Conversation } from "./conversation";
import { Glossary } from "./Glossary";
import { Settings, SettingsInUse } from "./Settings";

const PANELS = ["Options", "Glossary"] as const;

/** The label and the placeholder of the text box. */
function promptFor({ turns, options, hasSession }: Conversation) {
  if (!hasSession.value || options.value.fallbacks) {
    return ["Question", "Type a question, and drop in the files or the folder that it is about"];
  }
  const asks = turns.value.findLast(({ isKept }) => isKept)?.shown?.answer?.asks;
  if (asks) return ["Reply", `Reply: ${asks}`];
  return ["Follow-up", "Follow up: it can use the results and files so far"];
}

/**
 * The form of the next turn. It is no `form` element, since Enter in one of its many small fields
 * would then ask the question.
 */
export function Composer({ conversation }: { conversation: Conversation }) {
  const { draft, options, files, isWorking } = conversation;
  const [panel, setPanel] = useState<(typeof PANELS)[number]>();
  const field = useRef<HTMLTextAreaElement>(null);
  const turns = conversation.turns.value;
  // An example's button or an editor is gone once its turn has run, and with it the focus.
  useEffect(() => {
    if (document.activeElement === document.body) field.current?.focus({ preventScroll: true });
  }, [turns.length, isWorking.value]);
  function ask() {
    field.current?.focus();
    if (draft.value.trim()) conversation.ask(draft.value.trim());
  }
  const [label, placeholder] = promptFor(conversation);
  return (
    <div class="card composer">
      <textarea
        ref={field}
        aria-label={label}
        placeholder={placeholder}
        rows={turns.length ? 1 : 3}
        value={draft.value}
        onInput={(event) => {
          draft.value = event.currentTarget.value;
        }}
        onKeyDown={(event) => {
          if (event.key === "Enter" && !event.shiftKey && !event.isComposing)
            submitting(ask)(event);
        }}
      />
      <div class="row tools">
        <FilePicker into={files} />
        <DatabasePicker
          into={files}
          onChoose={() => {
            // Leave to write was given for the database that was chosen before.
            options.value = { ...options.value, allow_write: undefined };
          }}
        />
        {PANELS.map((name) => (
          <button
            key={name}
            type="button"
            aria-expanded={panel === name}
            onClick={() => setPanel(panel === name ? undefined : name)}
          >
            {name}
          </button>
        ))}
        <StartOrStop
          isWorking={isWorking.value}
          isBlocked={!!files.problem.value}
          onStart={ask}
          onStop={() => conversation.stop()}
        >
          Ask
        </StartOrStop>
      </div>
      <SettingsInUse conversation={conversation} />
      {panel === "Options" && <Settings conversation={conversation} />}
      {panel === "Glossary" && <Glossary conversation={conversation} />}
      <Reading files={files} />
    </div>
  );
}
