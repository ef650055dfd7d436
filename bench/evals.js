// node bench/evals.js [CASE...]: `holdfast eval` on a model that answers at once, from the command's start to its end.
// The case `promptfoo` needs `npm install` in bench/promptfoo, and PROMPTFOO_NODE if this Node is older than 22.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { promisify } from "node:util";
import { COMMAND, figure, inFolder, table } from "./harness.js";

const PROMPTFOO = join(import.meta.dirname, "promptfoo");
const CONCURRENCY = 8;
const AT_EXIT = `data:text/javascript,import{writeFileSync}from"node:fs";
  process.on("exit",()=>writeFileSync("usage.json",JSON.stringify(process.resourceUsage())))`;

let requests = 0;
const server = createServer((request, response) => {
  requests++;
  const choices = [{ index: 0, finish_reason: "stop", message: { role: "assistant", content: "refund" } }];
  const usage = { prompt_tokens: 10, completion_tokens: 1, total_tokens: 11 };
  request
    .resume()
    .on("end", () => response.setHeader("content-type", "application/json").end(JSON.stringify({ choices, usage })));
});
await once(server.listen(0, "127.0.0.1"), "listening");
const url = `http://127.0.0.1:${server.address().port}/v1`;

function write(folder, rows, files) {
  const tickets = Array.from({ length: rows }, (_, index) => `Please refund order A-${index},refund\n`);
  mkdirSync(join(folder, "evals"));
  for (const [file, data] of Object.entries({ "tickets.csv": `text,label\n${tickets.join("")}`, ...files }))
    writeFileSync(join(folder, file), typeof data === "string" ? data : JSON.stringify(data));
}

async function timed(cwd, node, args, env) {
  const [began, before] = [performance.now(), requests];
  const options = { cwd, env: { PATH: process.env.PATH, HOME: cwd, ...env }, maxBuffer: 1e8 };
  const { stdout } = await promisify(execFile)(node, ["--import", AT_EXIT, ...args], options);
  const seconds = (performance.now() - began) / 1000;
  const { maxRSS, userCPUTime, systemCPUTime } = JSON.parse(readFileSync(join(cwd, "usage.json"), "utf8"));
  return {
    stdout,
    calls: requests - before,
    figures: [seconds, (userCPUTime + systemCPUTime) / 1e6, maxRSS / 1024].map(figure),
  };
}

/** With `again`, it is the second eval that is timed. */
function holdfast(rows, model, again = false) {
  return inFolder(async (folder) => {
    write(folder, rows, {
      "holdfast.yaml": { model, providers: { local: { type: "openai-compatible", base_url: url } } },
      "replies.yaml": [{ text: "refund" }],
      "triage.yaml": { inputs: { text: "string" }, steps: { kind: { prompt: "Sort: ${inputs.text}" } } },
      "evals/triage.eval.yaml": {
        data: "tickets.csv",
        scores: { right: "output == row.label" },
        concurrency: CONCURRENCY,
      },
    });
    const run = () => timed(folder, process.execPath, [COMMAND, "eval", "--json"]);
    if (again) await run();
    const { stdout, calls, figures } = await run();
    const { variants, evals } = JSON.parse(stdout);
    const expected = again || model.startsWith("script/") ? 0 : rows;
    assert.deepEqual([evals[0].rows, variants[0].scores.right.mean, calls], [rows, 1, expected]);
    return figures;
  });
}

/** By default, like Holdfast, it caches each reply and stores each result. */
function promptfoo(rows, ...flags) {
  return inFolder(async (folder) => {
    write(folder, rows, {
      "promptfooconfig.json": {
        prompts: ["Sort: {{text}}"],
        providers: [{ id: "openai:chat:instant", config: { apiBaseUrl: url, apiKey: "none" } }],
        tests: "file://tickets.csv",
        defaultTest: { assert: [{ type: "equals", value: "{{label}}" }] },
      },
    });
    const program = [
      "--import",
      join(PROMPTFOO, "loopback-only.js"),
      join(PROMPTFOO, "node_modules/promptfoo/dist/src/entrypoint.js"),
    ];
    const args = [
      ...program,
      "eval",
      "--no-table",
      "--no-progress-bar",
      "--no-share",
      "-j",
      String(CONCURRENCY),
      ...flags,
    ];
    const env = { PROMPTFOO_DISABLE_TELEMETRY: "1", PROMPTFOO_DISABLE_UPDATE: "1" };
    // Its first start makes its database, which a user does only once.
    await timed(folder, process.env.PROMPTFOO_NODE ?? process.execPath, [...program, "list", "evals"], env);
    const { stdout, calls, figures } = await timed(folder, process.env.PROMPTFOO_NODE ?? process.execPath, args, env);
    assert.deepEqual([calls, stdout.includes(`${rows.toLocaleString("en")} passed`)], [rows, true], stdout);
    return figures;
  });
}

const CASES = {
  promptfoo: ["promptfoo, 1,000 rows over HTTP", () => promptfoo(1000)],
  "promptfoo-no-cache": ["promptfoo, the same with --no-cache", () => promptfoo(1000, "--no-cache")],
  "http-1k": ["1,000 rows over HTTP", () => holdfast(1000, "local/instant")],
  "http-10k": ["10,000 rows over HTTP", () => holdfast(10_000, "local/instant")],
  "saved-10k": ["10,000 rows, every call saved", () => holdfast(10_000, "local/instant", true)],
  "script-10k": ["10,000 rows on a script", () => holdfast(10_000, "script/replies.yaml")],
  "script-100k": ["100,000 rows on a script", () => holdfast(100_000, "script/replies.yaml")],
};

const row = table(["Eval", "Seconds", "CPU seconds", "Peak MiB"]);
for (const name of process.argv.length > 2 ? process.argv.slice(2) : Object.keys(CASES)) {
  const [title, measure] = CASES[name];
  row([title, ...(await measure())]);
}
server.close();
