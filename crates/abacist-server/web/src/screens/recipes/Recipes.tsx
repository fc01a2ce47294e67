import type { ComponentChildren } from "preact";
import { api, got } from "../../api/client";
import { counted, dotted, languageName } from "../../lib/format";
import { useLoad } from "../../lib/hooks";
import { recipeLink } from "../../lib/links";
import { Badge, Heading } from "../../ui/parts";
import { Empty, Loaded } from "../../ui/states";
import { parametersOf } from "./parameters";

const Card = (props: { name: string; text?: string; children: ComponentChildren }) => (
  <li>
    <a class="card padded stack tight" href={recipeLink(props.name)}>
      <h2>{props.name}</h2>
      <p class="grow">{props.text}</p>
      <p class="quiet small">{props.children}</p>
    </a>
  </li>
);

export function Recipes() {
  const all = useLoad(() => got(api.GET("/v1/recipes")), []);
  return (
    <>
      <Heading
        title="Recipes"
        lead="Programs and conversations that you kept. Each runs on new data with no model."
      />
      <Loaded from={all} what="the recipes">
        {({ recipes, unreadable }) => (
          <>
            {recipes.length + Object.keys(unreadable).length === 0 && (
              <Empty title="No recipes yet">
                <a href="/">Ask a question</a>, then choose “Save as recipe” under an answer that
                you trust.
              </Empty>
            )}
            <ul class="recipes bare">
              {recipes.map((recipe) => {
                const { name, question, questions, language, inputs } = recipe;
                const labels = [...new Set(parametersOf(recipe).map(({ label }) => label))];
                return (
                  <Card key={name} name={name} text={question || questions[0]?.[1]}>
                    {dotted(
                      languageName(language),
                      questions.length > 0 && counted(questions.length, "question"),
                      inputs.length > 0 && `takes ${inputs.join(", ")}`,
                      labels.length > 0 && `you set ${labels.join(", ")}`,
                    )}
                  </Card>
                );
              })}
              {Object.entries(unreadable).map(([name, why]) => (
                <Card key={name} name={name} text={why}>
                  <Badge tone="bad">Cannot be read</Badge>
                </Card>
              ))}
            </ul>
          </>
        )}
      </Loaded>
    </>
  );
}
