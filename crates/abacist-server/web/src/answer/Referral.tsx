import { api, byId, got } from "../api/client";
import { may } from "../api/server";
import { useLoad } from "../lib/hooks";

/** What has become of a question that was sent to a person. Its own record does not say. */
export function Referral({ run }: { run: string }) {
  const { data } = useLoad(
    async () => (may("review") ? got(api.GET("/v1/reviews/{id}", byId(run))) : undefined),
    [run],
  );
  if (!data?.decision) {
    return <p>It was sent to a person. {may("review") && <a href="/review">Go to Review</a>}</p>;
  }
  return data.answer ? (
    <p>
      A person has answered it. <a href={`/runs/${data.answer}`}>See the answer</a>
    </p>
  ) : (
    <p>A person has closed it with no answer.</p>
  );
}
