// What makes Holdfast fast, in figures that are the same on every machine. Times are for bench/.
import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { join, relative } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { DatabaseSync } from "@photostructure/sqlite";
import { expect, onTestFinished, test, vi } from "vitest";
import { fanout, tools } from "../bench/cases/library.js";
import { range } from "../bench/lists.js";
import { open as openSubject } from "../bench/subjects/holdfast.js";
import { WORKLOADS } from "../bench/workloads.js";
import { Connection } from "../src/store/sqlite/connection.ts";
import { open } from "./support/engine.js";
import { project } from "./support/project.js";

const ROOT = join(import.meta.dirname, "..");
const APPROVE = { action: "approve" };
const call = { call: "echo", with: { n: 1 } };
const chain = (length, step = call) => ({
  steps: Object.fromEntries(range(length).map((n) => [`s${n}`, n === 0 ? step : { ...step, after: `s${n - 1}` }])),
});

/** SQLite's log has a header of 32 bytes, then a header of 24 before each page. A commit's last one gives a size. */
function commitsIn(store) {
  const log = readFileSync(`${store}-wal`);
  const frame = 24 + log.readUInt32BE(8);
  return range((log.length - 32) / frame).filter((index) => log.readUInt32BE(32 + index * frame + 4) > 0).length;
}

/** An engine on a file, and a function that counts the commits of some work. A long lease keeps heartbeats out of them. */
async function counting(files) {
  const { root } = project({ ".env": "HOLDFAST_LEASE=1h", ...files });
  const store = join(root, "runs.db");
  const engine = await open({ project: root, store, tools });
  await engine.run(chain(1));
  // The log is never written over while somebody reads.
  const reader = new DatabaseSync(store);
  reader.exec("BEGIN; SELECT count(*) FROM runs");
  onTestFinished(() => reader.close());
  const commits = async (work) => {
    const before = commitsIn(store);
    await work();
    return commitsIn(store) - before;
  };
  return { engine, commits };
}

test("a call costs one commit, and a run one more", async () => {
  const { engine, commits } = await counting();
  expect(await commits(() => engine.run(chain(20)))).toBe(21);
});

test("a throttled call that need not wait costs one more, which calls that go side by side share", async () => {
  const throttle = { rate: "1000/h", concurrency: 100 };
  const { engine, commits } = await counting({ "holdfast.yaml": { tools: { echo: { throttle } } } });
  expect(await commits(() => engine.run(chain(20)))).toBe(21 + 20);
  expect(await commits(() => Promise.all(range(50).map(() => engine.run(chain(5)))))).toBe(6 + 5);
});

test("a permit of a throttle with no rate passes to the process's next call with no commit", async () => {
  const { engine, commits } = await counting({
    "holdfast.yaml": { tools: { echo: { throttle: { concurrency: 100 } } } },
  });
  expect(await commits(() => engine.run(chain(20)))).toBe(21 + 1);
  expect(await commits(() => Promise.all(range(50).map(() => engine.run(chain(5)))))).toBe(6 + 1);
});

test("steps with no effect cost no commit", async () => {
  const { engine, commits } = await counting();
  expect(await commits(() => engine.run(chain(20, { value: 1 })))).toBe(1);
});

test("runs that go side by side share their commits, and so do items", async () => {
  const { engine, commits } = await counting();
  expect(await commits(() => Promise.all(range(50).map(() => engine.run(chain(5)))))).toBe(6);
  expect(await commits(() => engine.run(fanout(500)))).toBe(6);
});

test("parking costs no commit of its own, and an answer one", async () => {
  const { engine, commits } = await counting();
  const steps = { first: call, gate: { after: "first", ask: "Go?" }, last: { after: "gate.approve", ...call } };
  expect(await commits(() => engine.run({ steps }))).toBe(2);
  const [{ id }] = await engine.questions();
  expect(await commits(() => engine.answer(id, APPROVE))).toBe(1 + 2);
});

test("an agent's round of 2 KB stores under 3 KB, however long the conversation", async () => {
  const stored = async (rounds) => {
    const { root } = project();
    const subject = await openSubject(root);
    await (await WORKLOADS.agent.prepare(subject))(rounds);
    await subject.close();
    return statSync(join(root, "runs.db")).size;
  };
  const [one, some, many] = [await stored(1), await stored(21), await stored(201)];
  expect((some - one) / 20).toBeLessThan(3072);
  expect((many - some) / 180).toBeLessThan(3072);
});

/** The files that a process loads from this package and its dependencies, as V8's coverage lists them. */
function loadedBy(args, files) {
  const { root } = project(files);
  const reports = join(root, "coverage");
  execFileSync(process.execPath, args, {
    cwd: root,
    env: { ...process.env, NODE_V8_COVERAGE: reports },
    stdio: "pipe",
  });
  const urls = readdirSync(reports).flatMap((report) =>
    JSON.parse(readFileSync(join(reports, report), "utf8")).result.map(({ url }) => url),
  );
  const paths = [...new Set(urls)]
    .filter((url) => /^file:.*\/(dist|node_modules)\//.test(url))
    .map((url) => fileURLToPath(url));
  const packages = paths.flatMap((path) => /node_modules\/((@[^/]+\/)?[^/]+)/.exec(relative(ROOT, path))?.[1] ?? []);
  return {
    files: paths.length,
    kilobytes: paths.reduce((sum, path) => sum + statSync(path).size, 0) / 1000,
    packages: [...new Set(packages)].sort(),
  };
}

const COMMAND = join(ROOT, "dist/cli/main.js");
const DRIVER = ["@photostructure/sqlite", "node-gyp-build"];
const ONE_RUN = `
  const { createEngine } = await import("${pathToFileURL(join(ROOT, "dist/index.js"))}");
  const engine = await createEngine();
  await engine.run({ steps: { one: { value: 1 } } });
  await engine.close();`;

test.each([
  ["a run through the library", ["--input-type=module", "--eval", ONE_RUN], DRIVER, 10, 1050],
  ["holdfast run", [COMMAND, "run", "flow.yaml"], DRIVER, 22, 1400],
  ["holdfast --help", [COMMAND, "--help"], [], 6, 120],
])("%s loads few files, and no package that it does not use", (_name, args, packages, files, kilobytes) => {
  const loaded = loadedBy(args, { "flow.yaml": "steps: { one: { value: 1 } }" });
  expect(loaded.packages).toEqual(packages);
  expect(loaded.files).toBeLessThanOrEqual(files);
  expect(loaded.kilobytes).toBeLessThanOrEqual(kilobytes);
});

test("SQLite compiles a statement with a limit once", async () => {
  const connection = await Connection.open(":memory:", []);
  onTestFinished(() => connection.close());
  const read = (limit) => connection.sql("SELECT id FROM runs ORDER BY key LIMIT ?").all(limit);
  // It is asked whenever a statement is compiled.
  const authorize = vi.fn(() => 0);
  connection.database.setAuthorizer(authorize);
  read(1);
  expect(authorize).toHaveBeenCalled();
  authorize.mockClear();
  read(2);
  expect(authorize).not.toHaveBeenCalled();
});

/** The heap is large enough that no full collection takes place, so all that outlives the minor ones is counted. */
const KEPT_BY_A_RUN = `
  import { getHeapSpaceStatistics } from "node:v8";
  import { WORKLOADS } from "${pathToFileURL(join(ROOT, "bench/workloads.js"))}";
  const subject = await (await import(process.argv[1])).open(".");
  const run = await WORKLOADS.many.prepare(subject);
  const old = () => getHeapSpaceStatistics().find((space) => space.space_name === "old_space").space_used_size;
  await run(1000);
  const before = old();
  await run(2000);
  console.log((old() - before) / 2000);
  await subject.close();`;

test.each(["holdfast", "holdfast-code"])("a run that has ended needs no full collection to be freed: %s", (name) => {
  const heap = ["--min-semi-space-size=32", "--max-semi-space-size=32", "--initial-old-space-size=500"];
  const subject = pathToFileURL(join(ROOT, `bench/subjects/${name}.js`)).href;
  const args = [...heap, "--input-type=module", "--eval", KEPT_BY_A_RUN, subject];
  expect(Number(execFileSync(process.execPath, args, { cwd: project().root }))).toBeLessThan(2000);
});
