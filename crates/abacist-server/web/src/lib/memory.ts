// State that outlives its screen, so that Back finds things as they were. It lasts until the page
// is reloaded or another token signs in.
import { signal, untracked, useSignal } from "@preact/signals";

const memory = new Map<string, unknown>();

/** The value that is kept under `key`. The first call makes it. */
export function remembered<Value>(key: string, make: () => Value): Value {
  if (!memory.has(key)) memory.set(key, untracked(make));
  return memory.get(key) as Value;
}

/** Like `useState`. With no key, the state ends with its component. */
export function useRemembered<Value>(key: string | undefined, initial: Value) {
  const own = useSignal(initial);
  const state = key === undefined ? own : remembered(key, () => signal(initial));
  function set(value: Value) {
    state.value = value;
  }
  return [state.value, set] as const;
}

export const forgetEverything = () => memory.clear();
