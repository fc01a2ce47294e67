import { computed, signal } from "@preact/signals";
import { api, got, problemOf } from "../api/client";
import type { Problem, Schemas } from "../api/types";
import { count } from "../lib/format";
import type { Picked } from "./picked";
import {
  type Attachment,
  type DataFields,
  fieldsOf,
  isDatabaseFile,
  isReadFrom,
  type Reading,
  type Selection,
  uploadIds,
} from "./selection";
import { deleteUploads, uploadAll } from "./uploads";

type Inspect = (body: DataFields) => Promise<Schemas["Inspection"]>;

const inspectPlainly: Inspect = (body) => got(api.POST("/v1/inspect", { body }));

/** The data of a form. Files are uploaded as they come, and inspected after each change. */
export class Attachments {
  readonly selection = signal<Selection>({ attachments: [], reading: {} });
  /** The uploads that a request has used. They stay on the server, since it may be made again. */
  readonly usedUploads = signal<string[]>([]);
  readonly inspection = signal<Schemas["Inspection"] | undefined>(undefined);
  /** Why a file was not taken. */
  readonly refusal = signal<Problem | undefined>(undefined);
  /** Why the files that were taken cannot be read. */
  readonly problem = signal<Problem | undefined>(undefined);
  /** How far a folder's upload has come, in words. */
  readonly progress = signal("");
  private readonly tasks = signal(0);
  readonly isBusy = computed(() => this.tasks.value > 0);
  private queue = Promise.resolve();

  constructor(private readonly inspect = inspectPlainly) {}

  /** Waits for every upload and inspection so far, and says whether all of them went well. */
  async areReady() {
    const known = this.refusal.value;
    await this.queue;
    return !this.problem.value && this.refusal.value === known;
  }

  /** The selection, for a request. */
  use(): Selection {
    const ids = uploadIds(this.selection.value.attachments);
    this.usedUploads.value = [...new Set([...this.usedUploads.value, ...ids])];
    return this.selection.value;
  }

  restore(selection: Selection, usedUploads: string[]) {
    this.selection.value = selection;
    this.usedUploads.value = usedUploads;
    this.reinspect();
  }

  add(picked: Picked[] | Promise<Picked[]>) {
    this.refusal.value = undefined;
    const refuse = (error: unknown): Picked[] => {
      this.refusal.value = problemOf(error);
      return [];
    };
    this.reinspect(async () => {
      for (const one of await Promise.resolve(picked).catch(refuse)) {
        await this.upload(one).catch(refuse);
      }
      this.progress.value = "";
    });
  }

  /** Adds a file that was uploaded earlier, so that it can be read in another way. */
  addAgain(attachment: Attachment, reading: Reading) {
    this.reinspect(() => {
      this.put(attachment);
      this.update({ reading: { ...reading, ...this.selection.value.reading } });
    });
  }

  remove(name: string) {
    this.reinspect(() => this.drop((one) => one.name === name));
  }

  /** Drops the files that a session now holds, unless they have been corrected since. */
  handOver(sent: Selection) {
    if (sent.reading !== this.selection.value.reading) return;
    this.reinspect(() =>
      this.drop((one) => sent.attachments.includes(one) && !isDatabaseFile(one)),
    );
  }

  chooseDatabase(database?: string) {
    this.update({ database });
    this.reinspect(() => this.drop(isDatabaseFile));
  }

  read(changed: Reading) {
    this.update({ reading: { ...this.selection.value.reading, ...changed } });
    this.reinspect();
  }

  setRole(name: string, role?: string) {
    this.amend((one) => (one.name === name ? { ...one, role } : one));
  }

  /** With no `type`, the correction is taken back. With no `source`, it holds for every file. */
  setColumnType(key: string, type?: string, source?: Schemas["Source"]) {
    // A recipe may join several files into a source that is named after none of them.
    const owner = source && this.selection.value.attachments.find((one) => isReadFrom(source, one));
    this.amend((one) => {
      if (owner && one !== owner) return one;
      const { [key]: _, ...others } = one.columnTypes ?? {};
      return { ...one, columnTypes: type ? { ...others, [key]: type } : others };
    });
  }

  undoCorrections() {
    this.update({ reading: {} });
    this.amend((one) => ({ ...one, columnTypes: undefined }));
  }

  private update(changed: Partial<Selection>) {
    this.selection.value = { ...this.selection.value, ...changed };
  }

  private amend(change: (attachment: Attachment) => Attachment) {
    this.update({ attachments: this.selection.value.attachments.map(change) });
    this.reinspect();
  }

  private async upload(picked: Picked) {
    const total = count(picked.files.length);
    const attachment = await uploadAll(picked, (index) => {
      this.progress.value = picked.isFolder ? `Uploading ${count(index + 1)} of ${total}…` : "";
    });
    this.put(attachment);
  }

  /** A request takes one file of a name, and one database. */
  private put(added: Attachment) {
    const isDatabase = isDatabaseFile(added);
    this.drop((one) => one.name === added.name || (isDatabase && isDatabaseFile(one)));
    this.update({ attachments: [...this.selection.value.attachments, added] });
    if (isDatabase) this.update({ database: undefined });
  }

  private drop(isGone: (attachment: Attachment) => boolean) {
    const { attachments, reading } = this.selection.value;
    const gone = attachments.filter(isGone);
    if (gone.length === 0) return;
    const used = new Set(this.usedUploads.value);
    deleteUploads(uploadIds(gone).filter((id) => !used.has(id)));
    const kept = attachments.filter((one) => !isGone(one));
    const hasFiles = !kept.every(isDatabaseFile);
    this.update({ attachments: kept, reading: hasFiles ? { ...reading, sheet: undefined } : {} });
    this.inspection.value = undefined;
  }

  /** If the inspection fails, the last one stays, since its controls are how to mend that. */
  private reinspect(first?: () => unknown) {
    this.tasks.value++;
    this.queue = this.queue.then(async () => {
      try {
        await first?.();
        const selection = this.selection.value;
        const isEmpty = selection.attachments.length === 0 && !selection.database;
        this.inspection.value = isEmpty ? undefined : await this.inspect(fieldsOf(selection));
        this.problem.value = undefined;
      } catch (error) {
        this.problem.value = problemOf(error);
      }
      this.tasks.value--;
    });
  }

  /** Inspects again, after a failure that was not the files' fault. */
  retry() {
    this.reinspect();
  }
}
