import { useRef } from "preact/hooks";
import { AnswerCard } from "../../answer/AnswerCard";
import { DatabasePicker, FilePicker } from "../../files/FilePicker";
import { Reading } from "../../files/Reading";
import { submitting } from "../../lib/hooks";
import { ReportButton } from "../../ui/DownloadButton";
import { Select } from "../../ui/parts";
import { Trouble } from "../../ui/states";
import type { RecipeForm, RecipeRun } from "./form";
import { MONTHS, type Parameter } from "./parameters";

function Needs({ input, columns = [] }: { input: string; columns?: string[] }) {
  // A folder's table gets its column `file` from abacist, and not from the files.
  const needed = columns.filter((name) => name !== "file");
  return (
    <li>
      <strong>{input}</strong>
      {needed.length > 0 && `, with the column${needed.length > 1 ? "s" : ""} ${needed.join(", ")}`}
    </li>
  );
}

function NewData({ form: { recipe, files } }: { form: RecipeForm }) {
  const { inputs, columns, needs_a_database } = recipe;
  return (
    <div class="stack tight">
      <h2 class="label">New data</h2>
      {inputs.length > 0 && (
        <div class="small">
          <p class="quiet">It needs a file, several files or a folder for:</p>
          <ul class="needs">
            {inputs.map((input) => (
              <Needs key={input} input={input} columns={columns[input]} />
            ))}
          </ul>
        </div>
      )}
      <div class="row small">
        <FilePicker into={files} />
        {needs_a_database && <DatabasePicker into={files} />}
        <span class="quiet">Or drop them here.</span>
      </div>
      <Reading files={files} />
      <div class="row">
        {inputs.length > 1 &&
          files.selection.value.attachments.map(({ name, role = "" }) => (
            <Select
              key={name}
              label={`Use ${name} as`}
              value={role}
              options={[["", "Whatever it fits"], ...inputs.map((one) => [one, one] as const)]}
              onChange={(chosen) => files.setRole(name, chosen || undefined)}
            />
          ))}
      </div>
    </div>
  );
}

function Field({ form, of: { key, label, usual, kind } }: { form: RecipeForm; of: Parameter }) {
  const value = form.typed.value[key] ?? usual;
  if (kind === "month") {
    const options = MONTHS.map((month, index) => [String(index + 1), month] as const);
    return (
      <Select
        label={label}
        value={value}
        options={options}
        onChange={(text) => form.type(key, text)}
      />
    );
  }
  return (
    <label class="field">
      {label}
      <input
        inputMode="decimal"
        placeholder={usual}
        value={value}
        onInput={(event) => form.type(key, event.currentTarget.value)}
      />
    </label>
  );
}

/** In a conversation's recipe, each question has its own parameters. */
function Parameters({ form }: { form: RecipeForm }) {
  const { recipe, parameters } = form;
  const questions = [...new Set(parameters.map(({ question }) => question))];
  const usesToday = /{{\s*today\b/.test(recipe.text ?? "");
  if (questions.length === 0 && !usesToday) return null;
  return (
    <div class="stack tight">
      <h2 class="label">Parameters</h2>
      {questions.map((question) => (
        <fieldset key={question} class="row">
          {question !== recipe.question && <legend class="small">{question}</legend>}
          {parameters
            .filter((one) => one.question === question)
            .map((one) => (
              <Field key={one.key} form={form} of={one} />
            ))}
        </fieldset>
      ))}
      {usesToday && (
        <div class="row">
          <label class="field">
            As of this day, if not today
            <input
              type="date"
              value={form.typed.value.today ?? ""}
              onInput={(event) => form.type("today", event.currentTarget.value)}
            />
          </label>
        </div>
      )}
    </div>
  );
}

const Answers = ({ run: { id, inputs, answers } }: { run: RecipeRun }) => (
  <>
    <div class="row small">
      <p class="grow">{inputs}</p>
      <ReportButton of={`/v1/runs/${id}`} />
    </div>
    {answers.map(({ question, shown }) => (
      <section key={shown.id} class="turn stack tight">
        {question && <h2>{question}</h2>}
        <AnswerCard shown={shown} />
      </section>
    ))}
  </>
);

export function RecipeFormView({ form }: { form: RecipeForm }) {
  const { inputs, needs_a_database, language } = form.recipe;
  const { run, problem } = form.outcome.value ?? {};
  const isRunning = form.isRunning.value;
  const outcome = useRef<HTMLDivElement>(null);
  async function start() {
    await form.run();
    if (!form.outcome.value?.run) return;
    requestAnimationFrame(() => outcome.current?.scrollIntoView({ block: "nearest" }));
  }
  return (
    <>
      <form class="card padded stack" onSubmit={submitting(start)}>
        {(inputs.length > 0 || needs_a_database || language === "flow") && <NewData form={form} />}
        <Parameters form={form} />
        <div class="row">
          <button
            type="submit"
            class="primary"
            aria-disabled={isRunning || !!form.files.problem.value}
          >
            {isRunning ? "Running…" : "Run the recipe"}
          </button>
        </div>
        <Trouble problem={problem} />
      </form>
      <div ref={outcome} class="outcome stack" aria-live="polite">
        {run && <Answers run={run} />}
      </div>
    </>
  );
}
