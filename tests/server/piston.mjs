// Takes a server and a list of calls on standard input, and prints what Piston's client gives.

import { readFileSync } from "node:fs";
import piston from "piston-client";

const { server, calls } = JSON.parse(readFileSync(0, "utf8"));
// Without one, the client would call its hosted service.
if (new URL(server).hostname !== "127.0.0.1") throw new Error("the server must be on loopback");
const client = piston({ server });
const results = [];
for (const [method, ...given] of calls) results.push(await client[method](...given));
console.log(JSON.stringify(results));
