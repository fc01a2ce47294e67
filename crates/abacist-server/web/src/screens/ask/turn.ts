// A conversation's turns. The server keeps those that ended well or asked back, and the page the rest.
import type { Signal } from "@preact/signals";
import type { Shown } from "../../answer/shown";
import { about } from "../../api/server";
import type { Problem, Program, Schemas, Step } from "../../api/types";

/** What a program may reach outside its session, and so what an edit of it may reach. */
export type Access = Pick<Schemas["AskBody"], "db" | "allow_write" | "mount">;

/** How far a turn that is under way has come. */
export interface Progress {
  steps: Step[];
  /** The model's reply so far. */
  reply: string;
  notice?: string;
  program?: Program;
}

export interface Turn {
  /** It tells the turn from the others, even before it has a run. */
  key: string;
  question: string;
  run?: string;
  access: Access;
  /** It is no part of the session. Only such a question can be sent to a person. */
  standsAlone?: boolean;
  /** The session has it, and later turns can use what it made. */
  isKept?: boolean;
  /** Its program is the user's, and not the model's. */
  isEdited?: boolean;
  isStopped?: boolean;
  problem?: Problem;
  shown?: Shown;
  progress?: Signal<Progress>;
}

export const randomName = () =>
  Array.from(crypto.getRandomValues(new Uint8Array(8)), (byte) =>
    byte.toString(16).padStart(2, "0"),
  ).join("");

/** Whether a session is sure to keep a turn with this outcome. Some staged writes keep it out. */
export const isKeptBySession = ({ error, answer, staged }: Shown) =>
  (!error && !staged) || answer?.asks != null;

/** A turn without its answer, which the server has. Leaving the page stops one that is under way. */
export function forStorage({ shown, progress, ...turn }: Turn): Turn {
  if (progress) return { ...turn, isStopped: true };
  return { ...turn, problem: turn.problem ?? shown?.error ?? undefined };
}

export function advanced(progress: Progress, step: Step): Progress {
  const next = { ...progress, steps: [...progress.steps, step], notice: undefined };
  if (step.step === "prompted") return { ...next, reply: "", program: undefined };
  if (step.step === "extracted" || step.step === "fixed") return { ...next, program: step.program };
  return next;
}

function ofSessionTurn(turn: Schemas["SessionTurn"]): Turn {
  const { subject, was_asked, database, stdout, answer } = turn;
  const isOffered = database && about.value?.rights.offer?.databases?.includes(database);
  return {
    key: answer?.id ?? randomName(),
    question: subject,
    run: answer?.id,
    access: isOffered ? { db: database } : {},
    isKept: true,
    isEdited: !!answer && !was_asked,
    shown: answer
      ? { ...answer, answer: was_asked ? answer : undefined, steps: [], printed: stdout }
      : undefined,
  };
}

/** The session's turns, with the page's own in their places among them. */
export function merged(session: Schemas["SessionTurn"][], known: Turn[]): Turn[] {
  const all = session.map(ofSessionTurn);
  let place = 0;
  for (const turn of known) {
    const index = all.findIndex(({ run }) => run !== undefined && run === turn.run);
    const kept = all[index];
    if (kept) {
      const { key, question, access, shown = kept.shown } = turn;
      all[index] = { ...kept, key, question, access, shown };
      place = index + 1;
    } else if (!turn.isKept) {
      all.splice(place++, 0, turn);
    }
  }
  return all;
}
