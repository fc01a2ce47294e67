import { useEffect } from "preact/hooks";
import { AnswerCard } from "../../answer/AnswerCard";
import { ofAnswer } from "../../answer/shown";
import { api, byId, got } from "../../api/client";
import { may } from "../../api/server";
import { type Schemas, type Step, stepsOf, type Usage } from "../../api/types";
import { count, counted, dollars, duration, moment, tokens, wholeTime } from "../../lib/format";
import { useAction, useLoad } from "../../lib/hooks";
import { Icon } from "../../ui/Icon";
import { Heading, Status, type Tile, Tiles } from "../../ui/parts";
import { Busy, Loaded } from "../../ui/states";
import { Replay } from "./Replay";
import { Timeline } from "./Timeline";

const POLL_MS = 2000;

function CopyLink({ id }: { id: string }) {
  const link = `${location.origin}/runs/${id}`;
  // Plain HTTP has no clipboard, except on loopback.
  const { data, problem, start } = useAction(async () =>
    navigator.clipboard.writeText(link).then(() => true),
  );
  return (
    <>
      <button type="button" onClick={() => start()}>
        <Icon name="link" /> Copy link
      </button>
      {(data || problem) && (
        <output class="below quiet">
          {data ? "Copied" : "Copy it from here"}: <code>{link}</code>
        </output>
      )}
    </>
  );
}

function Bill(props: { timing: Schemas["Timing"]; usage: Usage; steps: Step[] }) {
  const { timing, usage, steps } = props;
  const [time, calls] = [duration(wholeTime(timing)), counted(usage.model_calls, "call")];
  // The time of a step that is a run of its own is split in that run's record alone.
  const parts = stepsOf(steps, "delegated").length;
  const programs = counted(stepsOf(steps, "executed").length, "run");
  const tiles: Tile[] = parts
    ? [["Time", time, counted(parts, "step")]]
    : [
        ["Time", time, `${duration(timing.overhead_ms)} of overhead`],
        ["Programs", duration(timing.execution_ms), programs],
      ];
  if (usage.model_calls > 0) {
    tiles.push(
      parts ? ["Model", calls] : ["Model", duration(timing.generation_ms), calls],
      [
        "Tokens",
        count(tokens(usage)),
        `${count(usage.input_tokens)} in, ${count(usage.output_tokens)} out`,
      ],
      usage.cost_usd == null
        ? ["Cost", "–", "The model has no price"]
        : ["Cost", dollars(usage.cost_usd)],
    );
  }
  return <Tiles tiles={tiles} />;
}

function Record({ run }: { run: Schemas["RunRecord"] }) {
  const { id, steps, timing, usage } = run;
  const job = stepsOf(steps, "started")[0]?.job;
  const title =
    job?.command === "ask"
      ? job.question
      : job?.command === "flow"
        ? `Flow ${job.name}`
        : "A program's run";
  const executions = stepsOf(steps, "executed");
  const usedEarlierTurns = executions.some(({ request }) => /#[1-9]/.test(request.session ?? ""));
  return (
    <>
      <div class="stack tight subject-of-run">
        <p class="row small quiet">
          <Status status={run.status} /> {moment(run.started_at)} · <code>{id}</code>
        </p>
        <Heading title={title} />
      </div>
      {run.status === "unfinished" ? (
        <Busy>
          It is still under way, or its process was killed. New steps appear as they come.
        </Busy>
      ) : (
        <AnswerCard
          shown={{ ...ofAnswer(run.summary, steps), staged: run.awaits_apply }}
          wasRight={run.is_right}
          canBeSaved={!usedEarlierTurns && (may("ask") || may("exec"))}
        >
          <CopyLink id={id} />
          {may("exec") && executions.length > 0 && <Replay run={id} />}
        </AnswerCard>
      )}
      {run.writes && <p class="small">Its writes, as of now: {run.writes.replace("_", " ")}</p>}
      {timing && <Bill timing={timing} usage={usage} steps={steps} />}
      <h2>Timeline</h2>
      <Timeline steps={steps} />
    </>
  );
}

export function Run({ id }: { id: string }) {
  // The client's types turn pairs into lists.
  const run = useLoad(
    () => got(api.GET("/v1/runs/{id}", byId(id))) as Promise<Schemas["RunRecord"]>,
    [id],
  );
  useEffect(() => {
    if (run.data?.status !== "unfinished") return;
    const timer = setTimeout(run.reload, POLL_MS);
    return () => clearTimeout(timer);
  }, [run.data]);
  return (
    <>
      {!run.data && <Heading title="Run" />}
      <Loaded from={run} what="the run" otherwise={<a href="/runs">See all runs</a>}>
        {(record) => <Record run={record} />}
      </Loaded>
    </>
  );
}
