// A run's steps, gathered into the entries of its timeline.
import type { Program, Step, Usage } from "../../api/types";
import { dotted } from "../../lib/format";

export interface Stage {
  /** An attempt has one. Any other stage is a single step. */
  title?: string;
  steps: Step[];
  /** The program that this attempt repairs. */
  before?: Program;
}

const BETWEEN_ATTEMPTS: Step["step"][] = [
  "chose",
  "voted",
  "assumed",
  "cited",
  "fell_back",
  "referred",
  "planned",
  "delegated",
  "concluded",
  "finished",
];

export function stages(steps: Step[]): Stage[] {
  const all: Stage[] = [];
  let open: Stage | undefined;
  let sample = "";
  let last: Program | undefined;
  for (const step of steps) {
    if (step.step === "sampled") {
      [sample, open, last] = [`Sample ${step.sample} (${step.approach})`, undefined, undefined];
      continue;
    }
    if (step.step === "prompted") {
      const before = step.attempt > 1 ? last : undefined;
      const kind = step.template.name === "agent" ? "Action" : "Attempt";
      open = { title: dotted(sample, `${kind} ${step.attempt}`), steps: [], before };
      all.push(open);
    } else if (step.step === "executed" && !open) {
      open = { title: "Program", steps: [] };
      all.push(open);
    } else if (BETWEEN_ATTEMPTS.includes(step.step)) {
      open = undefined;
    }
    if (step.step === "extracted") last = step.program;
    if (open) open.steps.push(step);
    else all.push({ steps: [step] });
  }
  return all;
}

export function timeOf(step: Step): number {
  if (step.step === "executed") {
    return step.execution.usage.wall_ms + (step.execution.usage.compile_ms ?? 0);
  }
  return "elapsed_ms" in step ? step.elapsed_ms : 0;
}

export const usageOf = (step: Step): Usage | undefined =>
  step.step === "replied" ? step.reply.usage : "usage" in step ? step.usage : undefined;
