import * as z from "zod";

export const DEFAULT_LIMITS = {
  definition: 4_000_000,
  steps: 10_000,
  nesting: 32,
  value: 32_000_000,
  items: 1_000_000,
  turns: 25,
  visits: 100,
  question: 204_800,
  expression: 10_000_000,
  recoveries: 10,
  tokens: Infinity,
};

export type Limits = Readonly<typeof DEFAULT_LIMITS>;

const limit = (meaning: string) => z.int().positive().exactOptional().describe(meaning);

export const limitsSchema = z.strictObject({
  definition: limit("Bytes in one workflow or agent file, with aliases expanded. Set it in holdfast.yaml."),
  steps: limit("Steps in a workflow, counting nested ones and those of its sub-workflows."),
  nesting: limit("Depth of blocks and sub-workflows."),
  value: limit("Bytes in the inputs, or in one result of a call or an expression."),
  items: limit("Items in one `each`, and passes in one `loop`."),
  turns: limit("Model calls in one agent step."),
  visits: limit("Times that `again` may run one step."),
  question: limit("Bytes in one question or answer."),
  expression: limit("Work in one expression: about one unit for each list item that it visits or builds."),
  recoveries: limit("Times in a row that a run may be recovered from a dead process without finishing an effect."),
  tokens: limit("Input and output tokens in one run."),
} satisfies Record<keyof Limits, z.ZodType>);
