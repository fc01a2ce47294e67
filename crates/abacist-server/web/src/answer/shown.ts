// A question's answer, a program's result and a stored run all come to this one shape.
import { type Answer, type Schemas, type Step, stepsOf } from "../api/types";

export type Shown = Pick<
  Answer,
  | "id"
  | "result"
  | "program"
  | "artifacts"
  | "error"
  | "warnings"
  | "workings"
  | "changes"
  | "staged"
  | "citations"
> & {
  /** Only where a model was asked. */
  answer?: Answer;
  steps: Step[];
  printed: string;
};

export function ofAnswer(answer: Answer, steps: Step[]): Shown {
  const proof = stepsOf(steps, "executed").findLast(
    ({ request }) => request.program.source === answer.program?.source,
  );
  const isAsked = stepsOf(steps, "started")[0]?.job.command === "ask";
  const printed = proof?.execution.stdout ?? "";
  return { ...answer, answer: isAsked ? answer : undefined, steps, printed };
}

export const ofRecord = (record: Schemas["RunRecord"]): Shown => ({
  ...ofAnswer(record.summary, record.steps),
  staged: record.awaits_apply,
});

export const ofExecution = (
  executed: Omit<Schemas["Executed"], "steps">,
  program?: Schemas["Program"],
): Shown => ({
  ...executed,
  program,
  steps: [],
  printed: executed.stdout,
});
