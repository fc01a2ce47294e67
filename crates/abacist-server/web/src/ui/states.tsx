// What a screen shows in place of its content.
import type { ComponentChildren } from "preact";
import type { Problem } from "../api/types";
import { withControls } from "../lib/flags";
import { capital, sentence } from "../lib/format";
import type { Loading } from "../lib/hooks";

const NEXT: Record<string, string> = {
  model: "Check that the model's server is up and that its key is right, then try again.",
  busy: "Wait a moment, then try again.",
  budget: "Ask the server's operator for a larger budget, or wait for the next period.",
  forbidden: "Sign in with a token that has this right.",
  setup: "Ask the server's operator to run abacist doctor.",
  storage: "Ask the server's operator to check its disk and its database, then try again.",
  interrupted: "Ask it or run it again.",
  worker_lost: "Check what it has already written before you try again.",
  set_aside: "Change the program, or tell the server's operator: it may be what stops the workers.",
};

/** What to do about it. */
export const nextStep = ({ kind, hint }: Problem) => (hint ? withControls(hint) : NEXT[kind]);

export const Busy = ({ children }: { children: ComponentChildren }) => (
  <output class="busy">{children}</output>
);

export function Trouble(props: { problem?: Problem | null; children?: ComponentChildren }) {
  const { problem, children } = props;
  if (!problem) return null;
  const hint = nextStep(problem);
  return (
    <div class="note bad" role="alert">
      <strong>{sentence(withControls(problem.message))}</strong>
      {hint && <p>{capital(hint)}</p>}
      {children}
    </div>
  );
}

export const Empty = ({ title, children }: { title: string; children: ComponentChildren }) => (
  <div class="empty">
    <h2>{title}</h2>
    <p>{children}</p>
  </div>
);

export function Loaded<Data>(props: {
  from: Loading<Data>;
  what: string;
  /** Where to go if there is no such thing. */
  otherwise?: ComponentChildren;
  children: (data: Data) => ComponentChildren;
}) {
  const { data, problem, reload } = props.from;
  if (problem) {
    return (
      <Trouble problem={problem}>
        <div class="row">
          <button type="button" onClick={reload}>
            Try again
          </button>
          {props.otherwise}
        </div>
      </Trouble>
    );
  }
  return data === undefined ? <Busy>Loading {props.what}…</Busy> : props.children(data);
}
