// Takes a server and a token on standard input, and prints what E2B's JavaScript SDK gives.

import { readFileSync } from "node:fs";
import { Sandbox } from "@e2b/code-interpreter";

const { url, token } = JSON.parse(readFileSync(0, "utf8"));
// Without these, the SDK would call its hosted service.
if (new URL(url).hostname !== "127.0.0.1") throw new Error("the server must be on loopback");
const options = { debug: true, sandboxUrl: url, apiUrl: url, domain: "localhost" };

const sandbox = await Sandbox.create(options);
const refusal = await sandbox.runCode("1").catch((error) => error.message);
Object.assign(sandbox, { trafficAccessToken: token });

const heard = [];
await sandbox.runCode("x = 6");
const cell = await sandbox.runCode("print('é')\nx * 7", { onStdout: (out) => heard.push(out.line) });
const context = await sandbox.createCodeContext({ language: "javascript" });
const isListed = async () => (await sandbox.listCodeContexts()).some(({ id }) => id === context.id);
const listed = [await isListed()];
const inContext = await sandbox.runCode("[process.env.WORD]", { context, envs: { WORD: "a" } });
await sandbox.restartCodeContext(context);
await sandbox.removeCodeContext(context);
listed.push(await isListed());
const failed = await sandbox.runCode("1 / 0");
await sandbox.kill();

const [text, json, error] = [cell.text, inContext.results[0].json, failed.error.name];
console.log(JSON.stringify({ refusal, text, heard, listed, json, error }));
// After a refusal, the SDK leaves a timer of a minute running.
process.exit();
