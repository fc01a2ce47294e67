import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { api, got } from "../api/client";
import { capital } from "../lib/format";
import { submitting, useAction } from "../lib/hooks";
import { recipeLink } from "../lib/links";
import { withControls } from "../lib/flags";
import { Icon } from "../ui/Icon";
import { Trouble } from "../ui/states";

/** Saves one run's program, or all the turns of a session. */
export function SaveRecipe({ from }: { from: { run: string } | { session: string } }) {
  const isWhole = "session" in from;
  const [isOpen, setIsOpen] = useState(false);
  const [name, setName] = useState("");
  const field = useRef<HTMLInputElement>(null);
  const toggle = useRef<HTMLButtonElement>(null);
  useLayoutEffect(() => field.current?.focus(), [isOpen]);
  const tried = useRef("");
  const { data, problem, start } = useAction(async (force: boolean) => {
    tried.current = name;
    const saved = await got(api.POST("/v1/recipes", { body: { ...from, name, force } }));
    setIsOpen(false);
    toggle.current?.focus();
    return saved;
  });
  const isTaken = problem?.kind === "conflict";
  return (
    <>
      <button type="button" ref={toggle} aria-expanded={isOpen} onClick={() => setIsOpen(!isOpen)}>
        <Icon name="save" /> {isWhole ? "Save all as recipe" : "Save as recipe"}
      </button>
      {isOpen && (
        <form class="below stack tight" onSubmit={submitting(() => start(false))}>
          <div class="row bottom">
            <label class="field">
              Recipe name
              <input
                ref={field}
                required
                maxLength={64}
                placeholder="monthly-sales"
                value={name}
                onInput={(event) => setName(event.currentTarget.value.replaceAll(" ", "-"))}
              />
            </label>
            <button type="submit" class="primary">
              Save
            </button>
          </div>
          <p class="quiet">
            A recipe runs {isWhole ? "every turn" : "this program"} again on new data, with no
            model.
          </p>
          {tried.current === name && (
            <Trouble
              problem={
                isTaken ? { ...problem, hint: "Choose another name, or replace it." } : problem
              }
            >
              {isTaken && (
                <button type="button" onClick={() => start(true)}>
                  Replace it
                </button>
              )}
            </Trouble>
          )}
        </form>
      )}
      {data && !isOpen && (
        <output class="below quiet">
          Saved as <a href={recipeLink(data.name)}>{data.name}</a>.{" "}
          {data.notes?.map((note) => `${capital(withControls(note))}.`).join(" ")}
        </output>
      )}
    </>
  );
}
