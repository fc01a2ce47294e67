import type { Group } from "../../api/types";

const DAY_MS = 86_400_000;
const FEWEST_DAYS = 7;
const short = new Intl.DateTimeFormat("en-GB", { day: "numeric", month: "short", timeZone: "UTC" });

/** Every day up to the last that has runs, so that a quiet day is a gap. Days are the server's. */
export function calendar(groups: Group[]) {
  const times = groups.map(({ name }) => Date.parse(name));
  const last = Math.max(...times);
  const length = Math.max(FEWEST_DAYS, (last - Math.min(...times)) / DAY_MS + 1);
  const days = Array.from({ length }, (_, index) => last - (length - 1 - index) * DAY_MS);
  return {
    labels: days.map((day) => short.format(day)),
    daily(figure: (day: Group) => number | null | undefined, of = groups) {
      const known = new Map(of.map((group) => [Date.parse(group.name), figure(group)]));
      return days.map((day) => known.get(day) ?? null);
    },
  };
}

/** The start of the day that begins a period of so many days, today included. */
export function since(days: number) {
  const now = new Date();
  return new Date(now.getFullYear(), now.getMonth(), now.getDate() - days + 1).toISOString();
}
