// The source is run here, and not the built package, so that every park can be made to write a checkpoint.
import fc from "fast-check";
import { manualClock } from "holdfast/testing";
import { expect, test, vi } from "vitest";
import { createEngine, tool } from "../../src/index.ts";
import { project } from "../support/project.js";
import { answerTo, FILES, KINDS, pathOf, timeless, workflows } from "./workflows.js";

const SEED = Number(process.env.HOLDFAST_TEST_SEED ?? 4);
const CASES = Number(process.env.HOLDFAST_TEST_CASES ?? 150);

const checkpoints = vi.hoisted(() => ({ always: false, saved: 0 }));
vi.mock("../../src/worker/loading/checkpoint.ts", async (original) => ({
  ...(await original()),
  isCheckpointDue: () => checkpoints.always,
}));
vi.mock("../../src/worker/loading/save-checkpoint.ts", async (original) => {
  const real = await original();
  const saveCheckpoint = (...args) => ++checkpoints.saved && real.saveCheckpoint(...args);
  return { saveCheckpoint };
});

test("a run that wakes from a checkpoint at every wait makes the same calls, and ends the same", async () => {
  const { root, path } = project(FILES);
  const clock = manualClock();
  let calls = [];
  const work = ({ input }, { key }) => {
    calls.push([pathOf(key), input ?? null]);
    return { did: input ?? null };
  };
  const flaky = (args, context) => {
    const again = calls.some(([at]) => at === pathOf(context.key));
    const result = work(args, context);
    if (again) return result;
    throw new Error("first try");
  };
  const tools = {
    work: tool({ run: work }),
    flaky: tool({ run: flaky }),
    bump: (_args, { state }) => ++state.total,
    second: ({ index }) => index === 1 || "again",
  };
  const options = { project: root, store: path("runs.db"), clock, tools, model: "script/replies.yaml" };
  const engines = [await createEngine(options), await createEngine(options)];

  /** With two engines in turn, neither has the run as it last parked. */
  async function finish(workflow, { always, width }) {
    [calls, checkpoints.always] = [[], always];
    let run = await engines[0].run(workflow);
    for (let turn = 1; run.status === "waiting" && turn < 1000; turn++) {
      const engine = engines[turn % width];
      const [question] = run.questions
        .filter(({ question }) => !String(question).startsWith("Ignore"))
        .sort((a, b) => a.path.localeCompare(b.path));
      if (!question) await clock.advance(86_400_000);
      run = await (question
        ? engine.answer(question.id, answerTo(question))
        : engine.resume(run.id, { failed: false }));
    }
    return { end: timeless(run), calls: calls.map((call) => timeless({ output: call })).sort() };
  }

  const covered = new Set();
  const property = fc.asyncProperty(workflows, async ({ workflow, used }) => {
    for (const kind of used) covered.add(kind);
    const expected = await finish(workflow, { always: false, width: 1 });
    expect(expected.end).toMatch(/^\{"status":"(completed|failed)"/);
    expect(await finish(workflow, { always: true, width: 2 })).toEqual(expected);
    expect(await finish(workflow, { always: true, width: 1 })).toEqual(expected);
  });
  await fc
    .assert(property, { seed: SEED, numRuns: CASES, endOnFailure: true })
    .finally(() => Promise.all(engines.map((engine) => engine.close())));
  expect([...covered].sort()).toEqual(KINDS.toSorted());
  expect(checkpoints.saved).toBeGreaterThan(CASES);
}, 600_000);
