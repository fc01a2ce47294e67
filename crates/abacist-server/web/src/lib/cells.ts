// Values as tables, and their cells as text. Big integers and decimals come as strings.
import type { Table, TypedValue } from "../api/types";

const FIGURES = /^-?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i;

const isPlain = (cell: unknown) => cell === null || typeof cell !== "object";
export const isObject = (item: unknown): item is Record<string, unknown> =>
  !isPlain(item) && !Array.isArray(item);
const isRecord = (item: unknown): item is Record<string, unknown> =>
  isObject(item) && Object.values(item).every(isPlain);

const columnsNamed = (names: string[]) => names.map((name) => ({ name, type: "json" }));

/** An object's keys in the program's order. JavaScript would put those like "2027" first. */
function keysOf(object: object, json: string) {
  const keys: string[] = [];
  let depth = 0;
  for (const [token, text, colon] of json.matchAll(/("(?:[^"\\]|\\.)*")(:)?|[{}]/g)) {
    if (token === "{") depth++;
    else if (token === "}") depth--;
    else if (text && colon && depth === 1) keys.push(JSON.parse(text));
  }
  return keys.length === Object.keys(object).length ? keys : Object.keys(object);
}

function tableOfObject(object: Record<string, unknown>, json: string): Table | undefined {
  const keys = keysOf(object, json);
  if (keys.length === 0) return undefined;
  const fields = keys.map((key) => object[key]);
  if (fields.some(Array.isArray)) {
    return { columns: columnsNamed(keys), rows: transposed(fields) ?? [fields] };
  }
  return {
    columns: [{ name: "Key", type: "text" }, ...columnsNamed(["Value"])],
    rows: keys.map((key) => [key, object[key]]),
  };
}

/** The rows of `columns`, if each is a list and all have one length that is not 0. */
function transposed(columns: unknown[]): unknown[][] | undefined {
  if (!columns.every(Array.isArray)) return undefined;
  const [first = []] = columns;
  if (first.length === 0 || columns.some(({ length }) => length !== first.length)) return undefined;
  return first.map((_, index) => columns.map((cells) => cells[index]));
}

function tableOfLists(lists: unknown[][]): Table | undefined {
  const width = lists.reduce((widest, { length }) => Math.max(widest, length), 0);
  if (width === 0) return undefined;
  const names = Array.from({ length: width }, (_, index) => `Column ${index + 1}`);
  return {
    columns: columnsNamed(names),
    rows: lists.map((list) => names.map((_, index) => list[index])),
  };
}

function tableOfRecords(records: Record<string, unknown>[]): Table | undefined {
  const names = Object.keys(records[0] ?? {});
  const isAlike = (item: object) =>
    Object.keys(item).length === names.length && names.every((name) => Object.hasOwn(item, name));
  if (names.length === 0 || !records.every(isAlike)) return undefined;
  return {
    columns: columnsNamed(names),
    rows: records.map((item) => names.map((name) => item[name])),
  };
}

/**
 * A table, or a value that reads best as one: an object, a list of lists, or a list of flat objects
 * with the same keys. The rows are those of the server's downloads, which are ordered by index.
 */
export function tableOf({ type, value, text }: TypedValue): Table | undefined {
  if (type === "table") return value as Table;
  if (type === "json" && isObject(value)) return tableOfObject(value, text);
  if (!Array.isArray(value)) return undefined;
  if (value.every(Array.isArray)) return tableOfLists(value);
  return value.every(isRecord) ? tableOfRecords(value) : undefined;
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
