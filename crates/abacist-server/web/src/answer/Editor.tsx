import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { about } from "../api/server";
import type { Language, Program } from "../api/types";
import { languageName } from "../lib/format";
import { Select, StartOrStop } from "../ui/parts";
import { Busy, Trouble } from "../ui/states";
import type { ProgramEdit, Runner } from "./programEdit";
import { Result } from "./Result";

/** The editor of an open edit, with what came of its last run. `children` follow that. */
export function Editor(props: {
  edit: ProgramEdit;
  /** What running it will do. */
  effect: string;
  runner: Runner;
  children?: ComponentChildren;
}) {
  const { edit } = props;
  const [program, attempt] = [edit.program.value, edit.lastAttempt.value];
  const field = useRef<HTMLTextAreaElement>(null);
  useLayoutEffect(() => {
    if (edit.wantsFocus) field.current?.focus();
    edit.wantsFocus = false;
  }, [program]);
  if (!program) return null;
  const run = () => edit.run(props.runner);
  const change = (changed: Partial<Program>) => {
    edit.program.value = { ...program, ...changed };
  };
  return (
    <div class="stack tight">
      <textarea
        ref={field}
        class="editor"
        aria-label="Your program"
        spellcheck={false}
        autocapitalize="off"
        rows={Math.min(24, program.source.split("\n").length + 2)}
        value={program.source}
        onInput={(event) => change({ source: event.currentTarget.value })}
        onKeyDown={(event) => {
          if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) run();
        }}
      />
      <div class="row bottom">
        <Select
          label="Written in"
          value={program.language}
          options={about.value?.languages.map((name) => [name, languageName(name)]) ?? []}
          onChange={(name) => change({ language: name as Language })}
        />
        <StartOrStop isWorking={!!edit.running.value} onStart={run} onStop={() => edit.stop()}>
          Run
        </StartOrStop>
        <button type="button" onClick={() => edit.close()}>
          Cancel
        </button>
      </div>
      <p class="quiet small">{props.effect} Ctrl+Enter runs it.</p>
      <div class="stack tight trial" aria-live="polite">
        {edit.running.value && <Busy>Running your program…</Busy>}
        {attempt?.isStopped && <p class="quiet">You stopped it.</p>}
        <Trouble problem={attempt?.problem} />
        {attempt?.shown && <Result shown={attempt.shown} isATrial />}
      </div>
      {props.children}
    </div>
  );
}
