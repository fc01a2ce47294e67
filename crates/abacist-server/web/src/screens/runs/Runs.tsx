import { useEffect, useState } from "preact/hooks";
import { useLocation } from "preact-iso/router";
import { api, got } from "../../api/client";
import { moment } from "../../lib/format";
import { submitting, useLoad } from "../../lib/hooks";
import { Heading, Select, Status } from "../../ui/parts";
import { Empty, Loaded } from "../../ui/states";

const PAUSE_MS = 200;
const KINDS = { ask: "Question", exec: "Program", flow: "Flow" };
const STATUSES = {
  answered: "Answered",
  ok: "Ran",
  abstained: "Abstained",
  failed: "Failed",
  interrupted: "Interrupted",
  unfinished: "Unfinished",
};

/** A table's text is Markdown, of which a list has only the start. */
const outline = (result?: string | null) =>
  result
    ?.match(/^\| (.*) \|\s+\| ---/)?.[1]
    ?.replaceAll(" | ", ", ")
    .replace(/^/, "Table: ") ?? result;

export function Runs() {
  const { query, route } = useLocation();
  const { q = "", command = "", status = "", before = "" } = query;
  const [text, setText] = useState(q);
  // The filters are in the address, so that Back and a bookmark keep them.
  const address = (changed: Record<string, string>) => {
    const pairs = Object.entries({ q: text, command, status, ...changed }).filter(
      ([, value]) => value,
    );
    return pairs.length ? `/runs?${new URLSearchParams(pairs)}` : "/runs";
  };
  useEffect(() => setText(q), [q]);
  useEffect(() => {
    if (text === q) return;
    const timer = setTimeout(() => route(address({}), true), PAUSE_MS);
    return () => clearTimeout(timer);
  }, [text, q, command, status]);
  useEffect(() => scrollTo(0, 0), [before]);
  const page = useLoad(
    () => got(api.GET("/v1/runs", { params: { query: { q, command, status, before } } })),
    [q, command, status, before],
  );
  return (
    <>
      <Heading title="Runs" lead="Every question and program, the newest first." />
      <form
        class="row bottom"
        aria-label="Filters"
        onSubmit={submitting(() => route(address({}), true))}
      >
        <label class="field search">
          Search
          <input
            type="search"
            placeholder="A question, a program, a value or an id"
            value={text}
            onInput={(event) => setText(event.currentTarget.value)}
          />
        </label>
        <Select
          label="Kind"
          value={command}
          options={[["", "Any"], ...Object.entries(KINDS)]}
          onChange={(value) => route(address({ command: value }), true)}
        />
        <Select
          label="Status"
          value={status}
          options={[["", "Any"], ...Object.entries(STATUSES)]}
          onChange={(value) => route(address({ status: value }), true)}
        />
      </form>
      <Loaded from={page} what="the runs">
        {({ runs, next }) =>
          runs.length ? (
            <>
              <ul class="card runs bare" aria-label="Runs" aria-busy={page.isBusy}>
                {runs.map((run) => (
                  <li key={run.id}>
                    <a href={`/runs/${run.id}`}>
                      <span class={run.command === "exec" ? "subject mono" : "subject"}>
                        {run.command === "flow" ? `Flow ${run.subject}` : run.subject || run.id}
                      </span>
                      <span class="value mono">{outline(run.result)}</span>
                      <Status status={run.status} />
                      <time class="quiet small" dateTime={run.started_at}>
                        {moment(run.started_at)}
                      </time>
                    </a>
                  </li>
                ))}
              </ul>
              <div class="row">
                {before && (
                  <a class="button" href={address({})}>
                    Newest
                  </a>
                )}
                {next && (
                  <a class="button end" href={address({ before: next })}>
                    Older
                  </a>
                )}
              </div>
            </>
          ) : q || command || status || before ? (
            <Empty title="No run matches">
              Try other words, or <a href="/runs">clear the filters</a>.
            </Empty>
          ) : (
            <Empty title="No runs yet">
              <a href="/">Ask a question</a>, and its every step is kept here.
            </Empty>
          )
        }
      </Loaded>
    </>
  );
}
