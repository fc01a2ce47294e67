// A program's syntax tree, and the rewriting through which it reports to the harness.

const acorn = require("acorn");

const HOOK = "__abacist__";
const OPTIONS = { ecmaVersion: "latest", locations: true, allowAwaitOutsideFunction: true };
// Called for their effect: they return a count or a handle that is no answer.
const EFFECTS = new Set(
  `add delete emit end on once push set setEncoding setImmediate setInterval setTimeout unshift
  write writeSync`.split(/\s+/),
);

/** As a script if it is one, and else as a module. */
function parse(source) {
  try {
    return acorn.parse(source, { ...OPTIONS, allowReturnOutsideFunction: true });
  } catch (asScript) {
    try {
      return acorn.parse(source, { ...OPTIONS, sourceType: "module" });
    } catch (asModule) {
      throw asModule.pos > asScript.pos ? asModule : asScript;
    }
  }
}

function children(node) {
  return Object.values(node)
    .flat()
    .filter((child) => typeof child?.type === "string");
}

/** Each node with its parent, but for what is inside those that `enters` refuses. */
function walk(root, enters = () => true) {
  const found = [[root, null]];
  for (const [node] of found) {
    if (node !== root && !enters(node)) continue;
    for (const child of children(node)) found.push([child, node]);
  }
  return found;
}

/** The last name in `f(…)` or `a.f(…)`. */
function calleeName(call) {
  return call.callee?.name ?? call.callee?.property?.name;
}

function isValue({ type, expression }) {
  if (type !== "ExpressionStatement") return false;
  // `rows.length === 0 && console.log("none")` is an `if`.
  const guarded = expression.type === "LogicalExpression" && expression.right.callee;
  if (guarded && (guarded.object?.name === "console" || guarded.name === "main")) return false;
  const isChange = ["AssignmentExpression", "UpdateExpression"].includes(expression.type);
  const isOwnFunction = expression.callee?.name && !expression.callee.name.startsWith("set");
  return !isChange && (isOwnFunction || !EFFECTS.has(calleeName(expression)));
}

function assignedBy(statement) {
  if (statement.type.includes("Function")) return [];
  const nodes = walk(statement, (node) => !node.type.includes("Function"));
  const target = ([node]) =>
    ({
      VariableDeclarator: node.id,
      AssignmentExpression: node.left,
      UpdateExpression: node.argument,
    })[node.type];
  const names = nodes.map(target).map((node) => (node?.object ?? node)?.name);
  return [...new Set(names.filter(Boolean))];
}

/** No line moves, so errors keep their numbers. */
function withReporting(source, tree, watchesHandlers, explains) {
  const statements = tree.body.filter((node) => node.type !== "EmptyStatement");
  const first = statements.find((node) => node.directive !== "use strict");
  const last = statements.at(-1);
  const additions = first ? [[first.start, `;${HOOK}.watch(() => answer);`]] : [];
  if (first && isValue(last)) {
    // `main()` may end with `return 0`, which is an exit status.
    const keep = calleeName(last.expression) === "main" ? "keepUnlessStatus" : "keepLast";
    additions.push([last.expression.start, `${HOOK}.${keep}((`], [last.expression.end, "))"]);
  }
  for (const [node] of watchesHandlers ? walk(tree) : []) {
    if (node.type === "CatchClause" && node.param?.name) {
      additions.push([node.body.start + 1, `${HOOK}.keepCaught(${node.param.name});`]);
    }
  }
  for (const statement of explains ? statements : []) {
    const step = (name) =>
      `;${HOOK}.keepStep(${statement.loc.start.line}, "${name}", () => ${name});`;
    additions.push([statement.end, assignedBy(statement).map(step).join("")]);
  }
  // A step ends where the next statement may start, and goes first.
  const isAStep = (text) => Number(text.includes(".keepStep("));
  const place = ([at, text]) => at + (text === "))" ? 0 : 0.5 - isAStep(text) / 4);
  additions.sort((one, other) => place(one) - place(other));
  const piece = ([at, text], index) => source.slice(additions[index - 1]?.[0], at) + text;
  return additions.map(piece).join("") + source.slice(additions.at(-1)?.[0]);
}

module.exports = { HOOK, parse, walk, calleeName, withReporting };
