// What the server says of itself and of this token.
import { signal } from "@preact/signals";
import { api, got } from "./client";
import { isRefused, token } from "./token";
import type { Schemas } from "./types";

export const about = signal<Schemas["About"]>();
export const waitingReviews = signal(0);
token.subscribe(() => {
  waitingReviews.value = 0;
});

export const may = (scope: Schemas["Scope"]) =>
  about.value?.rights.scopes?.includes(scope) ?? false;

// A reply that comes after another token has signed in must not be shown as that token's.

export async function refreshAbout() {
  const used = token.peek();
  const reply = await got(api.GET("/v1/server"));
  if (used !== token.peek()) return;
  about.value = reply;
  isRefused.value = false;
}

export async function loadReviews(all = false) {
  const used = token.peek();
  const { reviews } = await got(api.GET("/v1/reviews", { params: { query: { all } } }));
  if (used === token.peek()) waitingReviews.value = reviews.filter((one) => !one.decision).length;
  return reviews;
}

/** The count is a courtesy: the Review screen reports its own failures. */
export function countReviews() {
  if (may("review")) loadReviews().catch(() => {});
}
