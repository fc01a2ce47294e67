import { useEffect } from "preact/hooks";
import { about, refreshAbout } from "../api/server";
import { capital, size } from "../lib/format";

const EAGER_MS = 1000;
const IDLE_MS = 15_000;
const SHARE_OF_REQUESTS = 0.1;

/** A model's download or a language's installation. Any question may start one. */
export function Download({ isWorking }: { isWorking: boolean }) {
  const progress = about.value?.progress;
  const isEager = isWorking || !!progress;
  useEffect(() => {
    // A poll must not use up the requests that a token has for its work.
    const allowed = about.value?.rights.requests_per_minute;
    const rationed = allowed ? 60_000 / (allowed * SHARE_OF_REQUESTS) : 0;
    const timer = setInterval(
      () => document.hidden || refreshAbout().catch(() => {}),
      Math.max(isEager ? EAGER_MS : IDLE_MS, rationed),
    );
    return () => clearInterval(timer);
  }, [isEager]);
  if (!progress) return null;
  const { task, bytes_done: done, bytes_due: due } = progress;
  return (
    <div class="note download">
      <p class="row">
        <output class="grow">
          <strong>{capital(task)}</strong>
        </output>
        {!!done && (due ? `${size(done)} of ${size(due)}` : size(done))}
      </p>
      {due ? (
        <progress aria-label={task} max={due} value={done ?? 0} />
      ) : (
        <progress aria-label={task} />
      )}
      <p class="small">You can ask now: a question that needs this waits until it is done.</p>
    </div>
  );
}
