import { useState } from "preact/hooks";
import type { Group, Schemas } from "../../api/types";
import {
  compact,
  count,
  difference,
  dollars,
  duration,
  percent,
  rate,
  tokens,
  words,
} from "../../lib/format";
import { Grid, Select, Tiles } from "../../ui/parts";
import { Chart } from "./Chart";
import { calendar } from "./days";

const MOST_KINDS = 5;
const PHASES = { generation: "Model", execution: "Programs", overhead: "Overhead" } as const;

const cost = ({ usage }: Group) => (usage.cost_usd == null ? "–" : dollars(usage.cost_usd));

/** The commonest kinds, each by itself, and the rest together. */
function errorKinds(all: Group): [name: string, kinds: string[]][] {
  const kinds = Object.entries(all.error_kinds)
    .sort(([, a], [, b]) => b - a)
    .map(([kind]) => kind);
  const named = kinds.slice(0, MOST_KINDS).map((kind): [string, string[]] => [words(kind), [kind]]);
  return kinds.length > MOST_KINDS ? [...named, ["Other", kinds.slice(MOST_KINDS)]] : named;
}

const Absent = ({ title, children }: { title: string; children: string }) => (
  <section class="card padded stack tight chart">
    <h2>{title}</h2>
    <p class="quiet absent">{children}</p>
  </section>
);

export function Trends({ stats: { all, by } }: { stats: Schemas["Stats"] }) {
  const groups = (wanted: string) => by.find(({ dimension }) => dimension === wanted)?.groups ?? [];
  const [rank, setRank] = useState<keyof Schemas["Percentiles"]>("p50");
  const [dimension, setDimension] = useState("model");
  const { labels, daily } = calendar(groups("day"));
  const byDay = { across: "Day", labels };
  const [variants, kinds] = [groups("variant"), errorKinds(all)];
  const hasPrices = !!all.usage.cost_usd;
  const variantsAreRated = variants.some(({ right }) => right.of > 0);
  return (
    <>
      <Tiles
        tiles={[
          [
            "Questions",
            count(all.runs),
            `${count(all.abstained)} abstained, ${count(all.failed)} failed`,
          ],
          ["Answered", percent(all.answered.share), `${count(all.confident)} with confidence`],
          [
            "Rated right",
            percent(all.right.share),
            all.right.of
              ? `${count(all.right.count)} of ${count(all.right.of)} rated`
              : "Rate answers to see this",
          ],
          [
            "Median time",
            duration(all.latency_ms.p50),
            `95% within ${duration(all.latency_ms.p95)}`,
          ],
          ["Cost", cost(all), `${compact(tokens(all.usage))} tokens`],
        ]}
      />
      <div class="charts">
        <Chart
          {...byDay}
          title="Success and correctness"
          kind="share"
          format={percent}
          series={[
            { name: "Answered", values: daily((day) => day.answered.share) },
            { name: "Right, of those rated", values: daily((day) => day.right.share) },
          ]}
        />
        <Chart
          {...byDay}
          title="Questions"
          kind="counts"
          format={count}
          series={[
            { name: "Answered", values: daily((day) => day.answered.count) },
            { name: "Abstained", colour: 3, values: daily((day) => day.abstained) },
            {
              name: "Failed or stopped",
              colour: 4,
              values: daily((day) => day.runs - day.answered.count - day.abstained),
            },
          ]}
        />
        {kinds.length ? (
          <Chart
            {...byDay}
            title="Errors by kind"
            kind="counts"
            format={count}
            series={kinds.map(([name, members], index) => ({
              name,
              colour: [4, 3, 5, 2, 1, 6][index],
              values: daily((day) =>
                members.reduce((sum, kind) => sum + (day.error_kinds[kind] ?? 0), 0),
              ),
            }))}
          />
        ) : (
          <Absent title="Errors by kind">No attempt failed in this period.</Absent>
        )}
        <Chart
          {...byDay}
          title="Latency by phase"
          kind="bars"
          format={duration}
          series={Object.entries(PHASES).map(([phase, name], index) => ({
            name,
            colour: [2, 1, 6][index],
            values: daily((day) => day.phases_ms[phase as keyof typeof PHASES][rank]),
          }))}
        >
          <Select
            label="Each phase's"
            value={rank}
            options={[
              ["p50", "Median"],
              ["p95", "95th percentile"],
              ["p99", "99th percentile"],
            ]}
            onChange={(value) => setRank(value as typeof rank)}
          />
        </Chart>
        {hasPrices ? (
          <Chart
            {...byDay}
            title="Cost"
            kind="bars"
            format={dollars}
            series={[{ name: "US dollars", values: daily((day) => day.usage.cost_usd) }]}
          />
        ) : (
          <Chart
            {...byDay}
            title="Cost, in tokens"
            kind="counts"
            format={compact}
            series={[
              { name: "In", values: daily((day) => day.usage.input_tokens) },
              { name: "Out", values: daily((day) => day.usage.output_tokens) },
            ]}
          />
        )}
        {variants.length ? (
          <Chart
            {...byDay}
            title={`Template variants: ${variantsAreRated ? "rated right" : "answered"}`}
            kind="share"
            format={percent}
            series={variants.map(({ name, days = [] }) => ({
              name,
              values: daily((day) => (variantsAreRated ? day.right : day.answered).share, days),
            }))}
          />
        ) : (
          <Absent title="Template variants">
            No A/B test ran in this period. To start one, list templates under [variants] in the
            server's config.
          </Absent>
        )}
      </div>
      <section class="card padded stack tight small">
        <div class="row beside">
          <h2 class="grow">Breakdown</h2>
          <Select
            label="By"
            value={dimension}
            options={["model", "language", "template", ...(variants.length ? ["variant"] : [])].map(
              (one) => [one, words(one)],
            )}
            onChange={setDimension}
          />
        </div>
        <Grid
          label="Breakdown"
          head={[
            words(dimension),
            "Questions",
            "Answered",
            "Rated right",
            "Median time",
            "Tokens",
            "Cost",
          ]}
          rows={groups(dimension).map((group) => [
            group.name,
            count(group.runs),
            rate(group.answered),
            rate(group.right),
            duration(group.latency_ms.p50),
            count(tokens(group.usage)),
            cost(group),
          ])}
        />
        {variants.map(
          ({ name, against }) =>
            against && (
              <p key={name}>
                Rated right, the variant <strong>{name}</strong> against{" "}
                <strong>{against[0]}</strong>: {difference(against[1])}.
              </p>
            ),
        )}
      </section>
    </>
  );
}
