// The harness's end of the channel: JSON, each message behind a 32-bit length.

const fs = require("node:fs");

const DESCRIPTOR = 3;
const WARNINGS = ["endless_loop", "allocation"];
/** Those of the program that is running, for its report. */
const warnings = new Set();

function spell(kind, content) {
  // A lone surrogate is not valid in the host's strings.
  const whole = (_, item) => (typeof item === "string" ? item.toWellFormed() : item);
  return JSON.stringify({ [kind]: content }, whole);
}

function send(kind, content) {
  const frame = Buffer.from(`size${spell(kind, content)}`);
  frame.writeUInt32BE(frame.length - 4);
  for (let sent = 0; sent < frame.length; ) sent += fs.writeSync(DESCRIPTOR, frame, sent);
}

function read(length) {
  const data = Buffer.alloc(length);
  for (let filled = 0; filled < length; ) {
    const more = fs.readSync(DESCRIPTOR, data, filled, length - filled, null);
    // The host has no more use for this sandbox.
    if (more === 0) process.reallyExit(1);
    filled += more;
  }
  return data;
}

function receive() {
  return JSON.parse(read(read(4).readUInt32BE()).toString());
}

/** Stays until the host has measured this process, which it may then kill. */
function finish(report) {
  send("done", { ...report, warnings: [...warnings] });
  fs.readSync(DESCRIPTOR, Buffer.alloc(1));
  process.reallyExit(report.exit_code);
}

/** Tells the host what the check found, and ends here if that blocks the program. */
function note(findings) {
  if (findings.length) send("noted", findings);
  if (findings.some(({ rule }) => !WARNINGS.includes(rule))) finish({ exit_code: 1 });
}

module.exports = { spell, send, receive, finish, note, warnings };
