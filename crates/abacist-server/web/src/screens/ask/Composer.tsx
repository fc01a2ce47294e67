import { useEffect, useRef, useState } from "preact/hooks";
import { about, may } from "../../api/server";
import { FilePicker } from "../../files/FilePicker";
import { Reading } from "../../files/Reading";
import { languageName } from "../../lib/format";
import { submitting } from "../../lib/hooks";
import { Check, Select } from "../../ui/parts";
import type { Conversation, Options } from "./conversation";

const named = (names: string[]) => names.map((name) => [name, name] as const);

function Settings({ options, set }: { options: Options; set(changed: Options): void }) {
  if (!about.value) return null;
  const { models, languages, rights } = about.value;
  const { databases = [], allow_write = [], mounts = [] } = rights.offer ?? {};
  return (
    <div class="settings stack tight small">
      <div class="row bottom">
        <Select
          label="Programs that vote"
          value={String(options.samples ?? "")}
          options={[
            ["", "As the server is set"],
            ["1", "One, no vote"],
            ["3", "Up to 3"],
            ["5", "Up to 5"],
            ["9", "Up to 9"],
          ]}
          onChange={(value) => set({ samples: Number(value) || undefined })}
        />
        <Select
          label="Language"
          value={options.language ?? ""}
          options={[
            ["", "Automatic"],
            ...languages.map((name) => [name, languageName(name)] as const),
          ]}
          onChange={(value) => set({ language: value || undefined })}
        />
        <Select
          label="Model"
          value={options.model ?? models[0] ?? ""}
          options={named(models)}
          onChange={(model) => set({ model })}
        />
        {databases.length > 0 && (
          <Select
            label="Database"
            value={options.db ?? ""}
            options={[["", "None"], ...named(databases)]}
            onChange={(value) => set({ db: value || undefined, allow_write: undefined })}
          />
        )}
        {mounts.length > 0 && (
          <Select
            label="Folder"
            value={options.mount?.[0] ?? ""}
            options={[["", "None"], ...named(mounts)]}
            onChange={(value) => set({ mount: value ? [value] : undefined, fallbacks: undefined })}
          />
        )}
      </div>
      <div class="row loose">
        {may("review") && !options.mount && !options.allow_write && (
          <Check
            checked={!!options.fallbacks}
            onChange={(is) => set({ fallbacks: is ? ["repair", "person"] : undefined })}
          >
            Send it to Review if there is no answer
          </Check>
        )}
        <Check checked={!!options.private} onChange={(is) => set({ private: is })}>
          Keep my data's values from the model
        </Check>
        {options.db && allow_write.includes(options.db) && (
          <Check
            checked={!!options.allow_write}
            onChange={(is) => set({ allow_write: is, fallbacks: undefined })}
          >
            Let it propose changes to the database
          </Check>
        )}
      </div>
      <label class="field">
        Glossary
        <textarea
          rows={2}
          placeholder="Terms, units, codes and rules for your data"
          value={options.glossary ?? ""}
          onInput={(event) => set({ glossary: event.currentTarget.value || undefined })}
        />
      </label>
      {options.fallbacks && (
        <p class="quiet">
          Each question then stands by itself: it cannot use earlier answers, or be followed up.
        </p>
      )}
    </div>
  );
}

export function Composer({ conversation }: { conversation: Conversation }) {
  const { text, options, files, isWorking } = conversation;
  const [hasSettings, setHasSettings] = useState(false);
  const field = useRef<HTMLTextAreaElement>(null);
  const turns = conversation.turns.value.length;
  // An example's button or an editor is gone once its turn starts, and with it the focus.
  useEffect(() => {
    if (document.activeElement === document.body) field.current?.focus({ preventScroll: true });
  }, [turns]);
  const followsUp = turns > 0 && !options.value.fallbacks;
  const changed = Object.values(options.value).filter(Boolean).length;
  const ask = () => text.value.trim() && conversation.ask(text.value.trim());
  function stop(event: MouseEvent) {
    event.preventDefault();
    // The second half of a double click on Ask lands here.
    if (event.detail < 2) conversation.stop();
  }
  return (
    <form class="card composer" onSubmit={submitting(ask)}>
      <textarea
        ref={field}
        aria-label={followsUp ? "Follow-up" : "Question"}
        placeholder={
          followsUp
            ? "Follow up: it can use the results and files so far"
            : "Type a question, and drop in any files that it is about"
        }
        rows={turns ? 1 : 3}
        value={text.value}
        onInput={(event) => {
          text.value = event.currentTarget.value;
        }}
        onKeyDown={(event) => {
          if (event.key === "Enter" && !event.shiftKey && !event.isComposing)
            submitting(ask)(event);
        }}
      />
      <div class="row tools">
        <FilePicker into={files} />
        <button
          type="button"
          aria-expanded={hasSettings}
          onClick={() => setHasSettings(!hasSettings)}
        >
          Options {changed > 0 && <span class="count">{changed}</span>}
        </button>
        {isWorking.value ? (
          <button type="button" class="end" onClick={stop}>
            Stop
          </button>
        ) : (
          <button
            type="submit"
            class="primary end"
            aria-disabled={!!files.problem.value}
            onClick={() => field.current?.focus()}
          >
            Ask
          </button>
        )}
      </div>
      {hasSettings && (
        <Settings
          options={options.value}
          set={(more) => {
            options.value = { ...options.value, ...more };
          }}
        />
      )}
      <Reading files={files} />
    </form>
  );
}
