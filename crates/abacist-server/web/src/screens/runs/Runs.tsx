import { useLocation } from "preact-iso/router";
import { api, got } from "../../api/client";
import { moment } from "../../lib/format";
import { useLoad } from "../../lib/hooks";
import { Badge, Heading, RunStatus, Select } from "../../ui/parts";
import { SearchField } from "../../ui/SearchField";
import { Empty, Loaded } from "../../ui/states";

const KINDS = { ask: "Question", exec: "Program", flow: "Flow" };
const STATUSES = {
  answered: "Answered",
  ok: "Ran",
  abstained: "Abstained",
  failed: "Failed",
  interrupted: "Interrupted",
  unfinished: "Unfinished",
};
const RATINGS = { right: "Right", wrong: "Wrong", none: "Not rated" };

/** A table's text is Markdown, of which a list has only the start. */
const outline = (result?: string | null) =>
  result
    ?.match(/^\| (.*) \|\s+\| ---/)?.[1]
    ?.replaceAll(" | ", ", ")
    .replace(/^/, "Table: ") ?? result;

export function Runs() {
  const { query, route } = useLocation();
  const { q = "", command = "", status = "", rating = "", before = "" } = query;
  const filters = { q, command, status, rating };
  // The filters are in the address, so that Back and a bookmark keep them.
  const address = (changed: Record<string, string>) => {
    const pairs = Object.entries({ ...filters, ...changed }).filter(([, value]) => value);
    return pairs.length ? `/runs?${new URLSearchParams(pairs)}` : "/runs";
  };
  const filter = (changed: Record<string, string>) => route(address(changed), true);
  const page = useLoad(
    () => got(api.GET("/v1/runs", { params: { query: { ...filters, before } } })),
    [...Object.values(filters), before],
  );
  return (
    <>
      <Heading title="Runs" lead="Every question and program, the newest first." />
      <search class="row bottom">
        <SearchField
          value={q}
          placeholder="Words of a question, a program or a value, or an id"
          onSearch={(text) => filter({ q: text })}
        />
        <Select
          label="Kind"
          value={command}
          options={[["", "Any"], ...Object.entries(KINDS)]}
          onChange={(value) => filter({ command: value })}
        />
        <Select
          label="Status"
          value={status}
          options={[["", "Any"], ...Object.entries(STATUSES)]}
          onChange={(value) => filter({ status: value })}
        />
        <Select
          label="Rating"
          value={rating}
          options={[["", "Any"], ...Object.entries(RATINGS)]}
          onChange={(value) => filter({ rating: value })}
        />
      </search>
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
                      <span class="row marks">
                        <RunStatus run={run} />
                        {run.is_right != null && (
                          <Badge tone={run.is_right ? "good" : "bad"}>
                            {run.is_right ? "Right" : "Wrong"}
                          </Badge>
                        )}
                      </span>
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
          ) : Object.values(filters).some(Boolean) || before ? (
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
