import { EventSourceParserStream } from "eventsource-parser/stream";
import { api, got, Refusal, UNREACHABLE } from "./client";
import type { Answer, Schemas, Step } from "./types";

interface Listener {
  run(id: string): void;
  step(step: Step): void;
  text(more: string): void;
  notice(text: string): void;
}

/** Aborting the signal cancels the run. */
export async function askAloud(
  body: Schemas["AskBody"],
  signal: AbortSignal,
  on: Listener,
): Promise<Answer> {
  const stream = await got(
    api.POST("/v1/ask", { body: { ...body, stream: true }, parseAs: "stream", signal }),
  );
  const events = stream
    ?.pipeThrough(new TextDecoderStream())
    .pipeThrough(new EventSourceParserStream())
    .getReader();
  let answer: Answer | undefined;
  for (;;) {
    const next = await events?.read().catch(() => undefined);
    if (!next?.value) break;
    const { event } = next.value;
    const data = JSON.parse(next.value.data);
    if (event === "run") on.run(data.id);
    if (event === "step") on.step(data);
    if (event === "text") on.text(data.text);
    if (event === "notice") on.notice(data.text);
    if (event === "answer") answer = data;
    if (event === "error") throw new Refusal(data.error);
  }
  if (answer) return answer;
  throw new Refusal({ ...UNREACHABLE, message: "The connection broke before the answer came." });
}
