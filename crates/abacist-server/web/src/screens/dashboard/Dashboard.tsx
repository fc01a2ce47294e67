import { useRemembered } from "../../lib/memory";
import { api, got } from "../../api/client";
import type { Schemas } from "../../api/types";
import { useLoad } from "../../lib/hooks";
import { Heading, Select } from "../../ui/parts";
import { Empty, Loaded } from "../../ui/states";
import { since } from "./days";
import { Evals } from "./Evals";
import { Trends } from "./Trends";

export function Dashboard() {
  const [days, setDays] = useRemembered("dashboard period", "30");
  const [whose, setWhose] = useRemembered("dashboard source", "users");
  const stats = useLoad(() => {
    const query = { since: days ? since(Number(days)) : undefined, evals: whose === "evals" };
    // The client's types turn pairs into lists.
    return got(api.GET("/v1/stats", { params: { query } })) as Promise<Schemas["Stats"]>;
  }, [days, whose]);
  return (
    <>
      <Heading
        title="Dashboard"
        lead="How well questions are answered, how fast, and at what cost. Runs of recipes and of your own programs are not counted, nor are their ratings."
      >
        <div class="row">
          <Select
            label="Period"
            value={days}
            options={[
              ["7", "7 days"],
              ["30", "30 days"],
              ["90", "90 days"],
              ["", "All time"],
            ]}
            onChange={setDays}
          />
          <Select
            label="Questions of"
            value={whose}
            options={[
              ["users", "Users"],
              ["evals", "Evals"],
            ]}
            onChange={setWhose}
          />
        </div>
      </Heading>
      <Loaded from={stats} what="the figures">
        {(found) =>
          found.all.runs ? (
            <Trends stats={found} />
          ) : (
            <Empty title="No questions in this period">
              Choose a longer period, or <a href="/">ask one</a>.
            </Empty>
          )
        }
      </Loaded>
      {!stats.problem && <Evals />}
    </>
  );
}
