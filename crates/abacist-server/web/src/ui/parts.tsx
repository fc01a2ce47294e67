// Small pieces that every screen uses.
import type { ComponentChildren } from "preact";
import { useId, useState } from "preact/hooks";
import { count, words } from "../lib/format";
import { useTitle } from "../lib/hooks";

type Children = { children?: ComponentChildren };
type Tone = "good" | "bad" | "unsure" | "plain";

const TONES: Record<string, Tone> = {
  answered: "good",
  ok: "good",
  accepted: "good",
  edited: "good",
  failed: "bad",
  rejected: "bad",
  abstained: "unsure",
};

export const Badge = ({ tone = "plain", children }: Children & { tone?: Tone }) => (
  <span class={`badge ${tone}`}>{children}</span>
);

export const Status = ({ status }: { status: string }) => (
  <Badge tone={TONES[status]}>{status === "ok" ? "Ran" : words(status)}</Badge>
);

const REVIEW_STATES: Record<string, string> = {
  waiting: "Waits for review",
  accepted: "Answered in review",
  edited: "Answered in review",
  rejected: "Rejected in review",
};

/** A run that was sent to a person has abstained, but its review is what the reader wants to know. */
export function RunStatus({ run }: { run: { status: string; review?: string | null } }) {
  if (!run.review) return <Status status={run.status} />;
  return <Badge tone={TONES[run.review] ?? "unsure"}>{REVIEW_STATES[run.review]}</Badge>;
}

/** A main button that turns into Stop while its work is under way, and so keeps the focus. */
export function StartOrStop(
  props: Children & { isWorking: boolean; isBlocked?: boolean; onStart(): void; onStop(): void },
) {
  function press(event: MouseEvent) {
    if (!props.isWorking) props.onStart();
    // The second half of a double click must not stop what the first began.
    else if (event.detail < 2) props.onStop();
  }
  return (
    <button
      type="button"
      class={props.isWorking ? "start" : "start primary"}
      aria-disabled={!props.isWorking && props.isBlocked}
      onClick={press}
    >
      {props.isWorking ? "Stop" : props.children}
    </button>
  );
}

export function Heading({ title, lead, children }: Children & { title: string; lead?: string }) {
  useTitle(title.slice(0, 80));
  return (
    <div class="heading">
      <div>
        <h1>{title}</h1>
        {lead && <p class="quiet">{lead}</p>}
      </div>
      {children}
    </div>
  );
}

/** A box that may scroll, which the keyboard must then be able to reach. */
export const Scroll = ({ label, children }: Children & { label: string }) => (
  // biome-ignore lint/a11y/noNoninteractiveTabindex: arrow keys scroll what has the focus
  // biome-ignore lint/a11y/useSemanticElements: it is no group of fields
  <div class="scroll" role="group" aria-label={label} tabIndex={0}>
    {children}
  </div>
);

/** A browser takes seconds to lay out a megabyte of wrapped text. */
const TEXT_AT_ONCE = 20_000;

export function Text({ label, text }: { label: string; text: string }) {
  const [isWhole, setIsWhole] = useState(false);
  const isLong = text.length > TEXT_AT_ONCE;
  return (
    <>
      <Scroll label={label}>
        <pre>{isLong && !isWhole ? `${text.slice(0, TEXT_AT_ONCE)}…` : text}</pre>
      </Scroll>
      {isLong && (
        <div class="row small">
          <button type="button" onClick={() => setIsWhole(!isWhole)}>
            {isWhole ? "Show only the start" : `Show all ${count(text.length)} characters`}
          </button>
        </div>
      )}
    </>
  );
}

export const More = ({ summary, children }: Children & { summary: string }) => (
  <details>
    <summary>{summary}</summary>
    <div class="stack tight">{children}</div>
  </details>
);

export function Select(props: {
  label: string;
  value: string;
  options: (readonly [value: string, text: string])[];
  onChange(value: string): void;
}) {
  const id = useId();
  return (
    <div class="field">
      <label for={id}>{props.label}</label>
      <select id={id} value={props.value} onChange={(e) => props.onChange(e.currentTarget.value)}>
        {props.options.map(([value, text]) => (
          <option key={value} value={value}>
            {text}
          </option>
        ))}
      </select>
    </div>
  );
}

export const Check = (
  props: Children & { checked: boolean; isLocked?: boolean; onChange(is: boolean): void },
) => (
  <label class="check">
    <input
      type="checkbox"
      checked={props.checked}
      disabled={props.isLocked}
      onChange={(event) => props.onChange(event.currentTarget.checked)}
    />
    {props.children}
  </label>
);

export type Tile = [name: string, figure: string, detail?: string];

export const Tiles = ({ tiles }: { tiles: Tile[] }) => (
  <dl class="tiles">
    {tiles.map(([name, figure, detail]) => (
      <div key={name}>
        <dt>{name}</dt>
        <dd class="figure">{figure}</dd>
        {detail && <dd>{detail}</dd>}
      </div>
    ))}
  </dl>
);

/** A short table, whose first column names its rows. */
export const Grid = (props: { label: string; head: string[]; rows: ComponentChildren[][] }) => (
  <Scroll label={props.label}>
    <table>
      <thead>
        <tr>
          {props.head.map((name) => (
            <th key={name} scope="col">
              {name}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {props.rows.map(([name, ...cells]) => (
          <tr>
            <th scope="row">{name}</th>
            {cells.map((cell) => (
              <td>{cell}</td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  </Scroll>
);
