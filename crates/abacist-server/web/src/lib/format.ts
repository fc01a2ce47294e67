import type { Language, Schemas, Usage } from "../api/types";

const figures = (maximumSignificantDigits: number) =>
  new Intl.NumberFormat("en", { maximumSignificantDigits }).format;
const [two, three] = [figures(2), figures(3)];

export const count = new Intl.NumberFormat("en").format;
export const compact = new Intl.NumberFormat("en", { notation: "compact" }).format;
export const counted = (n: number, noun: string) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
export const percent = (share?: number | null) =>
  share == null ? "–" : `${Math.round(share * 100)}%`;
export const dollars = (usd: number) => `$${usd >= 1 || usd === 0 ? usd.toFixed(2) : two(usd)}`;

export function duration(ms: number) {
  if (ms < 999.5) return `${(ms < 10 ? two : three)(ms)}\u00a0ms`;
  return ms < 120_000 ? `${three(ms / 1000)}\u00a0s` : `${three(ms / 60_000)}\u00a0min`;
}

export function size(bytes: number) {
  const power = Math.min(3, Math.floor(Math.log10(bytes || 1) / 3));
  return `${three(bytes / 1000 ** power)} ${["bytes", "kB", "MB", "GB"][power]}`;
}

/** The first and the last of a document's pages, in words. It is empty if there are none. */
export function pageRange(pages: number[]) {
  const [first, last] = [pages[0], pages.at(-1)];
  if (first === undefined) return "";
  return first === last ? `page ${first}` : `pages ${first}–${last}`;
}

const momentFormat = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "short" });
export const moment = (timestamp: string) => momentFormat.format(new Date(timestamp));

export const dotted = (...parts: unknown[]) => parts.filter(Boolean).join(" · ");
export const capital = (text: string) => text.charAt(0).toUpperCase() + text.slice(1);
/** The server's messages start in lower case. A file's name must stay so. */
export const sentence = (text: string) => (/^[a-z]+ /.test(text) ? capital(text) : text);
export const words = (name: string) => capital(name.replaceAll("_", " "));
export const tokens = (usage: Usage) => usage.input_tokens + usage.output_tokens;

export const spending = (usage: Usage) =>
  dotted(
    tokens(usage) && counted(tokens(usage), "token"),
    usage.cost_usd && dollars(usage.cost_usd),
  );

export const wholeTime = (timing: Schemas["Timing"]) =>
  timing.generation_ms + timing.execution_ms + timing.overhead_ms;

export const rate = ({ share, count: n, of }: Schemas["Rate"]) =>
  of ? `${percent(share)} (${count(n)} of ${count(of)})` : "–";

const signed = new Intl.NumberFormat("en", { signDisplay: "exceptZero", maximumFractionDigits: 0 });

export const difference = ({ share, interval }: Schemas["Difference"]) =>
  `${signed.format(share * 100)} points (95% interval ${interval
    .map((end) => signed.format(end * 100))
    .join(" to ")})`;

const LANGUAGES: Record<Language, string> = {
  python: "Python",
  javascript: "JavaScript",
  sql: "SQL",
  bash: "Bash",
  powershell: "PowerShell",
  cpp: "C++",
  julia: "Julia",
  formula: "Excel formula",
};

export const languageName = (name: string) => LANGUAGES[name as Language] ?? capital(name);
