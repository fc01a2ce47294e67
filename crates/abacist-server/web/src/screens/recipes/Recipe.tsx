import { useLocation } from "preact-iso/router";
import { api, byName, fetchFile, got } from "../../api/client";
import type { Schemas } from "../../api/types";
import { useAction, useLoad } from "../../lib/hooks";
import { remembered } from "../../lib/memory";
import { Heading, More, Text } from "../../ui/parts";
import { Loaded, Trouble } from "../../ui/states";
import { RecipeForm } from "./form";
import { RecipeFormView } from "./RecipeFormView";

const FILE = "The recipe's file";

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

function BrokenFile({ name }: { name: string }) {
  const path = `/v1/recipes/${encodeURIComponent(name)}/content`;
  const content = useLoad(async () => (await fetchFile(path)).text(), [name]);
  return (
    <Loaded from={content} what="its file">
      {(text) => <Text label={FILE} text={text} />}
    </Loaded>
  );
}

function Readable({ recipe }: { recipe: Schemas["NamedRecipe"] }) {
  const { name, text = "", questions } = recipe;
  // A recipe that has been replaced gets a new form.
  const form = remembered(`recipe ${name} ${text}`, () => new RecipeForm(recipe));
  return (
    <>
      <ol class="questions">
        {questions.map(([step, question]) => (
          <li key={step}>{question}</li>
        ))}
      </ol>
      <RecipeFormView form={form} />
      <More summary={FILE}>
        <Text label={FILE} text={text ?? ""} />
      </More>
    </>
  );
}

export function Recipe({ name }: { name: string }) {
  const recipe = useLoad(
    // The client's types turn pairs into lists.
    () => got(api.GET("/v1/recipes/{name}", byName(name))) as Promise<Schemas["NamedRecipe"]>,
    [name],
  );
  const isBroken = recipe.problem?.kind === "usage";
  return (
    <>
      <Heading title={name} lead={recipe.data?.question}>
        {(recipe.data || isBroken) && <Delete name={name} />}
      </Heading>
      <Loaded from={recipe} what="the recipe" otherwise={<a href="/recipes">See all recipes</a>}>
        {(found) => <Readable recipe={found} />}
      </Loaded>
      {isBroken && <BrokenFile name={name} />}
    </>
  );
}
