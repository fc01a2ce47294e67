import createClient from "openapi-fetch";
import type { paths } from "./schema";
import { isRefused, token } from "./token";
import type { Problem, Schemas } from "./types";

export class Refusal extends Error {
  constructor(readonly problem: Problem) {
    super(problem.message);
  }
}

export const UNREACHABLE: Problem = {
  kind: "unreachable",
  message: "The server does not answer.",
  hint: "Check that abacist serve is still running, then try again.",
};

export const problemOf = (error: unknown): Problem =>
  error instanceof Refusal
    ? error.problem
    : { kind: "page", message: String(error), hint: "Reload the page, then try again." };

export const isNotFound = (error: unknown) => problemOf(error).kind === "not_found";

/** Adds the token, and throws whatever is no success. */
async function send(request: Request): Promise<Response> {
  const used = token.peek();
  if (used) request.headers.set("Authorization", `Bearer ${used}`);
  const response = await fetch(request).catch(() => {
    throw new Refusal(UNREACHABLE);
  });
  if (response.ok) return response;
  if (response.status === 401 && used === token.peek()) isRefused.value = true;
  // A proxy's error has another shape.
  const fault: Partial<Schemas["Fault"]> = await response.json().catch(() => ({}));
  const message = `The server answered ${response.status}.`;
  throw new Refusal(fault.error?.message ? fault.error : { ...UNREACHABLE, message });
}

export const api = createClient<paths>({ fetch: send });

/** `send` has thrown every error, so there is data. */
export const got = async <Data>(reply: Promise<{ data?: Data }>) => (await reply).data as Data;

export const byId = (id: string) => ({ params: { path: { id } } });
export const byName = (name: string) => ({ params: { path: { name } } });

/** With `body`, it is a POST of that as JSON. */
export async function fetchFile(path: string, body?: object) {
  const headers = { "Content-Type": "application/json" };
  const post = body && { method: "POST", headers, body: JSON.stringify(body) };
  return (await send(new Request(path, post))).blob();
}

export async function upload(file: File): Promise<Schemas["Upload"]> {
  const path = `/v1/files?name=${encodeURIComponent(file.name)}`;
  const headers = { "Content-Type": "application/octet-stream" };
  return (await send(new Request(path, { method: "POST", headers, body: file }))).json();
}
