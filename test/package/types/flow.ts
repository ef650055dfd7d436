import { Cancelled, createEngine, defineWorkflow, type Flow, type Json, tool, type Workflow, workflow } from "holdfast";
import { z } from "zod";
import { is } from "./is.js";

const charge = tool({
  input: z.object({ cents: z.int(), currency: z.string().default("EUR") }),
  run: async ({ cents, currency }) => ({ id: `${cents} ${currency}`, at: new Date() }),
});

const double = workflow({ input: z.object({ n: z.number() }), run: ({ n }) => n * 2 });
const greet = defineWorkflow({ inputs: { name: "string" }, steps: { hello: { prompt: "Greet ${inputs.name}" } } });

const shared = (flow: Flow) => flow.step("shared", () => true);

const order = workflow({
  input: z.object({ order: z.string(), rush: z.boolean().default(false), due: z.coerce.date().optional() }),
  async run(input, flow) {
    is<{ order: string; rush: boolean; due?: string | undefined }>()(input);
    is<{ key: string; at: string }>()(await flow.step("a", async (ctx) => ({ key: ctx.key, at: new Date() })));
    is<null>()(await flow.step("b", () => {}, { retry: { times: 2 }, timeout: "1s", idempotent: true }));
    is<boolean>()(await shared(flow));

    const receipt = await flow.call("pay", charge, { cents: 5 }, { wait: { when: ({ currency }) => currency !== "" } });
    is<{ id: string; at: string }>()(receipt);
    is<number>()(await flow.call("plain", ({ n }: { n: number }) => n + 1, { n: 1 }));
    is<Json>()(await flow.call("named", "read_file", { path: "a" }));
    // @ts-expect-error: cents is a number.
    await flow.call("pay", charge, { cents: "5" });
    // @ts-expect-error: it needs arguments.
    await flow.call("pay", charge);
    // @ts-expect-error: there is no such option.
    await flow.step("c", () => 1, { retries: 2 });

    is<string>()(await flow.prompt("text", { prompt: "Hi", tools: [charge, "http"] }));
    is<string>()(await flow.prompt("inline", { prompt: "Hi", agent: { instructions: "Be brief", tools: { charge } } }));
    is<number>()(await flow.prompt("own", { prompt: "Hi", agent: { schema: z.number() } }));
    is<Json>()(await flow.prompt("file", { prompt: "Hi", agent: "clerk" }));
    is<{ risky: boolean }>()(await flow.prompt("risk", { prompt: "Rate", schema: z.object({ risky: z.boolean() }) }));

    is<"approve" | "reject">()((await flow.ask("ok", { ask: "Ship?", approvers: ["finance"], timeout: "2d" })).action);
    is<"now" | "later">()((await flow.ask("when", { ask: "When?", actions: ["now", "later"] })).action);
    const { action, value } = await flow.ask("n", { ask: "How many?", actions: [], schema: z.int() });
    is<[null, number | null]>()<[typeof action, typeof value]>([action, value]);

    is<number[]>()(await flow.each("all", ["a"], (item, flow, index) => flow.step("n", () => item.length + index)));
    is<(string | null)[]>()(await flow.each("some", [1], (n) => String(n), { on_item_error: "continue" }));
    is<number>()(await flow.workflow("twice", double, { n: 1 }));
    is<string>()(await flow.workflow("greet", greet, { name: "Dana" }));
    // @ts-expect-error: n is a number.
    await flow.workflow("twice", double, { n: "1" });

    try {
      await flow.sleep("nap", "2d");
    } catch (error) {
      await flow.finally("unlock", ({ key }) => key.length, { retry: 2, idempotent: true });
      // @ts-expect-error: it takes no timeout.
      await flow.finally("close", () => {}, { timeout: "1s" });
      if (error instanceof Cancelled) is<number>()(await flow.cleanup((flow) => flow.step("free", () => 1)));
    }
    return { receipt, at: new Date() };
  },
});

const engine = await createEngine({ workflows: [order, double] });
const run = await engine.run(order, { order: "A-1" });
if (run.status === "completed") is<{ receipt: { id: string; at: string }; at: string }>()(run.output);
is<number | null>()((await engine.start(double, { n: 1 })).output);
is<string | null>()((await engine.run(workflow({ run: async () => "no inputs" }))).output);
// @ts-expect-error: it needs an order.
await engine.run(order);
// @ts-expect-error: it needs an order.
await engine.start(order);
const lenient = workflow({ input: z.object({ n: z.number().default(1) }), run: ({ n }) => n });
is<number | null>()((await engine.run(lenient, undefined, { id: "a" })).output);
const runAny = <Input, Output>(given: Workflow<Input, Output>, input: Input) => engine.run(given, input);
is<number | null>()((await runAny(double, { n: 1 })).output);
// @ts-expect-error: order is text.
await engine.run(order, { order: 1 });
// @ts-expect-error: there is no such input.
await engine.run(order, { order: "A-1", rushed: true });
// @ts-expect-error: the key is "input".
workflow({ inputs: z.object({}), run: () => 1 });

// A library's declarations must be able to name what its generic helpers give.
export const stepOf = <Result>(flow: Flow, work: () => Result) => flow.step("a", work);
export const workflowOf = <Result>(work: () => Result) => workflow({ run: work });
export const toolOf = <Input extends z.ZodType>(input: Input) => tool({ input, run: () => 1 });
export const promptOf = <Schema extends z.ZodType>(flow: Flow, schema: Schema) =>
  flow.prompt("a", { prompt: "Hi", schema });
