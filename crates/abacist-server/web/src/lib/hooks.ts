import { useEffect, useState } from "preact/hooks";
import { problemOf } from "../api/client";
import type { Problem } from "../api/types";

export interface Loading<Data> {
  data?: Data;
  problem?: Problem;
  isBusy: boolean;
  reload(): void;
}

/** Loads again when `inputs` change. The old data stays until the new is there. */
export function useLoad<Data>(load: () => Promise<Data>, inputs: unknown[]): Loading<Data> {
  const [state, setState] = useState<Omit<Loading<Data>, "reload">>({ isBusy: true });
  const [round, setRound] = useState(0);
  useEffect(() => {
    let isCurrent = true;
    setState(({ data }) => ({ data, isBusy: true }));
    load().then(
      (data) => isCurrent && setState({ data, isBusy: false }),
      (error) => isCurrent && setState({ problem: problemOf(error), isBusy: false }),
    );
    return () => {
      isCurrent = false;
    };
  }, [...inputs, round]);
  return { ...state, reload: () => setRound((last) => last + 1) };
}

/** Something that the user starts. A second start while it works is ignored. */
export function useAction<Args extends unknown[], Data>(act: (...args: Args) => Promise<Data>) {
  const [state, setState] = useState<{ data?: Data; problem?: Problem; isBusy: boolean }>({
    isBusy: false,
  });
  async function start(...args: Args) {
    if (state.isBusy) return;
    setState({ isBusy: true });
    try {
      setState({ data: await act(...args), isBusy: false });
    } catch (error) {
      setState({ problem: problemOf(error), isBusy: false });
    }
  }
  return { ...state, start };
}

export function useTitle(title: string) {
  useEffect(() => {
    document.title = `${title} · abacist`;
  }, [title]);
}

/** A form's handler. The page's policy lets no form be sent. */
export const submitting = (act: () => unknown) => (event: Event) => {
  event.preventDefault();
  act();
};
