import { signal } from "@preact/signals";
import { stored } from "../lib/stored";

/** In local storage, so that a run's link works in a new tab. */
export const token = stored("token");

/** Whether the server wants a token other than the one that we have. */
export const isRefused = signal(false);

/** A header can hold nothing else, and no token does. */
export const couldBeAToken = (text: string) => /^[\x20-\x7e]+$/.test(text);

/** The token of a link that `abacist serve` printed. */
export function tokenIn(link: string): string | undefined {
  const found = link.match(/#token=(.*)$/)?.[1];
  try {
    return found && decodeURIComponent(found);
  } catch {
    return found;
  }
}

/** Whether a link was opened whose token the server does not know, and so was not adopted. */
export const hadAStaleLink = signal(false);

async function isUnknown(candidate: string) {
  const headers = { Authorization: `Bearer ${candidate}` };
  const response = await fetch("/v1/server", { headers }).catch(() => undefined);
  return response?.status === 401;
}

export async function adoptTheLinksToken() {
  const found = tokenIn(location.hash);
  if (found === undefined) return;
  // Removed from the address bar and the tab's history, so that it is not bookmarked or shared.
  history.replaceState(null, "", location.pathname + location.search);
  if (!couldBeAToken(found) || found === token.value) return;
  // An old link must not sign a good token out.
  hadAStaleLink.value = token.value !== "" && (await isUnknown(found));
  if (!hadAStaleLink.value) token.value = found;
}
