// Where a screen starts: at its top, at the turn that a link names, or where the reader left it.
// The browser cannot do this, since a screen's content comes after its address has changed.
import { useLayoutEffect } from "preact/hooks";
import { useLocation } from "preact-iso/router";
import { remembered } from "../lib/memory";

const positions = () => remembered("scroll positions", () => new Map<string, number>());
const address = () => location.pathname + location.search;

/** Tries `scroll` whenever the page grows, until it succeeds or the reader takes over. */
function scrollWhenPossible(scroll: () => boolean) {
  const done = new AbortController();
  const watcher = new ResizeObserver(() => {
    if (scroll()) done.abort();
  });
  done.signal.addEventListener("abort", () => watcher.disconnect());
  for (const type of ["wheel", "pointerdown", "keydown"]) {
    addEventListener(type, () => done.abort(), { signal: done.signal });
  }
  watcher.observe(document.body);
  return () => done.abort();
}

function scrollToFragment() {
  document.getElementById(location.hash.slice(1))?.scrollIntoView();
  // Pictures above it may still be loading, and will move it.
  return false;
}

let cameByHistory = false;
history.scrollRestoration = "manual";
addEventListener("popstate", () => {
  cameByHistory = true;
});
// A click may follow a link before the last scroll has been reported.
for (const type of ["scroll", "click"]) {
  addEventListener(type, () => positions().set(address(), scrollY), { capture: true });
}

export function useScrolling() {
  const { url, wasPush } = useLocation() as ReturnType<typeof useLocation> & { wasPush: boolean };
  useLayoutEffect(() => {
    const isBack = cameByHistory && !wasPush;
    cameByHistory = false;
    if (isBack) {
      const top = positions().get(address()) ?? 0;
      return scrollWhenPossible(() => {
        scrollTo(0, top);
        return scrollY >= top - 1;
      });
    }
    if (location.hash) return scrollWhenPossible(scrollToFragment);
    if (wasPush) scrollTo(0, 0);
    return undefined;
  }, [url]);
}
