import { computed, signal } from "@preact/signals";
import { ofExecution, ofRecord, type Shown } from "../../answer/shown";
import { api, byName, got, problemOf } from "../../api/client";
import { loadRun } from "../../api/runs";
import { about, may } from "../../api/server";
import { type Problem, type Schemas, stepsOf } from "../../api/types";
import { Attachments } from "../../files/attachments";
import { fieldsOf } from "../../files/selection";
import { dotted } from "../../lib/format";
import { type Parameter, parametersOf, shownValue, storedValue } from "./parameters";

export interface RecipeRun {
  id: string;
  /** The data and the parameters that it had, in words. */
  inputs: string;
  answers: { question?: string; shown: Shown }[];
}

/** One answer for each step. Only a run's record has its program, with the parameters filled in. */
async function answersOf(executed: Schemas["Executed"]): Promise<RecipeRun["answers"]> {
  const last = { shown: ofExecution(executed) };
  if (!may("runs")) return [last];
  const runs = executed.steps?.map(([, run]) => run) ?? [executed.id];
  const answers: RecipeRun["answers"] = [];
  for (const run of runs) {
    const record = await loadRun(run);
    const job = stepsOf(record.steps, "started")[0]?.job;
    const question = executed.steps && job && "question" in job ? job.question : undefined;
    const shown = ofRecord(record);
    // Every step reads the same files, and would repeat the warnings about them.
    const all = run === executed.id ? executed.warnings : shown.warnings;
    shown.warnings = all.filter(
      (one) => !answers.some((earlier) => earlier.shown.warnings.includes(one)),
    );
    answers.push({ question: question ?? undefined, shown });
  }
  const isFailureUntold = executed.error && !answers.some(({ shown }) => shown.error);
  return isFailureUntold ? [...answers, last] : answers;
}

/** What the user has given a recipe, and what came of it. */
export class RecipeForm {
  readonly files: Attachments;
  readonly parameters: Parameter[];
  /** The text of each field that has been changed, by its parameter's key. */
  readonly typed = signal<Record<string, string>>({});
  readonly isRunning = signal(false);
  private readonly body = computed(() => ({
    ...fieldsOf(this.files.selection.value),
    set: this.settings(),
    explain: true,
  }));
  private readonly last = signal<{ body: object; run?: RecipeRun; problem?: Problem } | undefined>(
    undefined,
  );
  /** What came of the form as it is now. After any change, the last answer is no longer true. */
  readonly outcome = computed(() =>
    this.last.value?.body === this.body.value ? this.last.value : undefined,
  );

  constructor(readonly recipe: Schemas["NamedRecipe"]) {
    this.parameters = parametersOf(recipe);
    this.files = new Attachments((body) =>
      got(api.POST("/v1/recipes/{name}/inspect", { ...byName(recipe.name), body })),
    );
    const [database] = about.value?.rights.offer?.databases ?? [];
    if (recipe.needs_a_database && database) this.files.chooseDatabase(database);
  }

  type(key: string, text: string) {
    this.typed.value = { ...this.typed.value, [key]: text.trim() };
  }

  async run() {
    if (!(await this.files.areReady()) || this.isRunning.value) return;
    const [body, inputs] = [this.body.value, this.describeInputs()];
    this.files.use();
    this.isRunning.value = true;
    this.last.value = undefined;
    try {
      const request = { ...byName(this.recipe.name), body };
      // The client's types turn pairs into lists.
      const executed = (await got(
        api.POST("/v1/recipes/{name}/run", request),
      )) as Schemas["Executed"];
      this.last.value = {
        body,
        run: { id: executed.id, inputs, answers: await answersOf(executed) },
      };
    } catch (error) {
      this.last.value = { body, problem: problemOf(error) };
    }
    this.isRunning.value = false;
  }

  /** A field that is left empty keeps its default. */
  private settings() {
    const filled = Object.entries(this.typed.value).filter(([, text]) => text);
    return Object.fromEntries(
      filled.map(([key, text]) => {
        const parameter = this.parameters.find((one) => one.key === key);
        return [key, parameter ? storedValue(parameter, text) : text];
      }),
    );
  }

  private describeInputs() {
    const { attachments, database } = this.files.selection.value;
    const data = [...attachments.map(({ name }) => name), database].filter(Boolean).join(", ");
    const { today } = this.typed.value;
    const values = this.parameters.map(
      (one) => `${one.label}: ${shownValue(one, this.typed.value[one.key] || one.usual)}`,
    );
    return dotted(data && `From ${data}`, ...new Set(values), today && `As of ${today}`);
  }
}
