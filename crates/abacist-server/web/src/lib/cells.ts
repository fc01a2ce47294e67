// A table's cells as text, and in order. Big integers and decimals come as strings.
import Big from "big.js";
import type { Table } from "../api/types";

const FIGURES = /^-?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i;
const alphabet = new Intl.Collator("en", { numeric: true });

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
