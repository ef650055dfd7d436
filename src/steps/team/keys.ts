import * as z from "zod";
import { briefingKeys } from "../../agent/briefing-keys.js";
import { jsonSchema, modelSchema, schemaSchema, textSchema } from "../../schema/basics.js";
import { writtenPolicyKeys } from "../../schema/policy.js";

const taskSchema = z.strictObject({
  prompt: textSchema.describe("What is to be done. The goal and the results of `after` are sent with it."),
  agent: textSchema.optional().describe("One of the team's agents or workflows. Default: as `assign` says."),
  after: z
    .union([textSchema, z.array(textSchema)])
    .optional()
    .describe("The tasks whose results it needs."),
  retry: jsonSchema.optional().describe("The retry policy of this task. It overrides `task_retry`."),
});

export const teamKeys = {
  team: textSchema.describe("The goal."),
  agents: z.array(textSchema).default([]).describe("The agents that tasks may go to."),
  workflows: z.array(textSchema).default([]).describe("The workflows that tasks may go to."),
  tasks: z
    .record(z.string(), taskSchema)
    .optional()
    .describe("The tasks, by name. Default: the coordinator plans them."),
  coordinator: textSchema.optional().describe("The agent that plans, and writes the result. Default: a bare model."),
  model: modelSchema.optional().describe("The coordinator's model."),
  schema: schemaSchema.optional().describe("The result's JSON Schema, or the name of a schema that user code exports."),
  simple: textSchema.optional().describe("The agent that gets the goal, with no plan, if a model finds it simple."),
  approve: z
    .union([z.boolean(), z.strictObject(writtenPolicyKeys)])
    .optional()
    .describe("Makes the plan wait for approval: `true`, or a policy."),
  assign: z
    .enum(["capability", "least-busy", "round-robin"])
    .default("capability")
    .describe("Who gets a task that names nobody."),
  concurrency: z.int().positive().default(5).describe("How many tasks may run at once. A waiting task does not count."),
  max_tasks: z.int().positive().optional().describe("The most tasks that the coordinator may plan. Default: 20."),
  task_retry: jsonSchema.optional().describe("The retry policy of every task, written like a step's `retry`."),
  on_task_error: z
    .enum(["fail", "continue"])
    .default("fail")
    .describe(
      "`continue` skips only the tasks that depend on a failed task, and reports both in the result and under `errors`.",
    ),
  replan: z
    .int()
    .nonnegative()
    .optional()
    .describe(
      "How often the coordinator may revise the plan when a task has failed. Finished tasks are kept. Default: 0.",
    ),
  share: briefingKeys.share,
  variables: briefingKeys.variables,
  context_files: briefingKeys.context_files,
};

export type TeamKeys = z.output<z.ZodObject<typeof teamKeys>>;
export type TeamInput = z.input<z.ZodObject<typeof teamKeys>>;
