// A recipe stores each parameter as its program has it. The form shows it as its question had it.
import Big from "big.js";
import { words } from "../../lib/format";

export const MONTHS = Array.from({ length: 12 }, (_, month) =>
  new Date(2000, month).toLocaleString("en", { month: "long" }),
);

const NUMBER = /^-?(\d+\.?\d*|\.\d+)$/;
const YEAR = /^(19|20)\d\d$/;
/** A currency, a number, and a percent sign. */
const FIGURE = /(\p{Sc})?(\d+(?:,\d{3})*(?:\.\d+)?)(\s*(?:%|per ?cent\b))?/giu;
/** In a conversation's recipe, a parameter's name starts with that of its step. */
const STEP_AND_NAME = /^(?:(result_\d+)_)?(.*)$/s;

export interface Parameter {
  key: string;
  label: string;
  /** The question that it comes from. */
  question: string;
  /** Its default, as the form shows it. */
  usual: string;
  /** A `share` is shown as 20 and stored as 0.2. */
  kind: "number" | "share" | "month";
}

const monthNamed = (text: string) =>
  MONTHS.findIndex((month) => [month, month.slice(0, 3)].includes(words(text.toLowerCase()))) + 1;

function describe(
  name: string,
  value: string,
  question: string,
): Omit<Parameter, "key" | "question"> {
  if (name === "month") {
    return { label: "Month", usual: String(monthNamed(value) || Number(value)), kind: "month" };
  }
  const plain = { label: words(name), usual: value, kind: "number" } as const;
  if (!NUMBER.test(value)) return plain;
  // A number is named after the word beside it, so the year in "June 2026" may be called `june`.
  if (YEAR.test(value) && monthNamed(name)) return { ...plain, label: "Year" };
  for (const [, currency, digits = "", percent] of question.matchAll(FIGURE)) {
    const figure = new Big(digits.replaceAll(",", ""));
    if (figure.eq(value)) {
      const unit = percent ? "%" : currency;
      return unit ? { ...plain, label: `${plain.label} (${unit})` } : plain;
    }
    if (percent && figure.div(100).eq(value)) {
      return { label: `${plain.label} (%)`, usual: figure.toFixed(), kind: "share" };
    }
  }
  return plain;
}

export function parametersOf(recipe: {
  question: string;
  questions: string[][];
  parameters: Record<string, string>;
}): Parameter[] {
  const entries = Object.entries(recipe.parameters).filter(([key]) => key !== "today");
  return entries.map(([key, value]) => {
    const [, step, name = key] = key.match(STEP_AND_NAME) ?? [];
    const question = recipe.questions.find(([own]) => own === step)?.[1] ?? recipe.question;
    return { key, question, ...describe(name, value, question) };
  });
}

/** What the server takes for a field's text. What is no number goes as it is, to be refused there. */
export function storedValue({ kind, label }: Parameter, typed: string) {
  const text = label.endsWith("(%)") ? typed.replace(/\s*%$/, "") : typed;
  return kind === "share" && NUMBER.test(text) ? new Big(text).times("0.01").toFixed() : text;
}

export const shownValue = ({ kind }: Parameter, typed: string) =>
  kind === "month" ? MONTHS[Number(typed) - 1] : typed;
