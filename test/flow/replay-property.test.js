import { setImmediate as nextTurn } from "node:timers/promises";
import fc from "fast-check";
import { ToolError, tool, workflow } from "holdfast";
import { expect, test } from "vitest";
import { z } from "zod";
import { open } from "../support/engine.js";
import { openPrefixes, pathOf } from "../support/prefixes.js";
import { eventually, project } from "../support/project.js";
import { interpret, predict, programs } from "./programs.js";

const SEED = Number(process.env.HOLDFAST_TEST_SEED ?? 19);
const CASES = Number(process.env.HOLDFAST_TEST_CASES ?? 12);
const MOST_ENTRIES = 120;

/** What lies outside the run. Only an idempotent call may reach it twice. */
class World {
  /** `[what, label]`, by the path of the call, oldest first. */
  done = new Map();
  repeated = [];
  #calls = 0;

  act = async (what, label, key, idempotent) => {
    if (this.done.has(pathOf(key)) && !idempotent) this.repeated.push(key);
    this.done.set(pathOf(key), [what, label]);
    // Calls end in another order than they began in, and in another on each replay.
    for (let turns = (this.#calls++ * 7) % 5; turns > 0; turns--) await nextTurn();
    return label;
  };

  find(key) {
    return this.done.has(pathOf(key)) ? { done: this.done.get(pathOf(key))[1] } : "retry";
  }

  labels(what) {
    return [...this.done.values()].flatMap(([did, label]) => (did === what ? label : [])).sort();
  }
}

function workflowsOn(world) {
  const reconciled = tool({
    run: ({ label }, { key }) => world.act("make", label, key),
    reconcile: (_args, { key }) => world.find(key),
    undo: (label, _args, { key }) => world.act("unmake", label, key),
  });
  const part = workflow({
    name: "part",
    input: z.object({ tree: z.any(), label: z.string() }),
    run: ({ tree, label }, flow) => interpret(tree, flow, "top", label, { ...parts, saw: () => {} }),
  });
  const parts = { act: world.act, reconciled, echo: tool({ idempotent: true, run: (args) => args }), part };
  return workflow({
    name: "generated",
    input: z.object({ node: z.any(), ending: z.string() }),
    async run({ node, ending }, flow) {
      const order = [];
      const value = await interpret(node, flow, "top", "", { ...parts, saw: (label) => order.push(label) });
      // Every later replay must have given the code its results in this order, or it is held.
      await flow.call("order", parts.echo, { order });
      if (ending === "throw") throw new ToolError("Refused", { code: "refused" });
      if (ending === "cancel") await flow.ask("cancel", { ask: "Cancel me" });
      return value;
    },
  });
}

test("a program that is stopped after any entry gives the same result, with each effect made once", async () => {
  const { root, path } = project();
  const world = new World();
  const generated = workflowsOn(world);
  const engine = await open({ project: root, store: path("runs.db"), workflows: [generated] });
  const prefixesOf = await openPrefixes(path("runs.db"));

  async function finish(first, closed = new Set()) {
    let run = first;
    while (/ing$/.test(run.status)) {
      const open = run.questions.filter((question) => isOpen(question, closed));
      const question = open.find(({ path }) => path !== "cancel");
      // Beside a deadline that has lost its race, the run parks during an outside await. It must then wake by itself.
      if (open.length === 0) run = await woken(run.id, closed);
      else if (!question) {
        expect(open).toHaveLength(1);
        closed.add(open[0].id);
        run = await engine.cancel(run.id);
      } else run = await engine.answer(question.id, answerTo(question));
    }
    return run;
  }

  const isOpen = ({ id, path }, closed) => !closed.has(id) && !path.endsWith("-end");
  const woken = (id, closed) =>
    eventually(async () => {
      const run = await engine.get(id);
      return (run.questions.some((question) => isOpen(question, closed)) || !/ing$/.test(run.status)) && run;
    });

  function answerTo({ kind, path, actions }) {
    if (kind !== "unknown-outcome") return { action: "approve" };
    const [, label] = world.done.get(path) ?? [];
    if (label !== undefined) return { action: "done", value: label };
    return { action: actions.includes("retry") ? "retry" : "fail" };
  }

  function check({ status, output, error, undo }, { ending, value, fates }, note) {
    const [made, unmade] = [world.labels("make"), world.labels("unmake")];
    const standing = made.filter((label) => !unmade.includes(label));
    expect([status, output, error?.code], `${note}: ${error?.message}`).toEqual(
      {
        return: ["completed", value, undefined],
        throw: ["failed", null, "refused"],
        cancel: ["cancelled", null, "cancelled"],
      }[ending],
    );
    expect(world.repeated, note).toEqual([]);
    expect(made, note).toEqual([...new Set(made)].filter((label) => fates.has(label)));
    expect(unmade, note).toEqual(made.filter((label) => unmade.includes(label)));
    const held = new Set();
    for (const [what, label] of world.done.values()) {
      if (what === "lock") held.add(label);
      if (what === "unlock") held.delete(label);
    }
    expect([...held], note).toEqual([]);
    const raced = (label) => fates.get(label) === "may";
    const stands = [...fates.keys()].filter((label) => fates.get(label) === "stands").sort();
    if (ending === "return")
      expect(
        standing.filter((label) => !raced(label)),
        note,
      ).toEqual(stands);
    else expect([standing, undo?.standing ?? [], undo?.unknown ?? []], note).toEqual([[], [], []]);
  }

  let stops = 0;
  const property = fc.asyncProperty(programs, async (program) => {
    const { failed, ...predicted } = predict(program.node, "");
    const right = { ...predicted, ending: failed ? "throw" : program.ending };
    world.done = new Map();
    const straight = await finish(await engine.run(generated, program));
    check(straight, right, "with no stop");
    const whole = world.done;
    const { journal, copy } = await prefixesOf(straight.id);
    fc.pre(journal.length <= MOST_ENTRIES);

    for (let length = 1; length < journal.length; length++) {
      // The next process resumes the run. After every third entry, another copy is cancelled instead.
      for (const verb of length % 3 === 0 ? ["resume", "cancel"] : ["resume"]) {
        const { id, has, closed } = await copy(length);
        // A call that was in flight has arrived at every other stop.
        world.done = new Map([...whole].filter(([at]) => has(length % 2 ? "effect.started" : "effect.finished", at)));
        const run = await finish(await engine[verb](id), closed);
        check(run, verb === "cancel" ? { ...right, ending: "cancel" } : right, `${verb} after entry ${length}`);
        stops++;
      }
    }
  });
  await fc.assert(property, { seed: SEED, numRuns: CASES, endOnFailure: true });
  expect(stops).toBeGreaterThan(CASES * 10);
}, 600_000);
