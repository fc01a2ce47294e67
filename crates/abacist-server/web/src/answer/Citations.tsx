import type { Schemas } from "../api/types";
import { capital, pageRange } from "../lib/format";

/** Where in the attached documents an answer's figures and tables stand. */
export function Citations({ of = [] }: { of?: Schemas["Citation"][] }) {
  if (of.length === 0) return null;
  return (
    <ul class="citations bare small" aria-label="Sources">
      {of.map(({ what, file, pages, section, quote }) => (
        <li>
          <strong>{capital(what)}</strong>{" "}
          <span class="quiet">
            is from {[file, pageRange(pages), section].filter(Boolean).join(", ")}
          </span>
          {quote && <q>{quote}</q>}
        </li>
      ))}
    </ul>
  );
}
