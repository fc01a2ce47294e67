import { signal } from "@preact/signals";
import { problemOf } from "../api/client";
import type { Problem, Program } from "../api/types";
import { remembered } from "../lib/memory";
import type { Shown } from "./shown";

/** Runs a program. Aborting `control` cancels the run. */
export type Runner = (program: Program, control: AbortController) => Promise<Shown | undefined>;

interface Attempt {
  program: Program;
  shown?: Shown;
  problem?: Problem;
  isStopped?: boolean;
}

/** A program that the user is editing. Its text stays, whatever comes of running it. */
export class ProgramEdit {
  /** `undefined` while the editor is closed. */
  readonly program = signal<Program | undefined>(undefined);
  readonly lastAttempt = signal<Attempt | undefined>(undefined);
  readonly running = signal<AbortController | undefined>(undefined);
  /** True from a click that opens the editor until it has the focus. Back must not move the focus. */
  wantsFocus = false;
  private opener?: HTMLElement;

  /** The one edit with this key, which a look at another screen does not end. */
  static of = (key: string) => remembered(`edit ${key}`, () => new ProgramEdit());

  open(program: Program, opener: HTMLElement) {
    this.stop();
    this.opener = opener;
    this.wantsFocus = true;
    this.program.value = { ...program };
    this.lastAttempt.value = undefined;
  }

  close() {
    this.stop();
    this.program.value = undefined;
    this.opener?.focus();
  }

  stop() {
    this.running.value?.abort();
  }

  async run(runner: Runner) {
    const program = this.program.value;
    if (!program?.source.trim() || this.running.value) return;
    const control = new AbortController();
    this.running.value = control;
    this.lastAttempt.value = undefined;
    try {
      this.lastAttempt.value = { program, shown: await runner(program, control) };
    } catch (error) {
      const isStopped = control.signal.aborted;
      this.lastAttempt.value = isStopped
        ? { program, isStopped }
        : { program, problem: problemOf(error) };
    }
    this.running.value = undefined;
  }
}
