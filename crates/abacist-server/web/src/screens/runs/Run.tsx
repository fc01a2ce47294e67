import { useEffect } from "preact/hooks";
import { AnswerCard } from "../../answer/AnswerCard";
import { ofRecord } from "../../answer/shown";
import { loadRun } from "../../api/runs";
import { conversationLink, recipeLink } from "../../lib/links";
import { ReportButton } from "../../ui/DownloadButton";
import { may } from "../../api/server";
import { type Schemas, type Step, stepsOf, type Usage } from "../../api/types";
import { count, counted, dollars, duration, moment, tokens, wholeTime } from "../../lib/format";
import { useAction, useLoad } from "../../lib/hooks";
import { Icon } from "../../ui/Icon";
import { Heading, RunStatus, type Tile, Tiles } from "../../ui/parts";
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

function titleOf(job?: Schemas["Job"]) {
  if (job?.command === "flow") return `Flow ${job.name}`;
  // A recipe's question has the numbers that it was saved with, and this run may have had others.
  if (job?.command === "exec" && job.recipe) return `Recipe ${job.recipe}`;
  return job?.question || "A program's run";
}

/** A link to the recipe or the conversation that a run is part of. */
function Origin({ run, job }: { run: Schemas["RunRecord"]; job?: Schemas["Job"] }) {
  const { session } = run.summary;
  if (job?.command === "exec" && job.recipe) {
    return <a href={recipeLink(job.recipe)}>See its recipe</a>;
  }
  if (!session || !may("ask")) return null;
  return <a href={conversationLink(session, run.id)}>See it in its conversation</a>;
}

function Record({ run }: { run: Schemas["RunRecord"] }) {
  const { id, steps, timing, usage } = run;
  const job = stepsOf(steps, "started")[0]?.job;
  const executions = stepsOf(steps, "executed");
  const usedEarlierTurns = executions.some(({ request }) => /#[1-9]/.test(request.session ?? ""));
  return (
    <>
      <div class="stack tight subject-of-run">
        <p class="row small quiet">
          <RunStatus run={run} /> {moment(run.started_at)} · <code>{id}</code>
          <Origin run={run} job={job} />
        </p>
        <Heading title={titleOf(job)} />
      </div>
      {run.status === "unfinished" ? (
        <Busy>
          It is still under way, or its process was killed. New steps appear as they come.
        </Busy>
      ) : (
        <AnswerCard
          shown={ofRecord(run)}
          canBeSaved={!usedEarlierTurns && (may("ask") || may("exec"))}
        >
          <CopyLink id={id} />
          <ReportButton of={`/v1/runs/${id}`} />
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
  const run = useLoad(() => loadRun(id), [id]);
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
