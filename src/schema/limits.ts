import * as z from "zod";

export const DEFAULT_LIMITS = {
  definition: 4_000_000,
  steps: 10_000,
  nesting: 32,
  value: 32_000_000,
  journal: 64_000_000,
  items: 1_000_000,
  turns: 25,
  delegation: 3,
  visits: 100,
  question: 204_800,
  expression: 10_000_000,
  recoveries: 10,
  tokens: Infinity,
  cost: Infinity,
};

export type Limits = Readonly<typeof DEFAULT_LIMITS>;

const MEANINGS: Record<keyof Limits, string> = {
  definition: "Bytes in one workflow or agent file, with aliases expanded. Set it in holdfast.yaml.",
  steps: "Steps in a workflow, counting nested ones and those of its sub-workflows.",
  nesting: "Depth of blocks and sub-workflows.",
  value: "Bytes in the inputs, or in one result: of a call, an expression, a whole `each` or the run.",
  journal: "Bytes in the journal of one run. Nothing more starts once they are used. A sub-workflow cannot change it.",
  items: "Items in one `each`, and passes in one `loop`.",
  turns: "Model calls in one agent step.",
  delegation: "Depth of delegation from one agent to another.",
  visits: "Times that `again` may run one step.",
  question: "Bytes in one question or answer. An answer is held to the limit in holdfast.yaml, not its workflow's.",
  expression: "Work in one expression: about one unit for each list item that it visits or builds.",
  recoveries: "Times that a run may be recovered after a crash without making progress.",
  tokens:
    "Input and output tokens in one run. No model call starts once they are used, or set aside by calls in flight.",
  cost: "What one run's model calls may cost, in the currency of `prices`. It works as `tokens` does, and every model needs a price.",
};

function limit(name: keyof Limits): z.ZodExactOptional<z.ZodNumber> {
  const usual = Number.isFinite(DEFAULT_LIMITS[name])
    ? String(DEFAULT_LIMITS[name]).replace(/\B(?=(\d{3})+$)/g, ",")
    : "none";
  return (name === "cost" ? z.number() : z.int())
    .positive()
    .exactOptional()
    .describe(`${MEANINGS[name]} Default: ${usual}.`);
}

const names = Object.keys(DEFAULT_LIMITS) as (keyof Limits)[];

export const limitsSchema = z.strictObject(
  Object.fromEntries(names.map((name) => [name, limit(name)])) as Record<keyof Limits, ReturnType<typeof limit>>,
);
