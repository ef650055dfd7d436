// Takes one sample in this process: node sample.js SUBJECT WORKLOAD FOLDER [SCALE]
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { WORKLOADS } from "./workloads.js";

const [name, workload, folder, scale = "1"] = process.argv.slice(2);
const { size, prepare, cold } = WORKLOADS[workload];
const [module, variant] = name.split("@");
const subject = await (await import(`./subjects/${module}.js`)).open(folder, variant);
const run = await prepare(subject);
// The smallest job first, untimed, so that no subject pays here for loading code or making tables.
if (!cold) await run(1);
const began = cold ? 0 : performance.now();
await run(size * Number(scale));
const milliseconds = performance.now() - began;
await subject.close();

const bytes = readdirSync(folder).reduce((sum, file) => sum + statSync(join(folder, file)).size, 0);
console.log(JSON.stringify({ milliseconds, bytes, memory: process.resourceUsage().maxRSS * 1024 }));
process.exit();
