// On a disk whose syncs are slow, a process makes its SQLite commits on a thread.
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, test } from "vitest";
import { eventually, project, REPOSITORY } from "../support/project.js";
import { slowSyncs } from "../support/slow-sync.js";

const OPENING = `
  import { existsSync, readFileSync, renameSync } from "node:fs";
  import { createEngine } from "${pathToFileURL(join(REPOSITORY, "dist/index.js"))}";
  const syncs = () => readFileSync(process.env.SYNC_LOG, "latin1");
  const engine = await createEngine();
  const commit = () => engine.run({ steps: { one: { value: 1 } } });
`;
const PRELUDE = `${OPENING} while (!syncs().endsWith("tttt")) await commit();`;

function slowProject(program, prelude = PRELUDE) {
  const files = project({
    "main.mjs": prelude + program,
    "tools.mjs": `import { appendFileSync } from "node:fs";
      export const pay = ({ n }) => (appendFileSync("paid", n + "\\n"), n);`,
    "workflows/pay.yaml": `
inputs: { items: array }
steps:
  paid: { each: inputs.items, concurrency: 1, steps: { one: { call: pay, with: { n: "\${item}" } } } }
  gate: { after: paid, ask: Close? }
  total: { after: gate.approve, value: "\${sum(steps.paid)}" }`,
  });
  const { env, syncs } = slowSyncs(files.root, 5);
  return { ...files, syncs, begin: () => files.spawn(process.execPath, ["main.mjs"], { env }) };
}

test("no sync is left on the event loop, through calls, answers and checkpoints", async () => {
  const { begin, lines } = slowProject(`
    const before = syncs().length;
    const items = Array.from({ length: 70 }, (_, n) => n);
    const [run, twin] = await Promise.all([1, 2].map(() => engine.run("pay", { items }, { id: "same" })));
    const { output } = await engine.answer(run.questions[0].id, { action: "approve" }, { by: "ana" });
    const again = await engine.answer(twin.questions[0].id, { action: "reject" }).catch(({ code }) => code);
    console.log(JSON.stringify({ output, again, syncs: syncs().slice(before) }));
    await engine.close();`);
  const { stdout, stderr, code } = await begin().done;
  expect({ stderr, code }).toEqual({ stderr: "", code: 0 });
  expect(JSON.parse(stdout)).toEqual({
    output: 2415,
    again: "already_answered",
    syncs: expect.stringMatching(/^t{73,}$/),
  });
  expect(lines("paid")).toHaveLength(70);
});

test("a call still begins only after its own sync, so kill -9 repeats none", async () => {
  const { begin, lines, json } = slowProject(
    'await engine.run("pay", { items: Array.from({ length: 5000 }, (_, n) => n) }, { id: "long" });',
  );
  const { child, done } = begin();
  await eventually(() => lines("paid").length >= 20);
  child.kill("SIGKILL");
  await done;
  const paid = lines("paid").length;
  const { json: events } = await json("events", "long");
  const started = events.filter(({ type }) => type === "tool.started").length;
  expect([paid, paid + 1]).toContain(started);
});

test("a store that was moved while open is not replaced by an empty one", async () => {
  const program = `
    await commit();
    renameSync(".holdfast", "moved");
    let warning;
    process.on("warning", ({ message }) => (warning = message));
    while (!warning && !existsSync(".holdfast")) await commit();
    const { status } = await engine.get((await commit()).id);
    console.log(JSON.stringify({ warning, status, replaced: existsSync(".holdfast") }));
    await engine.close();`;
  const { stdout } = await slowProject(program, OPENING).begin().done;
  expect(JSON.parse(stdout)).toEqual({
    warning: expect.stringContaining("moved or replaced"),
    status: "completed",
    replaced: false,
  });
});

test.each([
  [
    "exits in the middle of a commit",
    "setTimeout(() => process.exit(7), 50); for (;;) await engine.run('pay', { items: [1] });",
    7,
  ],
  ["never closes its engine", "", 0],
])("a process that %s ends with its own code", async (_what, program, code) => {
  expect(await slowProject(program).begin().done).toMatchObject({ code, signal: null, stderr: "" });
});
