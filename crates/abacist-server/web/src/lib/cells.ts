// A table's cells as text, and in order. Big integers and decimals come as strings.
import Big from "big.js";
import type { Table } from "../api/types";

const FIGURES = /^-?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i;
const alphabet = new Intl.Collator("en", { numeric: true });

export const isNumeric = (type?: string) => ["integer", "number", "decimal"].includes(type ?? "");

export function cellText(cell: unknown): string {
  if (cell == null) return "";
  // As abacist prints a float.
  if (typeof cell === "number" && !Number.isInteger(cell)) return String(+cell.toPrecision(15));
  return typeof cell === "object" ? JSON.stringify(cell) : String(cell);
}

/** Missing cells come last, either way. */
export function sorted({ columns, rows }: Table, column: number, isDescending: boolean) {
  const asNumbers = isNumeric(columns[column]?.type);
  const keyed = rows
    .filter((row) => row[column] != null)
    .map((row) => {
      const exact = String(row[column]);
      const number = asNumbers && FIGURES.test(exact) ? new Big(exact) : undefined;
      return { row, number, text: cellText(row[column]) };
    });
  const sign = isDescending ? -1 : 1;
  keyed.sort(
    (a, b) =>
      sign * (a.number && b.number ? a.number.cmp(b.number) : alphabet.compare(a.text, b.text)),
  );
  return [...keyed.map(({ row }) => row), ...rows.filter((row) => row[column] == null)];
}
