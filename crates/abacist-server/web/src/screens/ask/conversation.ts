import { batch, computed, signal } from "@preact/signals";
import { ofAnswer, ofExecution, ofRecord, type Shown } from "../../answer/shown";
import { api, byName, got, isNotFound, problemOf, Refusal } from "../../api/client";
import { loadRun } from "../../api/runs";
import { countReviews, may } from "../../api/server";
import { askAloud } from "../../api/stream";
import { type Program, type Schemas, stepsOf } from "../../api/types";
import { Attachments } from "../../files/attachments";
import { fieldsOf, isDatabaseFile, type Selection } from "../../files/selection";
import {
  emptyConversation,
  type HeldFile,
  NOT_BEGUN,
  type Options,
  type SavedConversation,
  savedConversations,
} from "./saved";
import {
  advanced,
  forStorage,
  isKeptBySession,
  merged,
  type Progress,
  randomName,
  type Turn,
} from "./turn";

const refusal = (message: string) => new Refusal({ kind: "usage", message });

/** The turns of one session, and the form that makes the next. */
export class Conversation {
  /** Its session's name, which it gets with its first question. */
  readonly name = signal<string | undefined>(undefined);
  readonly title = signal("");
  readonly turns = signal<Turn[]>([]);
  readonly draft = signal("");
  readonly options = signal<Options>({});
  /** The data that goes with the next turn. */
  readonly files = new Attachments();
  /** The files that earlier turns gave from this browser. */
  readonly held = signal<HeldFile[]>([]);
  /** All the files that the session holds, as it read them. */
  readonly sources = signal<Schemas["Source"][]>([]);
  /** Once a session has kept values from the model, it always does. */
  readonly isPrivate = signal(false);
  readonly isLoaded = signal(false);
  private readonly working = signal<AbortController | undefined>(undefined);
  readonly isWorking = computed(() => this.working.value !== undefined);
  readonly hasSession = computed(() => this.turns.value.some(({ isKept }) => isKept));
  private readonly storage = savedConversations();
  private askedAt: string;
  private readonly stopSaving: () => void;

  constructor(name?: string) {
    const saved = this.storage.get(name ?? NOT_BEGUN) ?? emptyConversation();
    this.name.value = name;
    this.isLoaded.value = name === undefined;
    this.draft.value = saved.draft;
    this.options.value = saved.options;
    this.held.value = saved.held;
    this.turns.value = saved.turns;
    this.askedAt = saved.askedAt;
    this.files.restore(saved.pending, saved.usedUploads);
    this.stopSaving = computed(() => this.toSaved()).subscribe((now) => {
      // A link to a conversation that does not exist must leave nothing behind.
      if (this.isLoaded.peek()) this.storage.set(this.name.peek() ?? NOT_BEGUN, now);
    });
  }

  stop() {
    this.working.value?.abort();
  }

  close() {
    this.stopSaving();
    this.stop();
  }

  /** Reads the session, which another tab or browser may have added to. */
  async load() {
    if (!this.name.value || this.isWorking.value) return;
    const known = this.turns.value;
    try {
      const { turns } = await this.readSession();
      // A turn that began meanwhile may be missing from the reply.
      if (this.turns.value !== known) return;
      this.turns.value = merged(turns, known);
    } catch (error) {
      // The server has no session until a turn has ended well.
      if (!isNotFound(error) || known.length === 0 || this.hasSession.value) throw error;
    }
    const db = this.turns.value.at(-1)?.access.db;
    if (known.length === 0 && db) this.files.chooseDatabase(db);
    this.isLoaded.value = true;
    if (may("runs")) this.loadRecords();
  }

  async rename(title: string) {
    await api.PUT("/v1/sessions/{name}/title", {
      ...byName(this.name.value ?? ""),
      body: { title },
    });
    await this.readSession();
  }

  /** The pending data together with the held files, for a request that is outside the session. */
  allData(): Selection {
    const pending = this.files.use();
    const names = pending.attachments.map(({ name }) => name);
    const held = this.held.value.filter(({ attachment }) => !names.includes(attachment.name));
    return {
      attachments: [...held.map(({ attachment }) => attachment), ...pending.attachments],
      reading: Object.assign({}, ...held.map(({ reading }) => reading), pending.reading),
      database: pending.database,
    };
  }

  async ask(question: string, extra: Options = {}) {
    if (!(await this.files.areReady()) || this.isWorking.value) return;
    const options = { ...this.options.value, ...extra };
    options.private ||= this.isPrivate.value;
    const standsAlone = !!options.fallbacks;
    const data = standsAlone ? this.allData() : this.files.use();
    const fields = fieldsOf(data);
    const access = { db: fields.db, allow_write: options.allow_write, mount: options.mount };
    const progress = signal<Progress>({ steps: [], reply: "" });
    const [key, control] = [randomName(), new AbortController()];
    this.begin({ key, question, access, standsAlone, progress }, control);

    const session = standsAlone ? undefined : this.name.value;
    const body = { ...options, ...fields, question, session, explain: true, fresh: true };
    const show = (next: Progress) => {
      progress.value = next;
    };
    let outcome: Partial<Turn>;
    try {
      const answer = await askAloud(body, control.signal, {
        run: (run) => this.update(key, { run }),
        text: (more) =>
          show({ ...progress.value, reply: progress.value.reply + more, notice: undefined }),
        notice: (notice) => show({ ...progress.value, notice }),
        step: (step) => show(advanced(progress.value, step)),
      });
      if (answer.review) countReviews();
      const shown = ofAnswer(answer, progress.value.steps);
      outcome = { shown, isKept: !standsAlone && isKeptBySession(shown) };
    } catch (error) {
      outcome = control.signal.aborted ? { isStopped: true } : { problem: problemOf(error) };
    }
    this.update(key, { ...outcome, progress: undefined });
    this.working.value = undefined;
    if (outcome.isKept) this.noteKeptTurn(data, options.private);
    if (outcome.shown?.staged) this.askWhatWasKept();
  }

  /** The later turns that an edit of this one takes back, since they could use what it made. */
  builtOn(turn: Turn) {
    if (!turn.isKept) return [];
    const all = this.turns.value;
    const later = all.slice(all.findIndex(({ key }) => key === turn.key) + 1);
    return later.filter(({ standsAlone }) => !standsAlone);
  }

  /** Runs a program in the place of a turn. If it fails, nothing changes, and this is its outcome. */
  async edit(turn: Turn, program: Program, control: AbortController): Promise<Shown | undefined> {
    if (!(await this.files.areReady())) throw refusal("The files below cannot be read yet.");
    if (this.isWorking.value) throw refusal("Another turn is still under way.");
    const data = turn.standsAlone ? this.allData() : this.files.use();
    const session = turn.standsAlone ? undefined : this.name.value;
    const body = { ...fieldsOf(data), ...turn.access, ...program, session, edits: turn.run };
    this.working.value = control;
    let shown: Shown;
    try {
      const request = { body: { ...body, explain: true }, signal: control.signal };
      // Without `stream`, the reply is JSON.
      const executed = (await got(api.POST("/v1/exec", request))) as Schemas["Executed"];
      shown = ofExecution(executed, program);
    } finally {
      this.working.value = undefined;
    }
    if (shown.error) return shown;
    const { key, question, access, standsAlone } = turn;
    const isKept = !standsAlone && isKeptBySession(shown);
    this.replace(turn, {
      key,
      question,
      access,
      standsAlone,
      isKept,
      isEdited: true,
      run: shown.id,
      shown,
    });
    if (isKept) this.noteKeptTurn(data);
    if (shown.staged) this.askWhatWasKept();
    return undefined;
  }

  /** The turn has ended either way, and the next visit asks again, so a failure is ignored. */
  private askWhatWasKept() {
    this.load().catch(() => {});
  }

  private toSaved(): SavedConversation {
    return {
      draft: this.draft.value,
      options: this.options.value,
      pending: this.files.selection.value,
      held: this.held.value,
      usedUploads: this.files.usedUploads.value,
      turns: this.turns.value.map(forStorage),
      askedAt: this.askedAt,
    };
  }

  private update(key: string, changed: Partial<Turn>) {
    this.turns.value = this.turns.value.map((turn) =>
      turn.key === key ? { ...turn, ...changed } : turn,
    );
  }

  private begin(turn: Turn, control: AbortController) {
    batch(() => {
      if (!this.name.value) {
        this.name.value = `c${randomName()}`;
        // The next conversation starts with the options that are not about this one's data.
        const options = { ...this.options.value, allow_write: undefined, glossary: undefined };
        this.storage.set(NOT_BEGUN, emptyConversation(options));
      }
      if (this.draft.value.trim() === turn.question) this.draft.value = "";
      this.askedAt = new Date().toISOString();
      this.working.value = control;
      this.turns.value = [...this.turns.value, turn];
    });
  }

  private replace(turn: Turn, edited: Turn) {
    const { key, standsAlone } = turn;
    const takenBack = this.builtOn(turn);
    const others = this.turns.value.filter((one) => !takenBack.includes(one));
    if (turn.isKept || standsAlone) {
      this.turns.value = others.map((one) => (one.key === key ? edited : one));
    } else {
      // The session never had the original, so the edit is its newest turn.
      this.turns.value = [...others.filter((one) => one.key !== key), edited];
    }
  }

  /** The session now holds the files that were sent. It holds no database, so that stays pending. */
  private noteKeptTurn(sent: Selection, isPrivate = false) {
    this.isPrivate.value ||= isPrivate;
    const added = sent.attachments.filter((one) => !isDatabaseFile(one));
    if (added.length === 0) return;
    const names = added.map(({ name }) => name);
    this.held.value = [
      ...this.held.value.filter(({ attachment }) => !names.includes(attachment.name)),
      ...added.map((attachment) => ({ attachment, reading: sent.reading })),
    ];
    this.files.handOver(sent);
    // The turn itself is done, and the next visit reads the session again.
    this.readSession().catch(() => {});
  }

  private async readSession() {
    const name = this.name.value ?? "";
    const session = await got(api.GET("/v1/sessions/{name}/turns", byName(name)));
    this.title.value = session.title;
    this.sources.value = session.files;
    this.isPrivate.value = session.is_private;
    return session;
  }

  /** A run's record adds its rating, its vote and its writes, and has an answer that was not kept. */
  private async loadRecords() {
    for (const { key, run, shown, isStopped } of this.turns.value) {
      if (!run || isStopped || shown?.steps.length) continue;
      // A run that has been pruned has no record, and its turn says so.
      const record = await loadRun(run).catch(() => undefined);
      if (!record || this.turns.value.every((turn) => turn.run !== run)) continue;
      // A run that could not finish has no answer to show, and its turn offers to try again.
      if (stepsOf(record.steps, "finished")[0]?.outcome.kind === "error") continue;
      this.update(key, { shown: ofRecord(record), problem: undefined });
    }
  }
}
