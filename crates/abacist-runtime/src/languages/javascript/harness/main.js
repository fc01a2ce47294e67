// Runs one JavaScript program inside a sandbox, and reports its value or its error.
//
// This file runs once, at installation, and Node saves the heap as a snapshot. Each sandbox starts
// from that, with the parser and the harness loaded.

const fs = require("node:fs");
const path = require("node:path");
const v8 = require("node:v8");
const vm = require("node:vm");

const loaded = new Map();

/** A snapshot's own `require` finds built-in modules alone. */
function load(name) {
  if (name.startsWith("node:")) return require(name);
  if (!loaded.has(name)) {
    const text =
      name === "acorn"
        ? process.binding("natives")["internal/deps/acorn/acorn/dist/acorn"]
        : fs.readFileSync(path.join(__dirname, name), "utf8");
    const module = { exports: {} };
    const body = vm.compileFunction(text, ["require", "module", "exports"], {
      filename: "harness",
    });
    body(load, module, module.exports);
    loaded.set(name, module.exports);
  }
  return loaded.get(name);
}

const channel = load("./channel.js");
const { rehearse } = load("./rehearsal.js");
const { run } = load("./program.js");

const { Console } = console;

rehearse();
v8.startupSnapshot.setDeserializeMainFunction(() => {
  // On leaving a snapshot, Node wraps it in a function that is no constructor.
  console.Console = Console;
  const ready = { toolchain: `node ${process.versions.node}` };
  for (;;) {
    channel.send("ready", ready);
    const message = channel.receive();
    if (message.run) return run(message.run, process.argv[1]);
    rehearse();
    // These are made on first use, and no snapshot can hold them.
    process.stdout.write("");
    process.getBuiltinModule("node:module").createRequire(process.execPath);
  }
});
