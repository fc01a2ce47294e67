import type { components } from "./schema";

export type Schemas = components["schemas"];
export type Answer = Schemas["Answered"];
export type Artifact = Schemas["Artifact"];
export type Candidate = Schemas["Candidate"];
export type Group = Schemas["Group"];
export type Language = Schemas["Language"];
export type Problem = Schemas["Problem"];
export type Program = Schemas["Program"];
export type Step = Schemas["Step"];
export type TypedValue = Schemas["TypedValue"];
export type Usage = Schemas["Usage"];

export type StepOf<Kind extends Step["step"]> = Extract<Step, { step: Kind }>;

export const stepsOf = <Kind extends Step["step"]>(steps: Step[], kind: Kind) =>
  steps.filter((step): step is StepOf<Kind> => step.step === kind);

/** The `value` of a table, which the schema leaves open. */
export interface Table {
  columns: { name: string; type: string }[];
  rows: unknown[][];
}
