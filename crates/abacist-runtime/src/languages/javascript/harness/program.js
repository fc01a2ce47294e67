// Checks a program, runs it as Node would, and takes its value once nothing is left to do.

const fs = require("node:fs");
const path = require("node:path");
const util = require("node:util");
const v8 = require("node:v8");
const vm = require("node:vm");
const { furnishBrowser } = require("./browser.js");
const channel = require("./channel.js");
const { check } = require("./check.js");
const { NotAValue, encode } = require("./encode.js");
const { installChecks, withChecks } = require("./integers.js");
const { furnishData } = require("./tables.js");
const { HOOK, parse, withReporting } = require("./tree.js");

const MOST_CAUGHT = 20;
const MOST_DISPLAYED = 20;
const LONGEST_DISPLAYED = 1 << 19;
const ABRIDGED = /\.\.\. \d+ more (?:item|character)|\[(?:Object|Array)\]/;
const UNABRIDGED = { depth: null, maxArrayLength: null, maxStringLength: null };
const SHOWN_ITEMS = 20;
const LONGEST_STEP = 1 << 16;
const FRAME = /^\s+at (?:async )?(?:(.+?) \()?.*\/\.?program\.m?js:(\d+):\d+\)?$/gm;

function describe(error) {
  if (!(error instanceof Error)) return raised("runtime", "Error", String(error));
  const frames = [...String(error.stack).matchAll(FRAME)].reverse();
  const isOwn = (name) => name && !/<anonymous>|\._on/.test(name);
  const missing = /^Cannot find (?:module|package) '(.*?)'/.exec(error.message);
  const message = missing ? `the module \`${missing[1]}\` is not installed` : String(error.message);
  const lines = frames.map(([, name, line]) => [Number(line), isOwn(name) ? name : ""]);
  return raised(error.limitKind ?? "runtime", String(error.name), message, lines);
}

function raised(kind, name, message, frames = []) {
  return { kind, name, message, frames };
}

/** What the rewritten program tells the harness, through `HOOK`. */
class Reporter {
  caught = [];
  displayed = [];
  isAnswering = false;
  logged;
  readAnswer = () => undefined;
  last;

  watch(readAnswer) {
    this.readAnswer = readAnswer;
  }

  keepLast(value) {
    this.last = value;
  }

  keepUnlessStatus(value) {
    this.keepLast(value === 0 ? undefined : value);
  }

  keepStep(line, name, read) {
    try {
      const value = read();
      // To read an iterator would use it up.
      if (typeof value?.next === "function" || value instanceof Promise) return;
      const isLong = Array.isArray(value) && value.length > SHOWN_ITEMS;
      const step = [line, name, encode(isLong ? [...value.slice(0, SHOWN_ITEMS), "…"] : value)];
      if (channel.spell("step", step).length < LONGEST_STEP) channel.send("step", step);
    } catch {
      // It is no value, or its block has ended.
    }
  }

  keepCaught(error) {
    if (this.caught.length < MOST_CAUGHT) this.caught.push(describe(error));
  }

  /** Node prints `1n` and `{ a: 1 }`, which only this side can read as values. */
  watchConsole() {
    const log = console.log;
    console.log = (...items) => {
      const isFirst = process.stdout.bytesWritten === 0;
      log(...items);
      if (items.some((item) => typeof item === "object")) this.keepIfAbridged(items);
      if (isFirst && items.length === 1 && /^(?:bigint|object)$/.test(typeof items[0])) {
        this.logged = { datum: tryToEncode(items[0]), bytes: process.stdout.bytesWritten };
      }
    };
  }

  /** Node leaves items out of a long array. The host puts them back if this text is the value. */
  keepIfAbridged(items) {
    if (this.displayed.length === MOST_DISPLAYED) return;
    const text = util.format(...items);
    if (!ABRIDGED.test(text)) return;
    // To spell out a very long array would take more time than the program has.
    const isHuge = items.some((item) => (item?.length ?? item?.size) > LONGEST_DISPLAYED / 8);
    const full = isHuge ? null : util.formatWithOptions(UNABRIDGED, ...items);
    const inFull = full?.length <= LONGEST_DISPLAYED ? full : null;
    // The host refuses an answer that holds one which is too long to send.
    if (inFull !== null || this.isAnswering) this.displayed.push({ text, in_full: inFull });
    else channel.warnings.add("an array is printed with items left out, since it is very long");
  }

  answer() {
    try {
      const answer = this.readAnswer();
      return typeof answer === "function" ? undefined : answer;
    } catch {
      // The program ended before it declared it.
      return undefined;
    }
  }

  /** A promise stands for what it gives. */
  async settle() {
    const answer = await this.answer();
    this.readAnswer = () => answer;
    this.last = await this.last;
  }

  value() {
    const answer = this.answer();
    if (answer instanceof Error) throw answer;
    if (answer !== undefined && answer !== null) return encode(answer);
    // `rows.map((row) => console.log(row))` is a loop.
    const isALoop = Array.isArray(this.last) && this.last.length && !this.last.some(isDefined);
    const last = isDefined(this.last) && !isALoop ? tryToEncode(this.last) : undefined;
    const isAllPrinted = this.logged && this.logged.bytes === process.stdout.bytesWritten;
    return last ?? (isAllPrinted ? this.logged.datum : undefined);
  }
}

/** A script has no value, so nothing of it is awaited or encoded. */
class ScriptReporter extends Reporter {
  watchConsole() {}

  async settle() {}

  value() {
    return undefined;
  }
}

function isDefined(value) {
  return value !== undefined && value !== null;
}

function tryToEncode(value) {
  try {
    return encode(value);
  } catch {
    return undefined;
  }
}

function fail(error) {
  channel.finish({ exit_code: 1, error });
}

function conclude(reporter, hasFinished) {
  const status = Number(process.exitCode ?? 0) & 0xff;
  if (status) {
    const error = raised("runtime", "Exit", `the program exited with status ${status}`);
    channel.finish({ exit_code: status, error });
  }
  if (!hasFinished) fail(raised("runtime", "Error", "the program awaits what never comes"));
  try {
    const { caught, displayed } = reporter;
    channel.finish({ exit_code: 0, value: reporter.value(), caught, displayed });
  } catch (error) {
    if (!(error instanceof NotAValue)) fail(describe(error));
    const needed = "a number, text, date, array or object is needed";
    fail(raised("runtime", "InvalidValue", `\`answer\` gives ${error.message}: ${needed}`));
  }
}

/** A script and a module both get `require`, since models mix it with `import`. */
function furnish(file, request) {
  // Loaded here, since a snapshot must not hold the state of the module loader.
  const { Module, createRequire } = process.getBuiltinModule("node:module");
  const module = Object.assign(new Module("."), { filename: file });
  const require = Object.assign(createRequire(file), { main: module });
  const names = { require, module, exports: module.exports, answer: undefined };
  Object.assign(globalThis, names, { __filename: file, __dirname: path.dirname(file) });
  process.argv = [process.execPath, file, ...request.args];
  // A child would otherwise start as this harness.
  process.execArgv = [];
  Error.stackTraceLimit = 50;
  // V8 takes 31 bits, and 0 for none.
  if (request.seed !== null)
    v8.setFlagsFromString(`--random-seed=${(request.seed % 0x7fffffff) + 1}`);
}

function isInstalled(name) {
  try {
    return Boolean(globalThis.require.resolve(name));
  } catch (error) {
    return error.code !== "MODULE_NOT_FOUND";
  }
}

async function evaluate(source, file) {
  const options = {
    filename: file,
    importModuleDynamically: vm.constants.USE_MAIN_CONTEXT_DEFAULT_LOADER,
  };
  if (!file.endsWith(".mjs")) {
    return vm
      .runInThisContext(`(async function () {${source}\n})`, options)
      .call(globalThis.module?.exports);
  }
  fs.writeFileSync(file, source);
  return vm.runInThisContext("(file) => import(file)", { ...options, filename: `${file}.loader` })(
    file,
  );
}

/** An answer, or a figure from a user's tables, must not come from an integer that was rounded. */
function checksIntegers({ answering, tables, functions, values, style }) {
  const hasTables =
    tables || functions.includes("query") || values?.some(([, type]) => type === "table");
  return !style && (answering || hasTables);
}

/** `packages` is the folder of those that the user has added, if there are any. */
function run(request, packages) {
  const source = request.source.replace(/^\uFEFF/, "").replace(/^#!/, "//");
  let tree;
  try {
    tree = parse(source);
  } catch (error) {
    const message = error.message.replace(/ \(\d+:\d+\)$/, "");
    fail(raised("syntax", "SyntaxError", message, error.loc ? [[error.loc.line, ""]] : []));
  }
  const scratch = path.dirname(process.cwd());
  // A script looks for its other files beside its own. A hidden file does not come back.
  const stem = request.style ? path.join(process.cwd(), ".program") : path.join(scratch, "program");
  const file = `${stem}.${tree.sourceType === "module" ? "mjs" : "js"}`;
  if (packages) fs.symlinkSync(packages, path.join(scratch, "node_modules"));
  furnish(file, request);
  furnishData(request, scratch);
  if (request.policy === "strict") {
    const findings = check(tree, request.allow_imports, isInstalled);
    channel.note(findings.filter(({ rule }) => !request.lifted?.includes(rule)));
  }
  const closeBrowser = process.env.ABACIST_CHROMIUM && furnishBrowser(process.env.ABACIST_CHROMIUM);
  const reporter = request.style === "script" ? new ScriptReporter() : new Reporter();
  reporter.isAnswering = request.answering;
  reporter.watchConsole();
  Object.defineProperty(globalThis, HOOK, { value: reporter });
  let isAwaiting = true;
  let isIdle = false;
  process.on("uncaughtException", (error) => {
    if (process.listenerCount("uncaughtException") === 1) fail(describe(error));
  });
  process.once("beforeExit", async () => {
    isIdle = true;
    if (isAwaiting) return;
    isAwaiting = true;
    await reporter.settle();
    isAwaiting = false;
  });
  // After the program's own handlers of `exit`.
  const emit = process.emit;
  process.emit = function (event, ...details) {
    const wasHeard = emit.call(this, event, ...details);
    return event === "exit" ? conclude(reporter, !(isIdle && isAwaiting)) : wasHeard;
  };
  let rewritten = withReporting(source, tree, request.answering, request.explains);
  // A function that is sent to a page runs there, where our checks are not.
  if (checksIntegers(request) && !closeBrowser) {
    installChecks();
    rewritten = withChecks(rewritten);
  }
  evaluate(rewritten, file).then(
    () => {
      isAwaiting = false;
      // An open browser would keep Node from ever being idle.
      if (closeBrowser) reporter.settle().then(closeBrowser);
    },
    (error) => fail(describe(error)),
  );
}

module.exports = { run };
