// The caller's variables, and the arguments and results of its functions, as tagged JSON.

const DEEPEST = 32;
const text = (content) => content;
const list = (items) => items.map(fromJson);
const DECODERS = {
  $integer: BigInt,
  $number: (spelled) => Number(spelled.replace(/inf$/, "Infinity")),
  $decimal: Number,
  // As in a table, dates are ISO strings, and durations are seconds.
  $date: text,
  $time: text,
  $datetime: text,
  $timedelta: ([days, seconds, micros]) => days * 86_400 + seconds + micros / 1e6,
  $bytes: (base64) => Buffer.from(base64, "base64"),
  $tuple: list,
  $set: (items) => new Set(list(items)),
  $dict: (pairs) => new Map(list(pairs)),
  $array: ({ values }) => fromJson(values),
  $series: ({ columns }) => list(columns[0].values),
  $table: records,
};

function fromJson(data) {
  if (Array.isArray(data)) return list(data);
  if (data === null || typeof data !== "object") return data;
  const entries = Object.entries(data);
  if (entries.length === 1 && Object.hasOwn(DECODERS, entries[0][0])) {
    return DECODERS[entries[0][0]](entries[0][1]);
  }
  return Object.fromEntries(entries.map(([key, item]) => [key, fromJson(item)]));
}

function records({ columns, index = [] }) {
  const all = [...index, ...columns];
  const field = (row) => (column) => [
    fromJson(column.name) ?? "index",
    fromJson(column.values[row]),
  ];
  return (all[0]?.values ?? []).map((_, row) => Object.fromEntries(all.map(field(row))));
}

function toJson(value, depth = 0) {
  if (value === null || value === undefined) return null;
  if (typeof value === "bigint") return { $integer: String(value) };
  if (typeof value === "number") return Number.isFinite(value) ? value : { $number: String(value) };
  if (typeof value === "string") return value.toWellFormed();
  if (typeof value === "boolean") return value;
  if (typeof value !== "object") throw new TypeError(`a ${typeof value} cannot be sent`);
  if (depth >= DEEPEST)
    throw new TypeError(`a structure over ${DEEPEST} levels deep cannot be sent`);
  const inner = (item) => toJson(item, depth + 1);
  if (value instanceof Date) return { $datetime: value.toISOString().replace("Z", "+00:00") };
  if (value instanceof Uint8Array) return { $bytes: Buffer.from(value).toString("base64") };
  if (value instanceof Set) return { $set: [...value].map(inner) };
  if (value instanceof Map) return { $dict: [...value].map(inner) };
  if (Array.isArray(value) || ArrayBuffer.isView(value)) return Array.from(value, inner);
  const entries = Object.entries(value).map(([key, item]) => [key, inner(item)]);
  const looksTagged = entries.some(([key]) => key.startsWith("$"));
  return looksTagged ? { $dict: entries } : Object.fromEntries(entries);
}

module.exports = { fromJson, toJson };
