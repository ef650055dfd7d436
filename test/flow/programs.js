// Generated workflows in code. A program is a tree. `interpret` runs it on a flow, and `predict` says what must come of it.
import { setImmediate as nextTurn } from "node:timers/promises";
import fc from "fast-check";
import { ToolError } from "holdfast";

const some = (node, maxLength = 3) => fc.array(node, { minLength: 2, maxLength });
const is = (type, keys = {}) => fc.record({ type: fc.constant(type), ...keys }, { noNullPrototype: true });
const weighted = (weight, arbitrary) => ({ weight, arbitrary });

const { node } = fc.letrec((tie) => ({
  leaf: fc.oneof(
    weighted(8, is("make", { how: fc.constantFrom("step", "idempotent", "reconciled", "gated") })),
    weighted(3, is("lock")),
    weighted(1, is("refuse")),
    weighted(1, is("throw")),
    weighted(1, is("ask")),
    weighted(1, is("nap")),
    weighted(1, is("race", { overtaken: fc.constant(false) })),
    weighted(3, is("race", { overtaken: fc.constant(true) })),
  ),
  node: fc.oneof(
    { maxDepth: 3, depthSize: "large" },
    weighted(4, tie("leaf")),
    is("sequence", { parts: some(tie("node")) }),
    is("all", { parts: some(tie("node")) }),
    is("all", { parts: fc.tuple(tie("node"), is("late", { body: tie("leaf") })) }),
    is("branch", { test: tie("leaf"), parts: some(tie("node"), 2) }),
    is("loop", { body: tie("node") }),
    is("deadline", { body: tie("node"), by: fc.constantFrom("ask", "sleep") }),
    weighted(2, is("try", { body: tie("mayFail"), handler: tie("leaf") })),
    is("each", { body: tie("mayFail"), concurrency: fc.constantFrom(1, 2, 8), carriesOn: fc.boolean() }),
    is("workflow", { body: tie("mayFail") }),
  ),
  mayFail: fc.oneof(
    tie("node"),
    is("sequence", { parts: fc.tuple(tie("node"), fc.constantFrom({ type: "refuse" }, { type: "throw" })) }),
  ),
}));

export const programs = fc.record(
  { node: is("sequence", { parts: some(node, 2) }), ending: fc.constantFrom("return", "return", "throw", "cancel") },
  { noNullPrototype: true },
);

const ITEMS = [0, 1, 2];
const isEven = (value) => JSON.stringify(value).length % 2 === 0;

/** Whether nothing of it can be under way once it has ended, so that a loop may use its names again. */
const endsWhole = (tree) => !/"(all|race|deadline)"/.test(JSON.stringify(tree));

/**
 * `at` names a call in its function, and `label` names it in the whole run. `world` has the tools, the workflow for a
 * sub-tree, and `saw`, which is told each result that the code is given.
 */
export async function interpret(tree, flow, at, label, world) {
  const inner = (part, key, name = `${at}-${key}`) => interpret(part, flow, name, `${label}-${key}`, world);
  const seen = async (call) => {
    const result = await call;
    world.saw(label);
    return result;
  };
  switch (tree.type) {
    case "make":
      return seen(make(tree.how, flow, at, label, world));
    case "lock":
      await flow.finally(`${at}-unlock`, ({ key }) => world.act("unlock", label, key));
      return seen(flow.step(at, ({ key }) => world.act("lock", label, key)));
    case "refuse":
      return flow.step(at, () => Promise.reject(new ToolError("Refused", { code: "refused" })));
    case "throw":
      throw new ToolError("Refused", { code: "refused" });
    case "ask":
      return (await seen(flow.ask(at, { ask: `Go on from ${label}?` }))).action;
    case "nap":
      return seen(flow.sleep(at, 1));
    case "race": {
      const run = (key) => make("step", flow, `${at}-${key}`, `${label}-${key}`, world);
      // Live, "b" overtakes "a", which has a call to make first. A replay has both of a's results before it comes to "b".
      const runners = tree.overtaken
        ? [flow.call(`${at}-first`, world.echo, {}).then(() => run("a")), nextTurn().then(() => run("b"))]
        : [run("a"), run("b")];
      const winner = await Promise.race(runners);
      world.saw(winner);
      // Its arguments are recorded, so a replay with another winner is held.
      await flow.call(`${at}-won`, world.echo, { winner });
      return Promise.all(runners);
    }
    case "late":
      // After an await that is not the flow's, a replay offers this branch's results later than ones that came after them.
      await nextTurn();
      return inner(tree.body, "in");
    case "deadline": {
      const never = tree.by === "ask" ? flow.ask(`${at}-end`, { ask: "Never" }) : flow.sleep(`${at}-end`, "30d");
      return Promise.race([never, inner(tree.body, "in")]);
    }
    case "sequence": {
      const results = [];
      for (const [index, part] of tree.parts.entries()) results.push(await inner(part, index));
      return results;
    }
    case "all":
      return Promise.all(tree.parts.map((part, index) => inner(part, index)));
    case "branch":
      return isEven(await inner(tree.test, "if")) ? inner(tree.parts[0], 0) : inner(tree.parts[1], 1);
    case "loop": {
      const results = [];
      for (const pass of [0, 1]) results.push(await inner(tree.body, pass, endsWhole(tree) ? at : undefined));
      return results;
    }
    case "try":
      try {
        return await inner(tree.body, "try");
      } catch (error) {
        if (error.code !== "refused") throw error;
        return [error.code, await inner(tree.handler, "catch")];
      }
    case "each": {
      const options = { concurrency: tree.concurrency, on_item_error: tree.carriesOn ? "continue" : "fail" };
      const item = (index, own) => interpret(tree.body, own, "item", `${label}-${index}`, world);
      return flow.each(at, ITEMS, item, options);
    }
    case "workflow":
      return flow.workflow(at, world.part, { tree: tree.body, label });
  }
}

function make(how, flow, name, label, world) {
  if (how === "reconciled") return flow.call(name, world.reconciled, { label }, { undo: true });
  const idempotent = how === "idempotent";
  const run = (made, { key }) => world.act("unmake", made, key, idempotent);
  const undo = { run, idempotent, wait: how === "gated" };
  return flow.step(name, ({ key }) => world.act("make", label, key, idempotent), { undo, idempotent });
}

/**
 * Gives `value` or `failed`, and `fates`: by label, whether a thing "stands" if the run completes, is "undone" by then, or
 * "may" be either or never made, because it raced a failure.
 */
export function predict(tree, label) {
  const fates = new Map();
  const inner = (part, key) => {
    const outcome = predict(part, key === undefined ? label : `${label}-${key}`);
    for (const [made, fate] of outcome.fates) fates.set(made, fate);
    return outcome;
  };
  const give = (value) => ({ value, fates });
  const fail = (fate, of = fates) => {
    for (const made of fate ? of.keys() : []) fates.set(made, fate);
    return { failed: true, fates };
  };
  const inTurn = (parts) => {
    const values = [];
    for (const [key, part] of parts.entries()) {
      const { failed, value } = inner(part, key);
      if (failed) return fail();
      values.push(value);
    }
    return give(values);
  };
  const made = (what) => fates.set(what, "stands") && what;
  switch (tree.type) {
    case "make":
      return give(made(label));
    case "lock":
      return give(label);
    case "refuse":
    case "throw":
      return fail();
    case "ask":
      return give("approve");
    case "nap":
      return give(null);
    case "race":
      return give([made(`${label}-a`), made(`${label}-b`)]);
    case "late":
    case "deadline":
      return inner(tree.body, "in");
    case "sequence":
      return inTurn(tree.parts);
    case "loop":
      return inTurn([tree.body, tree.body]);
    case "all": {
      const outcomes = tree.parts.map(inner);
      return outcomes.some(({ failed }) => failed) ? fail("may") : give(outcomes.map(({ value }) => value));
    }
    case "branch": {
      const { failed, value } = inner(tree.test, "if");
      if (failed) return fail();
      const taken = isEven(value) ? 0 : 1;
      return { ...inner(tree.parts[taken], taken), fates };
    }
    case "try": {
      const outcome = inner(tree.body, "try");
      if (!outcome.failed) return outcome;
      const { failed, value } = inner(tree.handler, "catch");
      return failed ? fail() : give(["refused", value]);
    }
    case "each": {
      const items = ITEMS.map((index) => inner(tree.body, index));
      if (!tree.carriesOn && items.some(({ failed }) => failed)) return fail("undone");
      for (const item of items) if (item.failed) fail("undone", item.fates);
      return give(items.map(({ value = null }) => value));
    }
    case "workflow": {
      const outcome = inner(tree.body);
      return outcome.failed ? fail("undone") : outcome;
    }
  }
}
