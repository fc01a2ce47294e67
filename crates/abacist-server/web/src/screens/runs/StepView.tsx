import { Beads, brief } from "../../answer/Agreement";
import type { Schemas, Step, StepOf } from "../../api/types";
import {
  capital,
  counted,
  dotted,
  duration,
  languageName,
  percent,
  size,
  spending,
  words,
} from "../../lib/format";
import { withControls } from "../../lib/flags";
import { Code, Diff } from "../../ui/Code";
import { Badge, More, Text } from "../../ui/parts";
import { type Stage, timeOf } from "./stages";

const LONGEST_VALUE = 2000;
const SETBACKS = {
  no_program: "The reply held no program.",
  truncated: "The reply was cut short.",
  looped: "The reply kept repeating itself.",
  refused: "The model refused.",
  repeated: "The model wrote the same program again.",
};
const WRITES: Record<Schemas["Write"], string> = {
  staged: "wait to be applied",
  begun: "were begun",
  committing: "were begun",
  committed: "were applied",
  partial: "were applied in part",
  not_made: "failed, and changed nothing",
  unknown: "got no reply",
};
const DELIVERIES: Record<Schemas["Delivery"], string> = {
  answered: "Got a reply to",
  never_left: "Could not send",
  no_reply: "Got no reply to",
  answered_earlier: "An earlier run sent",
};
const ENDINGS: Record<Schemas["Outcome"]["kind"], string> = {
  answered: "Answered",
  ran: "Finished",
  drafted: "Drafted, and not run",
  abstained: "Abstained",
  failed: "Failed",
  error: "Could not finish",
};

const RunLink = ({ id }: { id: string }) => <a href={`/runs/${id}`}>run {id}</a>;

const Failure = ({ failure }: { failure: Schemas["Failure"] }) => (
  <div class="note bad">
    <strong>
      {failure.name}: {withControls(failure.message)}
      {failure.line && ` (line ${failure.line})`}
    </strong>
    {failure.trace && (
      <More summary="Trace">
        <Text label="Trace" text={failure.trace} />
      </More>
    )}
  </div>
);

const Messages = ({ of }: { of: Schemas["Message"][] }) =>
  of.map(({ role, content }) => (
    <div>
      <p class="label">{role}</p>
      <Text label={`The ${role}'s message`} text={content} />
    </div>
  ));

function Executed({ step, stage }: { step: StepOf<"executed">; stage: Stage }) {
  const { error, result, stdout, stderr, usage, artifacts, workings } = step.execution;
  const { program } = step.request;
  const code = <Code program={program} workings={workings} failedLine={error?.line} />;
  const text = result?.text ?? "";
  const value = text.length > LONGEST_VALUE ? `${text.slice(0, LONGEST_VALUE)}…` : text;
  const isShort = value.length < 100 && !value.includes("\n");
  return (
    <>
      {stage.before ? (
        <>
          <p class="label">The repair</p>
          <Diff before={stage.before} after={program} />
          <More summary="The whole program">{code}</More>
        </>
      ) : (
        code
      )}
      <p>
        {result && isShort && (
          <>
            It gave <strong class="mono">{value}</strong>.{" "}
          </>
        )}
        <span class="quiet">
          {dotted(
            `Ran for ${duration(timeOf(step))}`,
            `${size(usage.peak_memory_bytes)} of memory`,
            artifacts.length && `made ${artifacts.map(({ name }) => name).join(", ")}`,
          )}
        </span>
      </p>
      {Object.entries({
        "Its value": isShort ? "" : value,
        "Its output": stdout,
        "Its error output": stderr,
      }).map(
        ([name, content]) =>
          content && (
            <More key={name} summary={name}>
              <Text label={name} text={content} />
            </More>
          ),
      )}
      {error && <Failure failure={error} />}
    </>
  );
}

const Vote = ({ tally }: { tally: Schemas["Tally"] }) => (
  <>
    <p class="row">
      <strong>The vote of {counted(tally.samples, "sample")}</strong>
      <Badge tone={tally.confident ? "good" : "unsure"}>
        {tally.confident ? "Confident" : "Not confident"}
      </Badge>
    </p>
    {tally.candidates.map((candidate) => (
      <p class="row">
        <Beads votes={candidate.votes} of={tally.samples} />
        <strong class="mono">{brief(candidate)}</strong>
        <span class="quiet">
          {counted(candidate.votes, "vote")} · weight {candidate.weight.toFixed(2)}
        </span>
      </p>
    ))}
  </>
);

/** The steps that one sentence tells. */
function sentence(step: Step, usedAModel: boolean) {
  switch (step.step) {
    case "started":
      return step.job.command === "ask" && usedAModel ? `Asked ${step.job.model}` : "Started";
    case "attached":
      return `Attached ${[...step.data.files.map(({ origin }) => origin), step.data.database?.engine].filter(Boolean).join(", ")}`;
    case "private":
      return "The data's values were kept from the model";
    case "joined":
      return "Took a turn in a conversation";
    case "assigned":
      return `Drew the template variant ${step.variant}`;
    case "chose":
      return `Chose ${languageName(step.language)}: ${step.reason}`;
    case "warned":
      return withControls(step.warning);
    case "changed":
      return `Its changes to files ${WRITES[step.write]}`;
    case "wrote":
      return `Its writes ${WRITES[step.write]}`;
    case "sending":
      return `Began to send ${step.what}`;
    case "sent":
      return `${DELIVERIES[step.delivery]} ${step.what}`;
    case "writing":
      return "Recorded the program before its first write";
    case "prepared":
      return "Prepared the database's commit";
    case "held":
      return `Held back ${step.what}`;
    case "requested": {
      const { method, url, status, problem } = step.request;
      return dotted(`${method} ${url}`, status, problem);
    }
    case "unanswered":
      return dotted("The model gave no reply", duration(step.elapsed_ms), spending(step.usage));
    case "declined":
      return dotted(
        "It was declined",
        words(step.reason.kind),
        "detail" in step.reason && step.reason.detail,
      );
    case "weighed":
      return [
        `Its chance of being right is put at ${percent(step.chance)}`,
        ...step.doubts.map(({ detail }) => capital(detail)),
      ].join(". ");
    case "was_confirmed":
      return "A second program confirmed it in that run";
    case "looked":
      return "The model looked at the data";
    case "fixed":
      return `Fixed with no model: ${step.changes.join("; ")}`;
    case "assumed":
      return `Assumed: ${step.assumptions.join("; ")}`;
    case "cited":
      return `Cited ${step.citations.map(({ what, file }) => `${what} from ${file}`).join("; ")}`;
    case "fell_back":
      return `Fell back to the next stage: ${step.stage}`;
    case "referred":
      return "Sent to a person for review";
    case "finished":
      return dotted(
        ENDINGS[step.outcome.kind],
        step.outcome.kind === "error" && step.outcome.detail.message,
      );
    default:
      return words(step.step);
  }
}

export function StepView(props: { step: Step; stage: Stage; usedAModel: boolean }) {
  const { step, stage } = props;
  const execution = stage.steps.find((one) => one.step === "executed")?.execution;
  switch (step.step) {
    case "prompted": {
      const { template, prompt } = step;
      // The last message is the one to answer, and examples would bury it.
      const earlier = prompt.messages.slice(1, -1);
      return (
        <More
          summary={dotted(
            "Prompt",
            `${template.name} v${template.version}`,
            counted(prompt.messages.length, "message"),
          )}
        >
          <p class="quiet">
            To {step.model}, at temperature {+prompt.temperature.toFixed(2)}
          </p>
          <Messages of={prompt.messages.slice(0, 1)} />
          {earlier.length > 0 && (
            <More summary={`${counted(earlier.length, "message")} of examples and earlier tries`}>
              <Messages of={earlier} />
            </More>
          )}
          <Messages of={prompt.messages.slice(1 + earlier.length)} />
        </More>
      );
    }
    case "replied":
      return (
        <More
          summary={dotted(
            "Reply",
            step.cached && "from the cache",
            duration(step.elapsed_ms),
            spending(step.reply.usage),
          )}
        >
          <Text label="Reply" text={step.reply.text} />
          {step.reply.function_call && (
            <Text
              label={`Tool call: ${step.reply.function_call.name}`}
              text={JSON.stringify(step.reply.function_call.arguments)}
            />
          )}
        </More>
      );
    case "extracted":
      return execution ? null : <Code program={step.program} />;
    case "executed":
      return <Executed step={step} stage={stage} />;
    case "rejected": {
      const { setback } = step;
      if (setback.kind === "failed")
        return execution?.error ? null : <Failure failure={setback.detail} />;
      return (
        <p class="note bad">
          {setback.kind === "no_value" ? capital(setback.detail) : SETBACKS[setback.kind]}
        </p>
      );
    }
    case "voted":
      return <Vote tally={step.tally} />;
    case "called":
      return (
        <More summary={`Called the tool ${step.call.tool}`}>
          <Text label="Arguments" text={JSON.stringify(step.call.arguments, null, 2)} />
          <Text label="Outcome" text={JSON.stringify(step.call.outcome, null, 2)} />
        </More>
      );
    case "planned":
      return (
        <More summary="The model's plan">
          <Text label="Plan" text={step.flow} />
        </More>
      );
    case "reused":
      return (
        <p>
          Reused the program of <RunLink id={step.run} />
        </p>
      );
    case "reviewed":
      return (
        <p>
          A person decided <RunLink id={step.run} />
        </p>
      );
    case "delegated":
      return (
        <p>
          <strong>{step.name}</strong> began, as <RunLink id={step.run} />
        </p>
      );
    case "concluded":
      return (
        <p>
          <strong>{step.name}</strong> {dotted(`ended: ${step.status}`, spending(step.usage))} ·{" "}
          <RunLink id={step.run} />
        </p>
      );
    default:
      return <p>{sentence(step, props.usedAModel)}</p>;
  }
}
