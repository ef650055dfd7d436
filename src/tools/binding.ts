import * as z from "zod";
import type { Frame } from "../engine/frame.js";
import { dataDocument } from "../workflow/document.js";
import { isObject, type Json, type JsonObject } from "../workflow/json.js";
import { APPROVAL, checkPolicy, type Policy, policyKeys } from "../workflow/policy.js";
import type { Problem } from "../workflow/problem.js";
import { Reporter } from "../workflow/reporter.js";
import { compileSchema, isStandardSchema, type Schema } from "../workflow/schema.js";
import { checkJsonSchema } from "../workflow/schema-check.js";
import { isTool, type Tool, type ToolContext } from "./tool.js";

/** A point at which a call may have to wait for a person. */
export interface Gate {
  /** Tells its question from that of the call's other gate. */
  readonly key: string;
  readonly policy: Policy;
  /** `args` is what the tool would get, and `shown` the same as JSON. */
  when(args: unknown, shown: JsonObject, frame: Frame): unknown;
}

/** A tool as one place in a workflow uses it, whatever its source. */
export interface Binding {
  readonly name: string;
  /** The same in every process that runs the definition. */
  readonly id: string;
  readonly description: string | undefined;
  /** A plain function declares nothing, so it cannot be offered to a model. */
  readonly plain: boolean;
  readonly input: Schema | undefined;
  readonly output: Schema | undefined;
  readonly idempotent: boolean;
  /** All of them apply, in order: a workflow can add a gate to a tool, and never remove the tool's own. */
  readonly gates: readonly Gate[];
  run(args: unknown, context: ToolContext): unknown;
}

const isFunction = (value: unknown): value is (...args: unknown[]) => unknown => typeof value === "function";
const functionSchema = z.custom<(...args: unknown[]) => unknown>(isFunction, "must be a function");
const sourceSchema = z.custom<NonNullable<Tool["input"]>>(
  (value) => isStandardSchema(value) || isObject(value),
  "must be a schema",
);

const toolSchema = z.strictObject({
  description: z.string().optional(),
  input: sourceSchema.optional(),
  output: sourceSchema.optional(),
  idempotent: z.boolean().optional(),
  wait: z.union([z.boolean(), z.strictObject({ ...policyKeys, when: functionSchema.optional() })]).optional(),
  run: functionSchema,
});

export function isCallable(value: unknown): boolean {
  return isTool(value) || (isFunction(value) && !isStandardSchema(value));
}

/** User code is not type-checked on its way here, and a misspelt `wait` must not let a payment through. Gives the faults, if any. */
export function bindTool(name: string, id: string, exported: unknown): Binding | Problem[] {
  if (isFunction(exported)) {
    return {
      name,
      id,
      description: undefined,
      plain: true,
      input: undefined,
      output: undefined,
      idempotent: false,
      gates: [],
      run: exported,
    };
  }
  const reporter = new Reporter(dataDocument(name, null), []);
  const tool = reporter.parse(toolSchema, isObject(exported) ? Object.fromEntries(Object.entries(exported)) : exported);
  if (!tool) return reporter.problems;
  const { when = () => true, ...policy } = typeof tool.wait === "object" ? tool.wait : {};
  checkPolicy(policy, APPROVAL, ["wait"], reporter);
  for (const schema of [tool.input, tool.output])
    if (schema && !isStandardSchema(schema)) checkJsonSchema(schema as Json, [], reporter);
  if (reporter.problems.length > 0) return reporter.problems;
  return {
    name,
    id,
    description: tool.description,
    plain: false,
    input: tool.input && compileSchema(tool.input),
    output: tool.output && compileSchema(tool.output),
    idempotent: tool.idempotent ?? false,
    gates: tool.wait ? [{ key: "tool", policy, when: (args) => when(args) }] : [],
    run: tool.run,
  };
}
