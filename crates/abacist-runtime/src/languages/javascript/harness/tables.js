// What the host gives a program: tables as arrays of objects, earlier results, and functions.

const fs = require("node:fs");
const channel = require("./channel.js");
const { encode } = require("./encode.js");
const { parseExactly, query, records } = require("./queries.js");
const { fromJson, toJson } = require("./tagged.js");

/** `cell` is null if it is empty and has no quotes. Only raw text and bytes can be empty and no null. */
function typed(cell, type) {
  if (type === "raw_text" || type === "bytes") return cell;
  if (!cell) return null;
  if (type === "integer" || type === "wide_integer") {
    return Number.isSafeInteger(Number(cell)) ? Number(cell) : BigInt(cell);
  }
  if (type === "decimal" || type === "number") return Number(cell);
  if (type === "duration") return secondsOf(cell);
  return type === "boolean" ? cell === "true" : cell;
}

/** From a text such as `-27:30:00.5`. */
function secondsOf(duration) {
  const [hours, minutes, seconds] = duration.split(":").map((part) => Math.abs(Number(part)));
  return (duration.startsWith("-") ? -1 : 1) * (hours * 3600 + minutes * 60 + seconds);
}

function record(names, types, cells) {
  return Object.fromEntries(names.map((name, index) => [name, typed(cells[index], types[index])]));
}

/** The host wrote the file, so it has none of CSV's oddities. */
function load(file, types) {
  const rows = [];
  let [names, cells] = [undefined, []];
  const text = fs.readFileSync(file, "utf8");
  for (const [, quoted, plain, end] of text.matchAll(
    /(?:"([^"]*(?:""[^"]*)*)"|([^,\n]*))([,\n])/g,
  )) {
    cells.push(quoted?.replaceAll('""', '"') ?? (plain || null));
    if (end === ",") continue;
    if (names) rows.push(record(names, types, cells));
    [names, cells] = [names ?? cells, []];
  }
  return rows;
}

function tool(name) {
  return (...given) => {
    channel.send("call", { name, arguments: given.map((argument) => encode(argument)) });
    const { raised, returned } = channel.receive();
    if (raised !== undefined) throw Object.assign(new Error(raised), { name: "ToolError" });
    return returned;
  };
}

/** A function of the caller's. Its error is `NAME: MESSAGE`, or `NAME(BASE): MESSAGE`. */
function callback(name) {
  return (...args) => {
    const text = JSON.stringify({ args: toJson(args), kwargs: {} });
    channel.send("call", { name, arguments: [{ text }] });
    const { raised, returned } = channel.receive();
    if (raised === undefined) return fromJson(returned);
    const [, kind = "ToolError", message] = /^(?:(\w+)(?:\(\w+\))?: )?(.*)/s.exec(raised);
    throw Object.assign(new Error(message), { name: kind });
  };
}

/** One of Node's own globals may have the name, and no way to be set. */
function define(name, value) {
  Reflect.defineProperty(globalThis, name, { value, writable: true, enumerable: true });
}

/** An earlier result. All but a table come as JSON text. */
function decoded(type, content) {
  if (type === "table") return records(content);
  return type === "decimal" ? Number(content) : parseExactly(content);
}

/** A table is read when the program first uses it. */
function furnishData(request, scratch) {
  for (const name of request.functions) globalThis[name] = name === "query" ? query : tool(name);
  for (const name of request.callbacks ?? []) define(name, callback(name));
  for (const [name, type, content] of request.values ?? []) define(name, decoded(type, content));
  for (const [name, data] of Object.entries(request.variables ?? {})) define(name, fromJson(data));
  for (const [name, ...types] of (request.tables ?? []).map((table) => table.split(" "))) {
    const set = (value) => Object.defineProperty(globalThis, name, { value, writable: true })[name];
    const get = () => set(load(`${scratch}/${name}.csv`, types));
    Object.defineProperty(globalThis, name, { get, set, configurable: true, enumerable: true });
  }
}

module.exports = { furnishData };
