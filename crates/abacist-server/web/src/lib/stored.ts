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

/** Records in local storage whose keys share a prefix. A browser may refuse to keep them. */
export class StoredRecords<Value> {
  private readonly prefix: string;

  constructor(name: string) {
    this.prefix = `abacist.${name}/`;
  }

  get(name: string): Value | undefined {
    try {
      return JSON.parse(localStorage.getItem(this.prefix + name) ?? "null") ?? undefined;
    } catch {
      return undefined;
    }
  }

  /** `undefined` removes the record. */
  set(name: string, value: Value | undefined) {
    try {
      if (value === undefined) localStorage.removeItem(this.prefix + name);
      else localStorage.setItem(this.prefix + name, JSON.stringify(value));
    } catch {
      // Storage is blocked or full. The page works on, with what it has in memory.
    }
  }

  names(): string[] {
    try {
      const keys = Object.keys(localStorage).filter((key) => key.startsWith(this.prefix));
      return keys.map((key) => key.slice(this.prefix.length));
    } catch {
      return [];
    }
  }
}
