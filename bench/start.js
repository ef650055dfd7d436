// node bench/start.js: how long the command takes to do next to nothing, beside a Node that does nothing.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { COMMAND, inFolder, machine, median, node, spread, table, timed } from "./harness.js";
import { range } from "./lists.js";

const SAMPLES = 11;
const FILES = {
  "holdfast.yaml": "",
  "value.yaml": "steps: { one: { value: 2 } }",
  "call.yaml": "functions: add.ts\nsteps: { one: { call: add, with: { n: 1 } } }",
  "add.ts": "export const add = ({ n }: { n: number }) => n + 1;",
};
const CASES = [
  ["node -e 0", ["-e", "0"], /^$/],
  ["holdfast --help", [COMMAND, "--help"], /^Usage/],
  ["holdfast run, one value", [COMMAND, "run", "value.yaml"], /^2\n$/],
  ["holdfast run, one call to TypeScript", [COMMAND, "run", "call.yaml"], /^2\n$/],
];

const times = CASES.map(() => []);
await inFolder(async (cwd) => {
  for (const [file, text] of Object.entries(FILES)) writeFileSync(join(cwd, file), text);
  for (const _ of range(SAMPLES))
    for (const [index, [, args, printed]] of CASES.entries())
      times[index].push(await timed(async () => assert.match(await node(args, { cwd }), printed)));
});
console.log(`${machine()}. Milliseconds: median (range) of ${SAMPLES}.\n`);
const row = table(["Command", "ms", "Over a bare Node"]);
for (const [index, [name]] of CASES.entries())
  row([name, spread(times[index]), `${(median(times[index]) / median(times[0])).toFixed(1)}×`]);
