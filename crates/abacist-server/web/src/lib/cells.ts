// A table's cells as text, and in order. Big integers and decimals come as strings.
import Big from "big.js";
import type { Table, TypedValue } from "../api/types";

const FIGURES = /^-?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i;
const alphabet = new Intl.Collator("en", { numeric: true });

const isPlain = (cell: unknown) => cell === null || typeof cell !== "object";
const isRecord = (item: unknown): item is Record<string, unknown> =>
  !isPlain(item) && !Array.isArray(item) && Object.values(item as object).every(isPlain);

/** A table, or a list of flat objects with the same keys, which is how a model often gives one. */
export function tableOf({ type, value }: TypedValue): Table | undefined {
  if (type === "table") return value as Table;
  if (!Array.isArray(value) || !value.every(isRecord)) return undefined;
  const names = Object.keys(value[0] ?? {});
  const isAlike = (item: object) =>
    Object.keys(item).length === names.length && names.every((name) => Object.hasOwn(item, name));
  if (names.length === 0 || !value.every(isAlike)) return undefined;
  return {
    columns: names.map((name) => ({ name, type: "json" })),
    rows: value.map((item) => names.map((name) => item[name])),
  };
}

/** By its cells, since a column that mixes whole numbers and decimals has the type `json`. */
export const isNumeric = ({ columns, rows }: Table, column: number) =>
  columns[column]?.type !== "text" &&
  rows.every((row) => row[column] == null || FIGURES.test(cellText(row[column])));

export function cellText(cell: unknown): string {
  if (cell == null) return "";
  // As abacist prints a float.
  if (typeof cell === "number" && !Number.isInteger(cell)) return String(+cell.toPrecision(15));
  return typeof cell === "object" ? JSON.stringify(cell) : String(cell);
}

/** A number's point and the digits after it. */
export const fractionOf = (cell: unknown) => cellText(cell).match(/\.\d+$/)?.[0] ?? "";

/** Missing cells come last, either way. */
export function sorted(table: Table, column: number, isDescending: boolean) {
  const { rows } = table;
  const asNumbers = isNumeric(table, column);
  const keyed = rows
    .filter((row) => row[column] != null)
    .map((row) => {
      const number = asNumbers ? new Big(String(row[column])) : undefined;
      return { row, number, text: cellText(row[column]) };
    });
  const sign = isDescending ? -1 : 1;
  keyed.sort(
    (a, b) =>
      sign * (a.number && b.number ? a.number.cmp(b.number) : alphabet.compare(a.text, b.text)),
  );
  return [...keyed.map(({ row }) => row), ...rows.filter((row) => row[column] == null)];
}
