import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import { useLocation } from "preact-iso/router";
import { AnswerCard } from "../../answer/AnswerCard";
import { ofExecution } from "../../answer/shown";
import { api, byId, byName, got } from "../../api/client";
import { about, may } from "../../api/server";
import type { Schemas } from "../../api/types";
import { Attachments } from "../../files/attachments";
import { FilePicker } from "../../files/FilePicker";
import { Reading } from "../../files/Reading";
import { words } from "../../lib/format";
import { submitting, useAction, useLoad } from "../../lib/hooks";
import { Heading, More, Select, Text } from "../../ui/parts";
import { Loaded, Trouble } from "../../ui/states";

function Delete({ name }: { name: string }) {
  const { route } = useLocation();
  const { problem, start } = useAction(async () => {
    if (!confirm(`Delete the recipe ${name}? Its runs stay on the record.`)) return;
    await api.DELETE("/v1/recipes/{name}", byName(name));
    route("/recipes", true);
  });
  return (
    <div class="stack tight small">
      <button type="button" onClick={() => start()}>
        Delete
      </button>
      <Trouble problem={problem} />
    </div>
  );
}

function Form({ recipe }: { recipe: Schemas["NamedRecipe"] }) {
  const { name, inputs, needs_a_database } = recipe;
  const files = useMemo(() => new Attachments(inputs.length === 1 && !needs_a_database), []);
  const [set, setSet] = useState<Record<string, string>>({});
  const [roles, setRoles] = useState<Record<string, string>>({});
  const databases = needs_a_database ? (about.value?.rights.offer?.databases ?? []) : [];
  const [db, setDb] = useState(databases[0]);
  const { data, problem, isBusy, start } = useAction(async () => {
    await files.settled();
    const terms = files.use();
    const body = {
      db,
      ...terms,
      files: terms.files?.map((id) => (roles[id] ? `${roles[id]}=${id}` : id)),
      // A field that is left empty keeps its default.
      set: Object.fromEntries(Object.entries(set).filter(([, value]) => value)),
      explain: true,
    };
    const executed = await got(api.POST("/v1/recipes/{name}/run", { ...byName(name), body }));
    // Only the record has the program with its parameters filled in.
    const run = may("runs") ? await got(api.GET("/v1/runs/{id}", byId(executed.id))) : undefined;
    return ofExecution(executed, run?.summary.program ?? undefined);
  });
  const outcome = useRef<HTMLDivElement>(null);
  useEffect(() => {
    if (data) outcome.current?.scrollIntoView({ block: "nearest" });
  }, [data]);
  const takesFiles = inputs.length > 0 || needs_a_database || recipe.language === "flow";
  const parameters = Object.entries(recipe.parameters).filter(([key]) => key !== "today");
  const field = (key: string, label: string, type: "text" | "date", usual: string) => (
    <label key={key} class="field">
      {label}
      <input
        {...(type === "date" ? { type } : { type, inputMode: "decimal" })}
        placeholder={usual}
        value={set[key] ?? usual}
        onInput={(event) => setSet({ ...set, [key]: event.currentTarget.value.trim() })}
      />
    </label>
  );
  return (
    <>
      <form class="card padded stack" onSubmit={submitting(start)}>
        {takesFiles && (
          <div class="stack tight">
            <h2 class="label">New data</h2>
            <div class="row">
              <FilePicker into={files} />
              <span class="quiet small">
                Or drop {inputs.length > 1 ? "them" : "it"} here.
                {inputs.length > 0 && ` It needs the columns that ${inputs.join(" and ")} had.`}
              </span>
            </div>
            <Reading files={files} />
            <div class="row">
              {inputs.length > 1 &&
                files.uploads.value.map(({ id, name: file }) => (
                  <Select
                    key={id}
                    label={`Use ${file} as`}
                    value={roles[id] ?? ""}
                    options={[
                      ["", "What its name says"],
                      ...inputs.map((one) => [one, one] as const),
                    ]}
                    onChange={(role) => setRoles({ ...roles, [id]: role })}
                  />
                ))}
              {db && (
                <Select
                  label="Database"
                  value={db}
                  options={databases.map((one) => [one, one])}
                  onChange={setDb}
                />
              )}
            </div>
          </div>
        )}
        <div class="stack tight">
          <h2 class="label">Parameters</h2>
          <div class="row">
            {parameters.map(([key, usual]) => field(key, words(key), "text", usual))}
            {/{{\s*today\b/.test(recipe.text ?? "") &&
              field("today", "As of this day, if not today", "date", "")}
          </div>
          {parameters.length === 0 && <p class="quiet small">It has no numbers to set.</p>}
        </div>
        <div class="row">
          <button type="submit" class="primary" aria-disabled={isBusy}>
            {isBusy ? "Running…" : "Run the recipe"}
          </button>
        </div>
        <Trouble
          problem={
            problem?.kind === "usage"
              ? { ...problem, hint: "Check the files and the parameters above, then run it again." }
              : problem
          }
        />
      </form>
      <div ref={outcome} class="outcome" aria-live="polite">
        {data && <AnswerCard key={data.id} shown={data} />}
      </div>
      <More summary="The recipe's file">
        <Text label="The recipe's file" text={recipe.text ?? ""} />
      </More>
    </>
  );
}

export function Recipe({ name }: { name: string }) {
  const recipe = useLoad(() => got(api.GET("/v1/recipes/{name}", byName(name))), [name]);
  return (
    <>
      <Heading title={name} lead={recipe.data?.question}>
        {recipe.data && <Delete name={name} />}
      </Heading>
      <Loaded from={recipe} what="the recipe" otherwise={<a href="/recipes">See all recipes</a>}>
        {(found) => <Form recipe={found} />}
      </Loaded>
    </>
  );
}
