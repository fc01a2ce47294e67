import { useRef, useState } from "preact/hooks";
import { api, byId, got } from "../../api/client";
import { fieldsOf } from "../../files/selection";
import { CONTROLS } from "../../lib/flags";
import { submitting, useAction, useLoad } from "../../lib/hooks";
import { Icon } from "../../ui/Icon";
import { Loaded, Trouble } from "../../ui/states";
import type { Conversation } from "./conversation";

/** The entries that the server keeps with data, and notes that only this conversation gets. */
export function Glossary({ conversation }: { conversation: Conversation }) {
  const [text, setText] = useState("");
  const field = useRef<HTMLInputElement>(null);
  const glossary = useLoad(() => got(api.GET("/v1/glossary")), []);
  const { problem, isBusy, start } = useAction(async (change: () => Promise<unknown>) => {
    await change();
    glossary.reload();
    field.current?.focus();
  });
  async function add() {
    await conversation.files.areReady();
    await api.POST("/v1/glossary", { body: { ...fieldsOf(conversation.allData()), text } });
    setText("");
  }
  const remove = (id: string) => start(() => api.DELETE("/v1/glossary/{id}", byId(id)));
  const { options } = conversation;
  return (
    <section class="settings stack tight small" aria-label="Glossary">
      <p class="quiet">
        Terms, units, codes and rules. An entry is kept with this data, and the model gets it
        whenever you ask about that database, or about files with the same columns.
      </p>
      <Loaded from={glossary} what="the glossary">
        {({ entries }) => (
          <ul class="entries bare">
            {entries.map((entry) => (
              <li key={entry.id} class="row unbroken">
                <span class="grow">
                  {entry.text} <span class="quiet">· {entry.data.join(", ")}</span>
                </span>
                <button
                  type="button"
                  class="plain"
                  aria-label={`Remove the entry ${entry.text}`}
                  onClick={() => remove(entry.id)}
                >
                  <Icon name="cross" />
                </button>
              </li>
            ))}
          </ul>
        )}
      </Loaded>
      <div class="row bottom">
        <label class="field search">
          New entry
          <input
            ref={field}
            placeholder="A big sale is one of over 30 units."
            value={text}
            onInput={(event) => setText(event.currentTarget.value)}
            onKeyDown={(event) => {
              if (event.key === "Enter" && !event.isComposing) submitting(() => start(add))(event);
            }}
          />
        </label>
        <button type="button" aria-disabled={isBusy} onClick={() => start(add)}>
          Keep the entry
        </button>
      </div>
      <Trouble problem={problem} />
      <label class="field">
        {CONTROLS["--glossary"]}
        <textarea
          rows={2}
          value={options.value.glossary ?? ""}
          onInput={({ currentTarget }) => {
            options.value = { ...options.value, glossary: currentTarget.value || undefined };
          }}
        />
      </label>
    </section>
  );
}
