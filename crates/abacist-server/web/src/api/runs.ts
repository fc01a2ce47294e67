import { signal } from "@preact/signals";
import { remembered } from "../lib/memory";
import { api, byId, got } from "./client";
import type { Schemas } from "./types";

/** Whether a run is rated right, or null if it has no rating. Every screen shows this one value. */
export const ratingOf = (run: string) =>
  remembered(`rating ${run}`, () => signal<boolean | null>(null));

export async function loadRun(id: string) {
  // The client's types turn pairs into lists.
  const record = (await got(api.GET("/v1/runs/{id}", byId(id)))) as Schemas["RunRecord"];
  ratingOf(record.id).value = record.is_right ?? null;
  return record;
}
