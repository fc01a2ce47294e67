// What the server says of itself and of this token.
import { signal } from "@preact/signals";
import { api, got } from "./client";
import { isRefused } from "./token";
import type { Schemas } from "./types";

export const about = signal<Schemas["About"]>();
export const waitingReviews = signal(0);

export const may = (scope: Schemas["Scope"]) =>
  about.value?.rights.scopes?.includes(scope) ?? false;

export async function refreshAbout() {
  about.value = await got(api.GET("/v1/server"));
  isRefused.value = false;
}

export async function loadReviews(all = false) {
  const { reviews } = await got(api.GET("/v1/reviews", { params: { query: { all } } }));
  waitingReviews.value = reviews.filter((review) => !review.decision).length;
  return reviews;
}

/** The count is a courtesy: the Review screen reports its own failures. */
export function countReviews() {
  if (may("review")) loadReviews().catch(() => {});
}
