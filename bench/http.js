// Measures `holdfast serve` on SQLite, over loopback, from this process: runs a second, open streams, and slow readers.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { Agent, request } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { json, text } from "node:stream/consumers";
import { setTimeout as delay } from "node:timers/promises";

const RUNS = 5000;
const AT_ONCE = 100;
const STREAMS = 1000;
const SLOW_READERS = 20;
const PAGES = 10_000;

const link = (n) => [`s${n}`, { call: "add", with: { n: n === 0 ? "${inputs.n}" : `\${steps.s${n - 1}}` } }];
const WORKFLOWS = {
  chain: { inputs: { n: "number" }, steps: Object.fromEntries([0, 1, 2, 3, 4].map(link)) },
  park: { steps: { reply: { ask: "Go on?", actions: [] } } },
  long: { steps: { pages: { loop: PAGES, steps: { page: { call: "page" } }, output: 1 } } },
};

/** Gives `measure` a new server in a new project. */
async function withServer(measure) {
  const root = mkdtempSync(join(tmpdir(), "holdfast-bench-"));
  mkdirSync(join(root, "workflows"));
  for (const [name, workflow] of Object.entries(WORKFLOWS))
    writeFileSync(join(root, `workflows/${name}.json`), JSON.stringify(workflow));
  writeFileSync(
    join(root, "tools.mjs"),
    'export const add = ({ n }) => n + 1; export const page = () => "x".repeat(5000);',
  );
  const env = { PATH: process.env.PATH };
  const command = [join(import.meta.dirname, "../dist/cli/main.js"), "serve", "--port", "0", "--json"];
  const child = spawn(process.execPath, command, { cwd: root, env, stdio: ["ignore", "pipe", "inherit"] });
  const agent = new Agent({ keepAlive: true });
  try {
    const { url, token } = JSON.parse(await once(child.stdout, "data"));
    const open = async (path, body) => {
      const options = {
        agent,
        method: body ? "POST" : "GET",
        headers: { authorization: `Bearer ${token}` },
        timeout: 120_000,
      };
      const sent = request(url + path, options).on("timeout", () => sent.destroy(new Error(`${path} timed out`)));
      return (await once(sent.end(body && JSON.stringify(body)), "response"))[0];
    };
    const send = async (path, body) => json(await open(path, body));
    const mebibytes = () => Number(execFileSync("ps", ["-o", "rss=", "-p", String(child.pid)])) / 1024;
    return await measure({ open, send, mebibytes });
  } finally {
    agent.destroy();
    child.kill("SIGKILL");
    await once(child, "exit");
    rmSync(root, { recursive: true });
  }
}

async function inParallel(count, task) {
  const results = [];
  let next = 0;
  const lane = async () => {
    for (let n = next++; n < count; n = next++) results[n] = await task(n);
  };
  await Promise.all(Array.from({ length: AT_ONCE }, lane));
  return results;
}

async function seconds(task) {
  const began = performance.now();
  await task();
  return (performance.now() - began) / 1000;
}

await withServer(async ({ send }) => {
  const run = async (n) =>
    assert.equal((await send("/v1/workflows/chain/runs?wait=true", { inputs: { n } })).output, n + 5);
  await inParallel(RUNS / 5, run);
  const rates = [];
  for (const _ of [1, 2, 3]) rates.push(Math.round(RUNS / (await seconds(() => inParallel(RUNS, run)))));
  console.log(`five-step runs a second, ${AT_ONCE} at a time: ${rates.sort((a, b) => a - b).join(", ")}`);
});

await withServer(async ({ open, send, mebibytes }) => {
  const runs = await inParallel(STREAMS, () => send("/v1/workflows/park/runs?wait=true", {}));
  const before = mebibytes();
  const streams = (await inParallel(STREAMS, (n) => open(`/v1/runs/${runs[n].id}/events`))).map(text);
  await delay(3000);
  const held = mebibytes() - before;
  const waits = [];
  for (let n = 0; n < 200; n++) waits.push(1000 * (await seconds(() => send(`/v1/runs/${runs[n].id}`))));
  const answering = await seconds(async () => {
    await inParallel(STREAMS, (n) => send(`/v1/questions/${runs[n].questions[0].id}/answer`, { text: "yes" }));
    for (const stream of streams) assert.match(await stream, /"run\.completed"/);
  });
  const median = waits.sort((a, b) => a - b)[100].toFixed(1);
  console.log(
    `${STREAMS} open streams: ${held.toFixed(0)} MiB more, a GET meanwhile ${median} ms, all answered and ended in ${answering.toFixed(2)} s`,
  );
});

await withServer(async ({ open, send, mebibytes }) => {
  const path = `/v1/runs/${(await send("/v1/workflows/long/runs?wait=true", {})).id}/events`;
  const whole = (await text(await open(path))).length;
  const before = mebibytes();
  const stalled = await inParallel(SLOW_READERS, () => open(path));
  await delay(5000);
  const held = mebibytes() - before;
  assert.equal((await text(stalled[0])).replaceAll(/^:\n\n/gm, "").length, whole);
  console.log(
    `${SLOW_READERS} readers that stall on a stream of ${(whole / 2 ** 20).toFixed(0)} MiB each: ${held.toFixed(0)} MiB more in all`,
  );
});
