import { computed, signal } from "@preact/signals";
import { api, byId, got, problemOf, upload } from "../api/client";
import { about } from "../api/server";
import type { Problem, Schemas } from "../api/types";
import { size } from "../lib/format";

export type Reading = Pick<
  Schemas["InspectBody"],
  "encoding" | "date_order" | "decimal" | "header_row" | "keep_rows" | "column_type"
>;
export type DataTerms = Reading & Pick<Schemas["InspectBody"], "files" | "db">;

const isDatabase = ({ name }: Schemas["Upload"]) => /\.(db|sqlite3?|duckdb)$/i.test(name);

/** The files of a form: uploaded as they come, and inspected after each change. */
export class Attachments {
  readonly uploads = signal<Schemas["Upload"][]>([]);
  readonly reading = signal<Reading>({});
  readonly inspection = signal<Schemas["Inspection"] | undefined>(undefined);
  /** Why a file was not taken, and why those that were cannot be read. */
  readonly refusal = signal<Problem | undefined>(undefined);
  readonly problem = signal<Problem | undefined>(undefined);
  private readonly tasks = signal(0);
  readonly isBusy = computed(() => this.tasks.value > 0);
  private readonly sent = new Set<string>();
  private queue = Promise.resolve();

  /** With `holdsOne`, a new file takes the place of the last. */
  constructor(private readonly holdsOne = false) {}

  /** Resolves when every upload and inspection so far has ended. */
  settled = () => this.queue;

  add(files: File[]) {
    this.refusal.value = undefined;
    return this.change(async () => {
      for (const file of files) {
        try {
          await this.take(file);
        } catch (error) {
          this.refusal.value = problemOf(error);
        }
      }
    });
  }

  remove = (id: string) => this.change(() => this.drop((one) => one.id === id));

  read(changed: Reading) {
    this.reading.value = { ...this.reading.value, ...changed };
    return this.change(() => {});
  }

  reset() {
    this.reading.value = {};
    return this.read({});
  }

  clear() {
    this.refusal.value = undefined;
    return this.change(() => this.drop(() => true));
  }

  /** A session now holds these files. It holds no database, so that stays. */
  handOver = ({ files }: DataTerms) =>
    this.change(() => this.drop(({ id }) => files?.includes(id) ?? false));

  /** For a request. Its files then stay on the server, since the request may be made again. */
  use(): DataTerms {
    for (const { id } of this.uploads.value) this.sent.add(id);
    return this.terms();
  }

  private terms(): DataTerms {
    const uploads = this.uploads.value;
    const files = uploads.filter((one) => !isDatabase(one)).map(({ id }) => id);
    const db = uploads.find(isDatabase)?.id;
    return { ...(files.length > 0 && { ...this.reading.value, files }), ...(db && { db }) };
  }

  private async take(file: File) {
    const most = about.value?.max_upload_bytes ?? Number.POSITIVE_INFINITY;
    if (file.size > most) {
      const message = `${file.name} is larger than the ${size(most)} that this server takes.`;
      this.refusal.value = { kind: "usage", message, hint: "Add a smaller file." };
      return;
    }
    const taken = await upload(file);
    this.uploads.value = [...this.uploads.value, taken];
    // A request takes one file of a name, and one database.
    const isRival = (one: Schemas["Upload"]) =>
      one.name === taken.name || (isDatabase(one) && isDatabase(taken));
    this.drop((one) => one !== taken && (this.holdsOne || isRival(one)));
  }

  private drop(isGone: (upload: Schemas["Upload"]) => boolean) {
    for (const { id } of this.uploads.value.filter(isGone)) {
      // An upload that stays behind harms nothing.
      if (!this.sent.has(id)) api.DELETE("/v1/files/{id}", byId(id)).catch(() => {});
    }
    this.uploads.value = this.uploads.value.filter((one) => !isGone(one));
    if (this.uploads.value.length === 0) this.reading.value = {};
  }

  private change(act: () => unknown) {
    this.tasks.value++;
    this.queue = this.queue.then(async () => {
      try {
        await act();
        this.inspection.value = this.uploads.value.length
          ? await got(api.POST("/v1/inspect", { body: this.terms() }))
          : undefined;
        this.problem.value = undefined;
      } catch (error) {
        this.inspection.value = undefined;
        this.problem.value = problemOf(error);
      }
      this.tasks.value--;
    });
    return this.queue;
  }
}
