// Writes the API's types from a server's /openapi.json, which it reads on standard input.
// With --check it writes nothing, and fails if they are stale.
import { readFile, writeFile } from "node:fs/promises";
import { json } from "node:stream/consumers";
import openapiTS, { astToString } from "openapi-typescript";

const FILE = "src/api/schema.d.ts";
const spec = await json(process.stdin);

// Every error has one shape, which the client throws.
for (const operation of Object.values(spec.paths).flatMap(Object.values)) {
  for (const status of Object.keys(operation.responses ?? {})) {
    if (!status.startsWith("2")) delete operation.responses[status];
  }
}
const types = astToString(await openapiTS(spec, { defaultNonNullable: false }), {
  formatOptions: { removeComments: true },
});
const text = `// Made by scripts/types.js. Do not edit.\n${types}`;

if (!process.argv.includes("--check")) {
  await writeFile(FILE, text);
} else if (text !== (await readFile(FILE, "utf8"))) {
  console.error(`${FILE} is stale. Run: curl -s SERVER/openapi.json | npm run types`);
  process.exitCode = 1;
}
