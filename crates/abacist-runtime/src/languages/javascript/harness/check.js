// The strict policy's check. It gives the model quick, precise feedback, and guards nothing.

const { calleeName, walk } = require("./tree.js");

const words = (text) => text.split(/\s+/);
const ruled = (rule, names) => words(names).map((name) => [name, rule]);

const ALLOWED_MODULES = words(
  `assert buffer console crypto events fs path perf_hooks process querystring readline stream
  string_decoder timers url util zlib`,
);
const MODULE_RULES = new Map([
  ...ruled("subprocess", "child_process cluster worker_threads"),
  ...ruled("network", "dgram dns http http2 https net tls"),
  ...ruled("eval", "vm"),
]);
const GLOBAL_RULES = new Map([
  ...ruled("eval", "eval Function"),
  ...ruled("network", "fetch EventSource WebSocket XMLHttpRequest"),
]);
const PROCESS_RULES = new Map([
  ...ruled("eval", "binding dlopen getBuiltinModule"),
  ...ruled("subprocess", "execve"),
]);
// With the place of the path that each writes to.
const WRITERS = new Map([
  ...ruled(0, "appendFile createWriteStream mkdir rm rmdir truncate unlink writeFile"),
  ...ruled(1, "copyFile cp rename symlink"),
]);
const OUTSIDE = /^(?!\/(?:tmp|scratch|dev)\/)\/|(?:^|\/)\.\.(?:\/|$)/;
const ALLOCATORS = /^(?:(?:\w+\d+(?:Clamped)?)?Array(?:Buffer)?|alloc|allocUnsafe|repeat)$/;
const ABSURD_COUNT = 1e9;
const FUNCTION = /Function/;
const BREAKABLE = /^(?:For|While|DoWhile|Switch)/;

/** `isInstalled` tells a blocked module from a missing one, which running reports better. */
function check(tree, allowed, isInstalled) {
  const nodes = walk(tree);
  const declared = new Set(nodes.flatMap(([node]) => declaredBy(node)));
  const usesFiles = nodes.some(([node]) => packageOf(textOf(moduleNode(node, declared))) === "fs");
  const findings = [];
  for (const [node, parent] of nodes) {
    const note = (rule, subject = "") => {
      if (rule) findings.push({ rule, subject: String(subject), line: node.loc.start.line });
    };
    const wanted = moduleNode(node, declared);
    const name = packageOf(textOf(wanted));
    if (wanted && name === undefined) note("eval", "an import of a computed name");
    if (name && ![...ALLOWED_MODULES, ...allowed].includes(name) && isInstalled(name)) {
      note(MODULE_RULES.get(name) ?? "import", name);
    }
    if (isReference(node, parent) && !declared.has(node.name)) {
      note(GLOBAL_RULES.get(node.name), node.name);
    }
    if (node.type === "MemberExpression" && !declared.has(node.object.name)) {
      const rules = { globalThis: GLOBAL_RULES, global: GLOBAL_RULES, process: PROCESS_RULES };
      const member = node.computed ? textOf(node.property) : node.property.name;
      note(rules[node.object.name]?.get?.(member), member);
    }
    const target = usesFiles && textOf(writtenBy(node));
    if (target && OUTSIDE.test(target)) note("write", target);
    if (isEndless(node)) note("endless_loop");
    if (countAllocatedBy(node) >= ABSURD_COUNT) note("allocation", countAllocatedBy(node));
  }
  return findings;
}

function declaredBy(node) {
  const patterns = [node.id, node.local, node.param, ...(node.params ?? [])].filter(Boolean);
  return patterns.flatMap((pattern) => walk(pattern).map(([part]) => part.name ?? ""));
}

/** What names the module that `node` loads. */
function moduleNode(node, declared) {
  const isRequire = node.callee?.name === "require" && !declared.has("require");
  return isRequire ? node.arguments[0] : node.source;
}

function packageOf(specifier) {
  return specifier?.replace(/^node:/, "").match(/^(?:@[^/]+\/)?[^/]*/)[0];
}

function textOf(node) {
  if (node?.type === "TemplateLiteral" && !node.expressions.length) {
    return node.quasis[0].value.cooked;
  }
  return typeof node?.value === "string" ? node.value : undefined;
}

function isReference(node, parent) {
  const isLabel = [parent?.property, parent?.key, parent?.label].includes(node) && !parent.computed;
  const isTypeTest = parent?.operator === "instanceof" || parent?.operator === "typeof";
  return node.type === "Identifier" && !isLabel && !isTypeTest;
}

function writtenBy(call) {
  const name = calleeName(call)?.replace(/Sync$/, "");
  const opensToWrite = name === "open" && /[aw+]/.test(textOf(call.arguments[1]) ?? "");
  return call.arguments?.[opensToWrite ? 0 : WRITERS.get(name)];
}

function isEndless(loop) {
  if (!/^(?:For|While|DoWhile)Statement/.test(loop.type) || (loop.test && !loop.test.value)) {
    return false;
  }
  const inside = (enters) => walk(loop, enters).map(([node]) => node);
  const leaves = (node) =>
    /^(?:Return|Throw|Yield)/.test(node.type) || node.label || calleeName(node) === "exit";
  const breaks = (node) => node.type === "BreakStatement";
  return (
    !inside((node) => !FUNCTION.test(node.type)).some(leaves) &&
    !inside((node) => !FUNCTION.test(node.type) && !BREAKABLE.test(node.type)).some(breaks)
  );
}

function countAllocatedBy(call) {
  const [size] = call.arguments ?? [];
  if (calleeName(call) === "from") {
    return constant(size?.properties?.find(({ key }) => key?.name === "length")?.value);
  }
  return ALLOCATORS.test(calleeName(call) ?? "") ? constant(size) : Number.NaN;
}

function constant(node) {
  if (node?.type !== "BinaryExpression") {
    return typeof node?.value === "number" ? node.value : Number.NaN;
  }
  const [left, right] = [constant(node.left), constant(node.right)];
  const results = {
    "*": left * right,
    "**": left ** right,
    "+": left + right,
    "<<": left << right,
  };
  return results[node.operator] ?? Number.NaN;
}

module.exports = { check };
