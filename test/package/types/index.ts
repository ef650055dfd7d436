// Compiled against the packed package by ../types.test.js, and never run.
import { agent, createEngine, defineWorkflow, type Engine, type Json, type Run, ToolError, tool } from "holdfast";
import { z } from "zod";
import { is } from "./is.js";

const Order = z.object({ id: z.string(), quantity: z.int().default(1) });
const tools = {
  Order,
  Note: z.string().optional(),
  charge: tool({
    input: z.object({ cents: z.int() }),
    output: z.object({ receipt: z.string() }),
    wait: { when: ({ cents }) => cents > 100, timeout: "2d" },
    run: async ({ cents }, ctx): Promise<unknown> => ({ receipt: cents.toFixed() + ctx.key }),
  }),
  stock: tool({
    output: { type: "object", properties: { left: { type: "integer" } }, required: ["left"] },
    run: () => ({ left: 1 }),
  }),
  stamp: tool({ run: async () => ({ at: new Date(), tags: ["a"] }) }),
  double: ({ n }: { n: number }) => n * 2,
  async log() {},
};
const engine = await createEngine({ tools });
engine satisfies Engine;

// @ts-expect-error: there is no such argument
tool({ input: z.object({ amount: z.number() }), run: ({ amont }) => amont });
tool({ ...tools.charge, run: ({ cents }) => cents.toFixed() });

const Receipt = z.object({ receipt: z.string() });
tool({ output: Receipt, run: () => ({ receipt: "a" }), reconcile: async () => ({ done: { receipt: "a" } }) });
tool({
  input: z.object({ cents: z.int() }),
  async reconcile({ cents }, { key }) {
    if (cents > 1) return { done: { key, at: new Date() } };
    return cents > 0 ? "retry" : undefined;
  },
  run: async (_args, { key }) => ({ key, at: new Date() }),
});
tool({
  run: async (_args, { key }) => ({ key, state: "paid" as const }),
  reconcile: async (_args, { key }) => ({ done: { key, state: "paid" } }),
});
tool({ run: () => "paid", reconcile: () => ({ done: "found" }) });
tool({
  output: z.enum(["paid"]),
  reconcile: async (_args, { key }) => (key ? { done: "paid" } : null),
  run: () => "paid",
});
tool({ run: (): Json => 1, reconcile: () => ({ done: { list: [1] } }) });
tool({
  output: z.object({ ok: z.literal(true), at: z.tuple([z.int(), z.int()]) }),
  run: () => 1,
  reconcile: (_args, { key }) => (key ? { done: { ok: true, at: [1, 2] } } : null),
});
tool({ run: async () => {}, reconcile: () => ({ done: true }) });
tool({ ...tools.charge, reconcile: () => "retry" });
// @ts-expect-error: its output has a receipt
tool({ output: Receipt, run: () => ({ receipt: "a" }), reconcile: async () => ({ done: { id: 1 } }) });
// @ts-expect-error: it returns a number
tool({ run: () => 1, reconcile: () => ({ done: "1" }) });

const order = defineWorkflow({
  inputs: {
    order: "Order",
    note: "Note",
    ids: { type: "array", items: { type: "string" } },
    tone: { type: "string", default: "kind" },
  },
  agents: {
    clerk: { instructions: "Be brief.", tools: ["stock", { name: "charge", with: { cents: 1 }, wait: true }] },
  },
  triggers: { nightly: { cron: "@daily", with: { ids: [] } } },
  limits: { turns: 3 },
  steps: {
    pay: { call: "charge", with: { cents: 5 }, retry: { times: 2, delay: "1s" }, wait: { approvers: ["finance"] } },
    stock: { call: "stock", after: { any: ["pay", ["pay"]] } },
    stamp: { call: "stamp" },
    twice: { call: "double", with: { n: 2 } },
    log: { call: "log" },
    later: { call: "charge", wait: { detach: true } },
    other: { call: "from_the_project" },
    read: { prompt: "Read it", agent: { model: "a/b" }, schema: "Order" },
    all: {
      each: "inputs.ids",
      steps: {
        read: {
          prompt: "Read ${item}",
          schema: { type: "object", properties: { total: { type: "number", "x-unit": "EUR" } }, required: ["total"] },
        },
      },
      output: "${steps.read.total}",
    },
    pick: { route: "a", to: ["a", "b"], rules: [{ if: "true", to: "a" }] },
    crew: { team: "Do it", agents: ["clerk"], tasks: { one: { prompt: "Go", retry: 2 } } },
  },
  output: {
    order: "${inputs.order}",
    tone: "${inputs.tone}",
    receipt: "${steps.pay.receipt}",
    stock: "${steps.stock}",
    stamp: "${steps.stamp}",
    twice: "${steps.twice}",
    log: "${steps.log}",
    later: "${steps.later}",
    other: "${steps.other}",
    read: "${steps.read.quantity}",
    totals: "${steps.all}",
    way: "${steps.pick}",
    text: "Done: ${steps.pick}",
  },
});

const run = await engine.run(order, { order: { id: "A" }, ids: ["a"] });
if (run.status === "failed") is<string>()(run.error.code);
if (run.status === "waiting") is<null>()(run.output);
if (run.status === "completed") {
  const { output } = run;
  is<{ id: string; quantity: number }>()(output.order);
  is<string>()(output.tone);
  is<string>()(output.receipt);
  is<{ left: number } | null>()(output.stock);
  is<{ at: string; tags: string[] }>()(output.stamp);
  is<number>()(output.twice);
  is<null>()(output.log);
  is<Json>()(output.later);
  is<Json>()(output.other);
  is<number>()(output.read);
  is<number[]>()(output.totals);
  is<"a" | "b">()(output.way);
  is<string>()(output.text);
}
run satisfies Run;

const sole = await engine.run(defineWorkflow({ steps: { pay: { call: "charge" } } }));
is<{ receipt: string } | null>()(sole.output);

// @ts-expect-error: ids are text
await engine.run(order, { order: { id: "A" }, ids: [1] });
// @ts-expect-error: the order is required
await engine.run(order, { ids: [] });
// @ts-expect-error: an order has an id
await engine.run(order, { order: {}, ids: [] });
// @ts-expect-error: it has required inputs
await engine.run(order);
// @ts-expect-error: it has required inputs
await engine.start(order, undefined, { id: "a" });
const optional = defineWorkflow({
  inputs: { n: { type: "number", default: 1 } },
  steps: { n: { value: "${inputs.n}" } },
});
is<number | null>()((await engine.start(optional, undefined, { id: "a" })).output);
is<Json>()((await engine.run("by-name")).output);
await engine.run({ steps: { one: { value: 1 } } });
await engine.run(JSON.parse("{}"));
await engine.run((await engine.conversation("support")).workflow);
const talk = await engine.conversation("support");
await engine.start(talk.workflow, { [talk.input]: "Hello" });
await engine.run("by-name", { anything: new Date() });
await createEngine({ tools: { inline: (_args, ctx) => ctx.key.length } });

// @ts-expect-error: a key of the workflow
defineWorkflow({ steps: { s: { value: 1 } }, ouput: 1 });
// @ts-expect-error: a key of a step
defineWorkflow({ steps: { s: { call: "f", retyr: 3 } } });
// @ts-expect-error: a key of another kind of step
defineWorkflow({ steps: { s: { call: "f", temperature: 0 } } });
// @ts-expect-error: the kind itself
defineWorkflow({ steps: { s: { cal: "f" } } });
// @ts-expect-error: a value that is not one of the choices
defineWorkflow({ steps: { s: { call: "f", on_error: "contine" } } });
// @ts-expect-error: a key of retry
defineWorkflow({ steps: { s: { call: "f", retry: { times: 1, dealy: "1s" } } } });
// @ts-expect-error: a key of a gate
defineWorkflow({ steps: { s: { call: "f", wait: { timeout: "1d", aprovers: ["finance"] } } } });
// @ts-expect-error: a key of a nested step
defineWorkflow({ steps: { s: { each: "[1]", steps: { t: { steps: { u: { value: 1, iff: "true" } } } } } } });
defineWorkflow({
  // @ts-expect-error: a key of a gate of an agent's tool
  agents: { a: { tools: [{ name: "f", wait: { quorum: 2, wen: "true" } }] } },
  steps: { s: { value: 1 } },
});
// @ts-expect-error: a key of an inline agent
defineWorkflow({ steps: { s: { prompt: "Hi", agent: { model: "a/b", instrucions: "" } } } });
// @ts-expect-error: a key of a rule
defineWorkflow({ steps: { s: { route: 1, to: ["a"], rules: [{ if: "true", to: "a", els: "a" }] } } });
// @ts-expect-error: a key of a trigger
defineWorkflow({ triggers: { t: { cron: "@daily", timzone: "UTC" } }, steps: { s: { value: 1 } } });
// @ts-expect-error: a key of the limits
defineWorkflow({ limits: { turns: 1, tokns: 1 }, steps: { s: { value: 1 } } });
// @ts-expect-error: a keyword of an input's schema
defineWorkflow({ inputs: { a: { type: "string", defualt: "" } }, steps: { s: { value: 1 } } });
// @ts-expect-error: a keyword deep in a step's schema
defineWorkflow({ steps: { s: { prompt: "Hi", schema: { properties: { n: { type: "number", minimun: 1 } } } } } });

const rater = agent({ schema: z.object({ stars: z.number() }) });
is<number | undefined>()((await rater.run("Rate it")).output?.stars);

const declined = new ToolError("Declined", { code: "declined", permanent: true, retryAfter: "30s" });
is<string>()(declined.code);
// @ts-expect-error: there is no such option
new ToolError("Declined", { permanant: true });

// Its declaration names the types of every overload.
export const start = engine.start.bind(engine);
export const { run: runAny } = engine;
