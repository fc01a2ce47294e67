// The order of a table's rows. Numbers sort by size, even as text such as $1,200.00, 12.5% or 3/4.
import Big from "big.js";
import type { Table } from "../api/types";
import { cellText } from "./cells";

const alphabet = new Intl.Collator("en", { numeric: true });

/** A sign, a currency, a sign again (as in $-5), the digits, and a unit. */
const AMOUNT =
  /^([-−+(]?)\s*([A-Z]{0,2}\p{Sc}|[A-Z]{3} )?\s*([-−]?)([\d.,](?:[\d.,/\s]*\d)?(?:e[-+]?\d+)?)\s*([^\d)]*)\)?$/iu;
const FRACTION = /^(?:(\d+) )?(\d+)\/(0*[1-9]\d*)$/;
/** With a decimal point, and with a decimal comma. One of them must fit the whole column. */
const NOTATIONS = [
  { pattern: /^(?=.*\d)(\d{1,3}([,\s]\d{3})+|\d*)(\.\d+)?(e[-+]?\d+)?$/i, grouping: /[,\s]/g },
  { pattern: /^(\d{1,3}([.\s]\d{3})+|\d+)(,\d+)?$/, grouping: /[.\s]/g },
];
type Notation = (typeof NOTATIONS)[number];

function magnitude(digits: string, { pattern, grouping }: Notation) {
  const [, whole = "0", above, below] = digits.match(FRACTION) ?? [];
  if (above && below) return new Big(above).div(below).plus(whole);
  if (!pattern.test(digits)) return undefined;
  return new Big(digits.replace(grouping, "").replace(",", "."));
}

/** The size of each text, if all of them are amounts of one unit. */
function sizesOf(texts: string[], notation: Notation) {
  const sizes: Big[] = [];
  const units = new Set<string>();
  for (const text of texts) {
    const [, sign = "", currency = "", innerSign = "", digits = "", unit = ""] =
      text.trim().match(AMOUNT) ?? [];
    const size = magnitude(digits, notation);
    if (currency || unit) units.add(currency + unit);
    if (!size || units.size > 1) return undefined;
    sizes.push(/[-−(]/.test(sign + innerSign) ? size.neg() : size);
  }
  return sizes;
}

/** The indices of the rows, sorted by a column. Missing cells come last, either way. */
export function rowOrder({ rows }: Table, column: number, isDescending: boolean) {
  const cells = rows.map((row, index) => ({ index, cell: row[column] }));
  const isMissing = ({ cell }: { cell: unknown }) => cell == null || cell === "";
  const present = cells.filter((one) => !isMissing(one));
  // `cellText` would round a float.
  const texts = present.map(({ cell }) =>
    typeof cell === "number" ? String(cell) : cellText(cell),
  );
  const sizes = NOTATIONS.map((notation) => sizesOf(texts, notation)).find(Boolean);
  const keyed = present.map(({ index }, at) => ({
    index,
    text: texts[at] ?? "",
    size: sizes?.[at],
  }));
  const sign = isDescending ? -1 : 1;
  keyed.sort(
    (a, b) => sign * (a.size && b.size ? a.size.cmp(b.size) : alphabet.compare(a.text, b.text)),
  );
  return [...keyed, ...cells.filter(isMissing)].map(({ index }) => index);
}
