import { useState } from "preact/hooks";
import { api, got } from "../../api/client";
import type { Schemas } from "../../api/types";
import { count, counted, difference, moment, percent, rate, spending } from "../../lib/format";
import { useLoad } from "../../lib/hooks";
import { Badge, Grid, More, Select } from "../../ui/parts";
import { Empty, Loaded } from "../../ui/states";
import { Chart } from "./Chart";

type Eval = Schemas["PastEval"];
const SIGNIFICANT = 0.05;

const Flips = ({ name, flips }: { name: string; flips: Schemas["Flip"][] }) =>
  flips.length > 0 && (
    <More summary={`${counted(flips.length, "question")} ${name}`}>
      <Grid
        label={`Questions ${name}`}
        head={["Question", "Target", "A", "B"]}
        rows={flips.map(({ input, target, a, b }) => [input, target, a, b])}
      />
    </More>
  );

const setsOf = ({ sets }: Eval) => sets.join(", ");

/** The latest two evals of the same sets. Two of different sets seldom share a question. */
function latestPair(evals: Eval[]) {
  for (const [index, b] of [...evals.entries()].reverse()) {
    const a = evals.slice(0, index).findLast((one) => setsOf(one) === setsOf(b));
    if (a) return [a.id, b.id];
  }
  return [];
}

function Comparison({ evals }: { evals: Eval[] }) {
  const [a, setA] = useState(latestPair(evals)[0] ?? "");
  const [b, setB] = useState(latestPair(evals)[1] ?? "");
  const compared = useLoad(
    async () =>
      a && b ? got(api.GET("/v1/evals/compare", { params: { query: { a, b } } })) : undefined,
    [a, b],
  );
  const cannotBeCompared = !a || !b || compared.problem?.kind === "usage";
  const options = evals.map(
    (one, index) =>
      [one.id, `#${index + 1} ${one.method}, ${one.model.replace(/ at \S+$/, "")}`] as const,
  );
  return (
    <>
      <div class="row">
        <Select label="Eval A" value={a} options={[["", "Choose…"], ...options]} onChange={setA} />
        <Select label="Eval B" value={b} options={[["", "Choose…"], ...options]} onChange={setB} />
      </div>
      {cannotBeCompared ? (
        <p class="quiet absent">Choose two evals that have questions in common.</p>
      ) : (
        <Loaded from={compared} what="the comparison">
          {(pair) =>
            pair && (
              <>
                {(["a", "b"] as const).map((side) => (
                  <p key={side} class="score">
                    <strong>{side.toUpperCase()}</strong>
                    <progress
                      aria-label={`Accuracy of ${side.toUpperCase()}`}
                      value={pair[side].share ?? 0}
                    />
                    {rate(pair[side])}
                  </p>
                ))}
                <p>
                  {pair.p_value >= SIGNIFICANT ? (
                    <Badge>Could be chance</Badge>
                  ) : pair.difference.share > 0 ? (
                    <Badge tone="good">B is better</Badge>
                  ) : (
                    <Badge tone="bad">B is worse</Badge>
                  )}{" "}
                  B against A: {difference(pair.difference)}, p&nbsp;=&nbsp;
                  {pair.p_value.toPrecision(2)}.
                  {pair.unpaired > 0 &&
                    ` Left out: ${count(pair.unpaired)} that only one of them scored.`}
                </p>
                <Flips name="that B gained" flips={pair.gained} />
                <Flips name="that B lost" flips={pair.lost} />
              </>
            )
          }
        </Loaded>
      )}
    </>
  );
}

export function Evals() {
  const past = useLoad(() => got(api.GET("/v1/evals")), []);
  return (
    <Loaded from={past} what="the evals">
      {({ evals }) =>
        evals.length === 0 ? (
          <Empty title="No evals yet">
            Run <code>abacist eval questions.jsonl</code> on the server's machine. The server's own
            token then sees the scores here, and can compare any two.
          </Empty>
        ) : (
          <>
            <div class="charts">
              <Chart
                title="Accuracy of evals"
                across="Eval"
                kind="share"
                format={percent}
                labels={evals.map((_, index) => `#${index + 1}`)}
                series={[...new Set(evals.map(setsOf))].map((name) => ({
                  name,
                  values: evals.map((one) =>
                    setsOf(one) === name ? (one.right.share ?? null) : null,
                  ),
                }))}
              />
              <section class="card padded stack tight small">
                <h2>Compare two evals</h2>
                {evals.length > 1 ? (
                  <Comparison evals={evals} />
                ) : (
                  <p class="quiet absent">
                    Run the same questions with another model or setting, and compare them here.
                  </p>
                )}
              </section>
            </div>
            <section class="card padded stack tight small">
              <h2>Evals</h2>
              <Grid
                label="Evals"
                head={["Eval", "Ended", "Sets", "Method", "Model", "Right", "Spent"]}
                rows={evals
                  .map((one, index) => [
                    `#${index + 1}`,
                    moment(one.ended_at),
                    setsOf(one),
                    one.method,
                    one.model,
                    rate(one.right),
                    spending(one.usage) || "–",
                  ])
                  .reverse()}
              />
            </section>
          </>
        )
      }
    </Loaded>
  );
}
