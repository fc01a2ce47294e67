import { computed, type Signal, signal } from "@preact/signals";
import { ofAnswer, ofExecution, type Shown } from "../../answer/shown";
import { api, byName, got, problemOf } from "../../api/client";
import { countReviews } from "../../api/server";
import { askAloud } from "../../api/stream";
import type { Problem, Program, Schemas, Step } from "../../api/types";
import { Attachments, type DataTerms } from "../../files/attachments";

export type Options = Pick<
  Schemas["AskBody"],
  | "samples"
  | "language"
  | "model"
  | "fallbacks"
  | "private"
  | "db"
  | "allow_write"
  | "mount"
  | "glossary"
>;
/** What a program was given, and so what an edit of it is given. */
type Terms = DataTerms & Pick<Options, "allow_write" | "mount">;

export interface Turn {
  title: string;
  terms: Terms;
  inspection?: Schemas["Inspection"];
  /** It is no part of the session. Only such a question can be sent to a person. */
  standsAlone: boolean;
  /** How many turns the session held before this one. */
  depth: number;
  run?: string;
  steps: Step[];
  /** The model's reply so far. */
  draft: string;
  notice?: string;
  program?: Program;
  shown?: Shown;
  problem?: Problem;
  isStopped?: boolean;
  /** An edit has taken it out of the session. */
  isTakenBack?: boolean;
  again(): void;
}

type Work = (
  session: string | undefined,
  signal: AbortSignal,
  turn: Signal<Turn>,
) => Promise<Shown>;

function update(turn: Signal<Turn>, changed: Partial<Turn>) {
  turn.value = { ...turn.value, ...changed };
}

/** The turns of one session, and the form that makes the next. */
export class Conversation {
  readonly turns = signal<Signal<Turn>[]>([]);
  readonly text = signal("");
  readonly options = signal<Options>({});
  readonly files = new Attachments();
  private readonly working = signal<AbortController | undefined>(undefined);
  readonly isWorking = computed(() => this.working.value !== undefined);
  private session?: string;

  stop() {
    this.working.value?.abort();
  }

  restart() {
    this.stop();
    this.session = undefined;
    this.turns.value = [];
    this.files.clear();
  }

  async ask(question: string, extra: Options = {}) {
    const known = this.files.refusal.value;
    await this.files.settled();
    const hasLostAFile = this.files.refusal.value !== known;
    if (this.isWorking.value || this.files.problem.value || hasLostAFile) return;
    if (this.text.value.trim() === question) this.text.value = "";
    const options = { ...this.options.value, ...extra };
    const { db, allow_write, mount } = options;
    const terms = { db, allow_write, mount, ...this.files.use() };
    const inspection = this.files.inspection.value;
    const again = () => this.ask(question, extra);
    const standsAlone = !!options.fallbacks;
    await this.take(
      { title: question, terms, inspection, standsAlone, again },
      async (session, signal, turn) => {
        const body = { ...options, ...terms, question, session, explain: true, fresh: true };
        const answer = await askAloud(body, signal, {
          run: (run) => update(turn, { run }),
          text: (more) => update(turn, { draft: turn.value.draft + more, notice: undefined }),
          notice: (notice) => update(turn, { notice }),
          step: (step) =>
            update(turn, {
              steps: [...turn.value.steps, step],
              notice: undefined,
              ...(step.step === "prompted" && { draft: "", program: undefined }),
              ...((step.step === "extracted" || step.step === "fixed") && {
                program: step.program,
              }),
            }),
        });
        if (answer.review) countReviews();
        return ofAnswer(answer, turn.value.steps);
      },
    );
  }

  /** The later turns that could use what this one made. */
  builtOn(turn: Signal<Turn>) {
    const later = this.turns.value.slice(this.turns.value.indexOf(turn) + 1);
    return later.filter(
      ({ value }) => !turn.value.standsAlone && !value.standsAlone && !value.isTakenBack,
    );
  }

  /** The program starts from the state that the original had, so later turns are taken back. */
  async edit(original: Signal<Turn>, program: Program) {
    if (this.isWorking.value) return;
    const { terms, depth, standsAlone } = original.value;
    const replaced = [original, ...this.builtOn(original)];
    const again = () => this.edit(original, program);
    const title = "Your edit of the program";
    await this.take(
      { title, terms, program, standsAlone, again },
      async (session, signal, turn) => {
        for (let held = turn.value.depth; session && held > depth; held--) {
          await api.POST("/v1/sessions/{name}/undo", byName(session));
        }
        for (const one of replaced) update(one, { isTakenBack: true });
        update(turn, { depth });
        const body = { ...terms, ...program, session, explain: true };
        return ofExecution(await got(api.POST("/v1/exec", { body, signal })), program);
      },
    );
  }

  /** Only the server knows which turns it kept: one may have ended just as it was stopped. */
  private async depth() {
    if (!this.session) return 0;
    const { sessions } = await got(api.GET("/v1/sessions"));
    return sessions.find(({ name }) => name === this.session)?.turns ?? 0;
  }

  private async take(start: Omit<Turn, "depth" | "steps" | "draft">, work: Work) {
    const turn = signal<Turn>({ ...start, depth: 0, steps: [], draft: "" });
    const control = new AbortController();
    this.working.value = control;
    this.turns.value = [...this.turns.value, turn];
    try {
      if (!start.standsAlone) {
        update(turn, { depth: await this.depth() });
        this.session ??= (await got(api.POST("/v1/sessions"))).session;
      }
      const session = start.standsAlone ? undefined : this.session;
      const shown = await work(session, control.signal, turn);
      update(turn, { shown });
      const isKept = !shown.error || shown.answer?.asks != null;
      if (session && isKept && start.terms.files) this.files.handOver(start.terms);
    } catch (error) {
      update(turn, control.signal.aborted ? { isStopped: true } : { problem: problemOf(error) });
    }
    this.working.value = undefined;
  }
}
