// The source is run here, and not the built package, so that every park can be made to write a checkpoint.
import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { createEngine, ToolError } from "../../src/index.ts";
import { pathOf } from "../support/prefixes.js";
import { project } from "../support/project.js";
import { workflows } from "./workflows.js";

const SEED = Number(process.env.HOLDFAST_TEST_SEED ?? 7);
const CASES = Number(process.env.HOLDFAST_TEST_CASES ?? 40);

const checkpoints = vi.hoisted(() => ({ always: false, owing: 0 }));
vi.mock("../../src/worker/loading/checkpoint.ts", async (original) => ({
  ...(await original()),
  isCheckpointDue: () => checkpoints.always,
}));
vi.mock("../../src/worker/loading/save-checkpoint.ts", async (original) => {
  const real = await original();
  function saveCheckpoint(store, run, hash, journal, sizes) {
    if (journal.cleanup?.owed.size) checkpoints.owing++;
    return real.saveCheckpoint(store, run, hash, journal, sizes);
  }
  return { saveCheckpoint };
});

test("a run that wakes from a checkpoint at every wait cleans up just as one that never does", async () => {
  const { root, path } = project();
  let calls = [];
  const act = (args, { key }) => calls.push([pathOf(key), args]) && pathOf(key);
  const refuse = () => Promise.reject(new ToolError("Refused"));
  const tools = { make: act, unmake: act, lock: act, unlock: act, refuse };
  const options = { project: root, store: path("runs.db"), tools };
  const engines = [await createEngine(options), await createEngine(options)];

  /** With two engines in turn, neither has the run as it last parked. */
  async function finish(workflow, always) {
    [calls, checkpoints.always] = [[], always];
    let run = await engines[0].run(workflow);
    for (let turn = 1; run.status === "waiting"; turn++) {
      const engine = engines[turn % 2];
      const [gate] = run.questions.filter(({ kind }) => kind === "gate").sort((a, b) => a.path.localeCompare(b.path));
      run = await (gate ? engine.answer(gate.id, { action: "approve" }) : engine.cancel(run.id));
    }
    return { error: run.error, undo: run.undo, calls };
  }

  const property = fc.asyncProperty(workflows, async (workflow) => {
    expect(await finish(workflow, true)).toEqual(await finish(workflow, false));
  });
  await fc
    .assert(property, { seed: SEED, numRuns: CASES, endOnFailure: true })
    .finally(() => Promise.all(engines.map((engine) => engine.close())));
  expect(checkpoints.owing).toBeGreaterThan(CASES / 2);
}, 600_000);
