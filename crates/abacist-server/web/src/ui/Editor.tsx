import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { about } from "../api/server";
import type { Language, Program } from "../api/types";
import { languageName } from "../lib/format";
import { submitting } from "../lib/hooks";
import { Select } from "./parts";
import { Busy } from "./states";

export function Editor(props: {
  program: Program;
  /** What running it will do. */
  effect: string;
  isBusy?: boolean;
  onRun(program: Program): void;
  onCancel(): void;
}) {
  const [source, setSource] = useState(props.program.source);
  const [language, setLanguage] = useState(props.program.language);
  const field = useRef<HTMLTextAreaElement>(null);
  useLayoutEffect(() => field.current?.focus(), []);
  const run = () => source.trim() && props.onRun({ language, source });
  return (
    <form class="stack tight" onSubmit={submitting(run)}>
      <textarea
        ref={field}
        class="editor"
        aria-label="Your program"
        required
        spellcheck={false}
        autocapitalize="off"
        rows={Math.min(24, source.split("\n").length + 2)}
        value={source}
        onInput={(event) => setSource(event.currentTarget.value)}
        onKeyDown={(event) => {
          if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) run();
        }}
      />
      <div class="row bottom">
        <Select
          label="Written in"
          value={language}
          options={about.value?.languages.map((name) => [name, languageName(name)]) ?? []}
          onChange={(name) => setLanguage(name as Language)}
        />
        <button type="submit" class="primary" aria-disabled={props.isBusy}>
          Run
        </button>
        <button type="button" onClick={props.onCancel}>
          Cancel
        </button>
        {props.isBusy && <Busy>A program is under way…</Busy>}
      </div>
      <p class="quiet small">{props.effect} Ctrl+Enter runs it.</p>
    </form>
  );
}
