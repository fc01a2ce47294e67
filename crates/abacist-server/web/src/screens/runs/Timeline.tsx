import type { Step } from "../../api/types";
import { counted, dollars, dotted, duration, tokens } from "../../lib/format";
import { StepView } from "./StepView";
import { type Stage, stages, timeOf, usageOf } from "./stages";

const sum = (numbers: number[]) => numbers.reduce((a, b) => a + b, 0);

function bill({ steps }: Stage) {
  const usages = steps.flatMap((step) => usageOf(step) ?? []);
  const [used, cost] = [sum(usages.map(tokens)), sum(usages.map((one) => one.cost_usd ?? 0))];
  return dotted(
    duration(sum(steps.map(timeOf))),
    used && counted(used, "token"),
    cost && dollars(cost),
  );
}

function tone({ steps }: Stage) {
  for (const step of steps.toReversed()) {
    if (step.step === "rejected" || step.step === "unanswered") return "bad";
    if (step.step === "executed") return step.execution.error ? "bad" : "good";
    if (step.step === "finished") {
      const { kind } = step.outcome;
      return kind === "abstained"
        ? "unsure"
        : kind === "failed" || kind === "error"
          ? "bad"
          : "good";
    }
  }
  return undefined;
}

/** A person's answer and a reused program start with a question too, but call no model. */
const isAModelsWork = ({ step }: Step) => step === "prompted";

export const Timeline = ({ steps }: { steps: Step[] }) => (
  <ol class="timeline bare small" aria-label="Timeline">
    {stages(steps).map((stage) => (
      <li data-tone={tone(stage)} class={stage.title ? "attempt" : undefined}>
        <div class={stage.title ? "card padded stack tight" : "stack tight"}>
          {stage.title && (
            <div class="row">
              <h3 class="grow">{stage.title}</h3>
              <span class="quiet">{bill(stage)}</span>
            </div>
          )}
          {stage.steps.map((step) => (
            <StepView step={step} stage={stage} usedAModel={steps.some(isAModelsWork)} />
          ))}
        </div>
      </li>
    ))}
  </ol>
);
