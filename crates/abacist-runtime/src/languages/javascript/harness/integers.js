// Keeps a program from rounding an integer in silence, as JavaScript does past 2^53.
//
// Its operators are rewritten as calls of `Checked`'s methods, which give the exact result or throw.

const acorn = require("acorn");
const { parse, walk } = require("./tree.js");

const CHECKED = "__checked__";
const METHODS = { "+": "add", "-": "subtract", "*": "multiply", "**": "power", "<<": "shift" };
const EXACT = {
  "+": (left, right) => left + right,
  "-": (left, right) => left - right,
  "*": (left, right) => left * right,
  "**": (left, right) => left ** right,
};
const MOST_REMEMBERED = 100_000;

/** Numbers past 2^53 that integers gave exactly, as `2 ** 64` is. Any other that large is a float. */
const wideIntegers = new Set();

/** The large numbers that the program spells as floats, as in `1.496e11`. */
const floatLiterals = new Set();

function isInteger(value) {
  return Number.isSafeInteger(value) || wideIntegers.has(value);
}

function checked(operator, left, right, result) {
  if (typeof result !== "number" || Math.abs(result) <= Number.MAX_SAFE_INTEGER) return result;
  if (!isInteger(left) || !isInteger(right) || (operator === "**" && right < 0)) return result;
  if (floatLiterals.has(left) || floatLiterals.has(right)) return result;
  const isExact =
    Number.isFinite(result) && EXACT[operator](BigInt(left), BigInt(right)) === BigInt(result);
  if (isExact && wideIntegers.size < MOST_REMEMBERED) {
    wideIntegers.add(result);
    return result;
  }
  // `5.97 * 10 ** 24` is a float's scientific notation.
  if (operator === "**" && left === 10) return result;
  throw new RangeError(
    `${left} ${operator} ${right} is past 2^53, and would be rounded: use BigInt`,
  );
}

/** A table has a BigInt only where a number would be rounded, so one column can hold both. */
function mixesIntegers(left, right) {
  return typeof left === "bigint" ? isInteger(right) : typeof right === "bigint" && isInteger(left);
}

class Checked {
  /** For each `object[key] += …` under way: its object, and then its key. */
  #targets = [];

  add(left, right) {
    if (mixesIntegers(left, right)) return BigInt(left) + BigInt(right);
    return checked("+", left, right, left + right);
  }

  subtract(left, right) {
    if (mixesIntegers(left, right)) return BigInt(left) - BigInt(right);
    return checked("-", left, right, left - right);
  }

  multiply(left, right) {
    if (mixesIntegers(left, right)) return BigInt(left) * BigInt(right);
    return checked("*", left, right, left * right);
  }

  power(left, right) {
    if (mixesIntegers(left, right)) return BigInt(left) ** BigInt(right);
    return checked("**", left, right, left ** right);
  }

  shift(left, right) {
    if (typeof right === "number" && right >= 32) {
      throw new RangeError(`a shift by ${right} wraps at 32 bits: use BigInt`);
    }
    return left << right;
  }

  hold(part) {
    this.#targets.push(part);
    return part;
  }

  /** The value of the target that was held. `name` is its key, unless that was held too. */
  held(name) {
    const key = name ?? this.#targets.pop();
    return this.#targets.pop()[key];
  }
}

/** The edits to a node, each as where it starts, where it ends, and its new text. */
function editsOf(node, source) {
  const isUpdate = node.type === "AssignmentExpression";
  const method = METHODS[isUpdate ? node.operator.slice(0, -1) : node.operator];
  if (!method || !(isUpdate || node.type === "BinaryExpression")) return [];
  const { left, right } = node;
  // Between the operands there are only brackets, comments and the operator.
  const between = [
    ...acorn.tokenizer(source.slice(left.end, right.start), { ecmaVersion: "latest" }),
  ];
  const token = between.find(({ value }) => value === node.operator);
  const operator = (text) => [left.end + token.start, left.end + token.end, text];
  const call = ` ${CHECKED}.${method}(`;
  const close = [node.end, node.end, ")"];
  if (!isUpdate) return [[node.start, node.start, call], operator(","), close];
  const target = source.slice(left.start, left.end);
  if (/^[\p{ID_Continue}$.#]+$/u.test(target)) return [operator(`=${call}${target},`), close];
  if (left.type !== "MemberExpression" || left.object.type === "Super") return [];
  if (left.property.type === "PrivateIdentifier") return [];
  const hold = ({ start, end }) => [
    [start, start, ` ${CHECKED}.hold((`],
    [end, end, "))"],
  ];
  const name = left.computed ? "" : JSON.stringify(left.property.name);
  return [
    ...hold(left.object),
    ...(left.computed ? hold(left.property) : []),
    operator(`=${call}${CHECKED}.held(${name}),`),
    close,
  ];
}

/** The program with its arithmetic checked. No line moves. */
function withChecks(source) {
  const nodes = walk(parse(source)).map(([node]) => node);
  for (const { raw, value } of nodes) {
    if (typeof value === "number" && value >= 1e6 && /^[\d._]+e/i.test(raw))
      floatLiterals.add(value);
  }
  // Outer nodes come first, and the sort keeps that order: so what opens last is innermost.
  const edits = nodes.flatMap((node) => editsOf(node, source));
  const closes = ([, , text]) => Number(text.startsWith(")"));
  const replaces = ([start, end]) => Number(end > start);
  edits.sort(
    (one, other) =>
      one[0] - other[0] || closes(other) - closes(one) || replaces(one) - replaces(other),
  );
  let [rewritten, done] = ["", 0];
  for (const [start, end, text] of edits) {
    rewritten += source.slice(done, start) + text;
    done = end;
  }
  return rewritten + source.slice(done);
}

function installChecks() {
  const checks = new Checked();
  Object.defineProperty(globalThis, CHECKED, { value: checks });
  const pow = Math.pow;
  Math.pow = (base, exponent) => checked("**", base, exponent, pow(base, exponent));
}

module.exports = { installChecks, isInteger, withChecks };
