import { api, got } from "../../api/client";
import { dotted, languageName } from "../../lib/format";
import { useLoad } from "../../lib/hooks";
import { Heading } from "../../ui/parts";
import { Empty, Loaded, Trouble } from "../../ui/states";

export function Recipes() {
  const all = useLoad(() => got(api.GET("/v1/recipes")), []);
  return (
    <>
      <Heading
        title="Recipes"
        lead="Programs that you kept. Each runs on new data with no model."
      />
      <Loaded from={all} what="the recipes">
        {({ recipes, unreadable }) => (
          <>
            {recipes.length === 0 && (
              <Empty title="No recipes yet">
                <a href="/">Ask a question</a>, then choose “Save as recipe” under an answer that
                you trust.
              </Empty>
            )}
            <ul class="recipes bare">
              {recipes.map(({ name, question, language, inputs, parameters }) => (
                <li key={name}>
                  <a class="card padded stack tight" href={`/recipes/${encodeURIComponent(name)}`}>
                    <h2>{name}</h2>
                    <p class="grow">{question}</p>
                    <p class="quiet small">
                      {dotted(
                        languageName(language),
                        inputs.length && `takes ${inputs.join(", ")}`,
                        Object.keys(parameters).length &&
                          `you set ${Object.keys(parameters).join(", ")}`,
                      )}
                    </p>
                  </a>
                </li>
              ))}
            </ul>
            {Object.entries(unreadable).map(([name, why]) => (
              <Trouble
                key={name}
                problem={{
                  kind: "usage",
                  message: `${name}: ${why}`,
                  hint: "Correct its file on the server, or save another under its name.",
                }}
              />
            ))}
          </>
        )}
      </Loaded>
    </>
  );
}
