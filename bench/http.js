// Measures `holdfast serve` on SQLite, over loopback, from this process: runs a second, open streams, and slow readers.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { Agent, request } from "node:http";
import { join } from "node:path";
import { json, text } from "node:stream/consumers";
import { setTimeout as delay } from "node:timers/promises";
import { COMMAND, figure, inFolder, machine, median, quietEnvironment, spread, timed } from "./harness.js";
import { pool, range } from "./lists.js";

const RUNS = 5000;
const AT_ONCE = 100;
const STREAMS = 1000;
const SLOW_READERS = 20;
const PAGES = 10_000;

const link = (n) => [`s${n}`, { call: "add", with: { n: n === 0 ? "${inputs.n}" : `\${steps.s${n - 1}}` } }];
const WORKFLOWS = {
  chain: { inputs: { n: "number" }, steps: Object.fromEntries(range(5).map(link)) },
  park: { steps: { reply: { ask: "Go on?", actions: [] } } },
  long: { steps: { pages: { loop: PAGES, steps: { page: { call: "page" } }, output: 1 } } },
};

/** Gives `measure` a new server in a new project. */
const withServer = (measure) => inFolder((root) => serve(root, measure));

async function serve(root, measure) {
  mkdirSync(join(root, "workflows"));
  for (const [name, workflow] of Object.entries(WORKFLOWS))
    writeFileSync(join(root, `workflows/${name}.json`), JSON.stringify(workflow));
  writeFileSync(
    join(root, "tools.mjs"),
    'export const add = ({ n }) => n + 1; export const page = () => "x".repeat(5000);',
  );
  const env = quietEnvironment();
  const command = [COMMAND, "serve", "--port", "0", "--json"];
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
  }
}

const inParallel = (count, task) => pool(range(count), AT_ONCE, task);

console.log(machine());
await withServer(async ({ send }) => {
  const run = async (n) =>
    assert.equal((await send("/v1/workflows/chain/runs?wait=true", { inputs: { n } })).output, n + 5);
  await inParallel(RUNS / 5, run);
  const rates = [];
  for (const _ of range(3)) rates.push((1000 * RUNS) / (await timed(() => inParallel(RUNS, run))));
  console.log(`five-step runs a second, ${AT_ONCE} at a time: ${spread(rates)}`);
});

await withServer(async ({ open, send, mebibytes }) => {
  const runs = await inParallel(STREAMS, () => send("/v1/workflows/park/runs?wait=true", {}));
  const before = mebibytes();
  const streams = (await inParallel(STREAMS, (n) => open(`/v1/runs/${runs[n].id}/events`))).map(text);
  await delay(3000);
  const held = mebibytes() - before;
  const waits = [];
  for (let n = 0; n < 200; n++) waits.push(await timed(() => send(`/v1/runs/${runs[n].id}`)));
  const answering = await timed(async () => {
    await inParallel(STREAMS, (n) => send(`/v1/questions/${runs[n].questions[0].id}/answer`, { text: "yes" }));
    for (const stream of streams) assert.match(await stream, /"run\.completed"/);
  });
  console.log(
    `${STREAMS} open streams: ${held.toFixed(0)} MiB more, a GET meanwhile ${figure(median(waits))} ms, all answered and ended in ${figure(answering)} ms`,
  );
});

await withServer(async ({ open, send, mebibytes }) => {
  const path = `/v1/runs/${(await send("/v1/workflows/long/runs?wait=true", {})).id}/events`;
  const withoutComments = async (stream) => (await text(stream)).replaceAll(/^:\n\n/gm, "");
  const whole = (await withoutComments(await open(path))).length;
  const before = mebibytes();
  const stalled = await inParallel(SLOW_READERS, () => open(path));
  await delay(5000);
  const held = mebibytes() - before;
  assert.equal((await withoutComments(stalled[0])).length, whole);
  console.log(
    `${SLOW_READERS} readers that stall on a stream of ${(whole / 2 ** 20).toFixed(0)} MiB each: ${held.toFixed(0)} MiB more in all`,
  );
});
