// Forks, migrations and undos.
import { tool } from "../../dist/index.js";
import { pool, range } from "../lists.js";
import { completed, echo, fanout, tools, using } from "./library.js";

/** A fork repeats it unasked, under the first call's key. */
const keyed = tool({ idempotent: true, run: ({ n }, { key }) => key && n });
const options = () => ({ tools: { ...tools, keyed } });

const calls = (size, step, concurrency = 100) => ({ each: range(size), concurrency, steps: { one: step } });
const KEYED = { call: "keyed", with: { n: "${item}" } };
const ECHO = echo("${item}");

/** Calls, a question, and what follows its approval. */
const asking = (first, then = { value: 1 }) => ({
  name: "asking",
  steps: { first, ok: { after: "first", ask: "Go on?" }, last: { after: "ok.approve", ...then } },
});

/** `use` is timed, and gets the run of the workflow. */
const after = (size, build, use) =>
  using(size, options, async (engine, size) => {
    const run = await engine.run(build(size));
    return () => use(engine, run, size);
  });

const migrating = async (engine, workflow) =>
  (await engine.migrate({ workflow, dryRun: true })).filter(({ status }) => status === "compatible").length;

export const CASES = {
  "fork of a run": after(1000, fanout, async (engine, { id }, size) => (await engine.fork(id)).output === size),
  "fork from a step, with calls to repeat": after(
    500,
    (size) => ({ steps: { all: calls(size, KEYED) } }),
    async (engine, { id }) => completed(await engine.fork(id, { from: "all" })),
  ),
  "fork from a step, with calls to ask about": after(
    300,
    (size) => ({ steps: { all: calls(size, ECHO, size) } }),
    async (engine, { id }, size) => (await engine.fork(id, { from: "all" })).questions.length === size,
  ),
  "fork that goes on to new calls": after(
    500,
    (size) => asking(calls(size, ECHO), calls(size, echo("${-1 - item}"))),
    async (engine, { id }) => {
      const { questions } = await engine.fork(id);
      return completed(await engine.answer(questions[0].id, { action: "approve" }));
    },
  ),
  "one more fork in a group": using(50, options, async (engine, size) => {
    const { id } = await engine.run({ steps: { all: calls(5, KEYED) } });
    await pool(range(size), 10, () => engine.fork(id));
    return async () => completed(await engine.fork(id, { from: "all" }));
  }),
  "migrate --dry-run, calls of one run": after(
    1000,
    (size) => asking(calls(size, ECHO)),
    async (engine, _, size) => (await migrating(engine, asking(calls(size, ECHO), { value: 2 }))) === 1,
  ),
  "migrate --dry-run, runs": using(200, options, async (engine, size) => {
    await pool(range(size), 100, () => engine.run(asking(calls(5, ECHO))));
    return async () => (await migrating(engine, asking(calls(5, ECHO), { value: 2 }))) === size;
  }),
  "undo of many steps": after(
    300,
    (size) => asking(calls(size, { ...ECHO, undo: echo("${result}") })),
    async (engine, { id }, size) => (await engine.cancel(id)).undo.undone[0] === `first[${size - 1}]/one`,
  ),
};
