// Describes a JavaScript value as the tree that the host reads (`Datum` in abacist-types).

const { isInteger } = require("./integers.js");

const DEEPEST = 32;
// More items than this cannot fit the channel, and an endless iterator must not be waited for.
const MOST_ITEMS = 1_000_000;
const DECIMAL_CLASSES = ["Big", "BigNumber", "Decimal"];

class NotAValue extends Error {}

function encode(value, depth = 0) {
  if (depth > DEEPEST) throw new NotAValue(`a structure more than ${DEEPEST} levels deep`);
  if (value === null || value === undefined) return "null";
  switch (typeof value) {
    case "boolean":
      return { boolean: value };
    case "bigint":
      return { integer: String(value) };
    case "number":
      return isInteger(value) ? { integer: String(BigInt(value)) } : { number: String(value) };
    case "string":
      return { text: value };
    case "object":
      return fromObject(value, (item) => encode(item, depth + 1));
    default:
      throw new NotAValue(`a ${typeof value}`);
  }
}

function fromObject(value, inner) {
  const map = (entries) => ({ map: entries.map(([key, item]) => [String(key), inner(item)]) });
  const kind = value.constructor?.name;
  if (value instanceof Date) return { date: dateText(value) };
  if (value instanceof Map) return map([...value]);
  if (DECIMAL_CLASSES.includes(kind) && value.toFixed) return { decimal: value.toFixed() };
  if (value[Symbol.iterator]) return { list: itemsOf(value).map(inner) };
  if (typeof value.toJSON === "function") return inner(value.toJSON());
  const isPlain = Object.prototype.toString.call(value) === "[object Object]";
  if (!isPlain || typeof value.on === "function") throw new NotAValue(`an object of type ${kind}`);
  return map(Object.entries(value));
}

function itemsOf(collection) {
  const items = [];
  for (const item of collection) {
    if (items.push(item) > MOST_ITEMS) {
      throw new NotAValue(`a collection of more than ${MOST_ITEMS} items`);
    }
  }
  return items;
}

/** Midnight, by either clock, is how JavaScript holds a day. Other times are local, as in Python. */
function dateText(date) {
  if (Number.isNaN(date.getTime())) throw new NotAValue("an invalid date");
  const local = new Date(date.getTime() - date.getTimezoneOffset() * 60_000);
  const [there, here] = [date, local].map((time) => time.toISOString().replace(/(\.000)?Z$/, ""));
  return (there.endsWith("T00:00:00") ? there : here).replace(/T00:00:00$/, "");
}

module.exports = { NotAValue, encode };
