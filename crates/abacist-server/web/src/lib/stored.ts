import { signal } from "@preact/signals";

/** A text that outlives the tab, and is the same in all tabs. Empty means that it is not set. */
export function stored(name: string) {
  const key = `abacist.${name}`;
  const value = signal("");
  try {
    value.value = localStorage.getItem(key) ?? "";
    value.subscribe((text) =>
      text ? localStorage.setItem(key, text) : localStorage.removeItem(key),
    );
  } catch {
    // A browser that blocks storage keeps it for this tab alone.
  }
  addEventListener("storage", (event) => {
    if (event.key === key) value.value = event.newValue ?? "";
  });
  return value;
}
