import * as z from "zod";
import { digestOf } from "../../kernel/journal/digest.js";
import type { Effect } from "../../kernel/program/attempt.js";
import { isObject, type Json, type JsonObject } from "../../plumbing/json.js";
import type { Problem } from "../../plumbing/problem.js";
import { compileSchema, isStandardSchema, type Schema } from "../../schema/schema.js";
import { codeThrottleSchema, type Limits } from "../../throttle/limits.js";
import { Reporter } from "../../workflow/check/reporter.js";
import { checkJsonSchema } from "../../workflow/check/schema-check.js";
import type { Frame } from "../../workflow/run/frame.js";
import { type Retry, stepKeys } from "../../workflow/syntax/definition.js";
import { dataDocument } from "../../workflow/syntax/document.js";
import type { SecretSpot } from "../secrets/marker.js";
import type { NeededSecrets } from "../secrets/secrets.js";
import { isTool, type Tool, type ToolContext } from "../tool.js";
import { type Gate, toolGates, toolWaitSchema } from "./gate.js";
import { runUserCode } from "./run-user-code.js";
import type { Call } from "./tool-call.js";

/** A tool as its source gives it: user code, a built-in, an MCP server or an HTTP endpoint. */
export interface Source {
  readonly name: string;
  readonly description: string | undefined;
  /** A plain function declares nothing, so it cannot be offered to a model. */
  readonly plain: boolean;
  /** It is a function or a `tool()` of the project's own. */
  readonly userCode?: true | undefined;
  readonly input: Schema | undefined;
  readonly output: Schema | undefined;
  readonly idempotent: boolean | ((args: JsonObject) => boolean);
  /** All of them apply, in order: a workflow can add a gate to a tool, and never remove the tool's own. */
  readonly gates: readonly Gate[];
  /** Stands for whatever shapes the call besides its name and arguments, such as a URL in the settings. */
  readonly digest?: string | undefined;
  /** The arguments that only a workflow can set. */
  readonly reserved?: readonly string[] | undefined;
  /** The secrets that it is sure to read. */
  readonly needs?: readonly string[] | undefined;
  /** Throws if this process lacks something else that it needs. */
  readonly preflight?: (() => unknown) | undefined;
  /** Why it cannot be used as it is written, and the fix. */
  readonly fault?: readonly [message: string, hint: string] | undefined;
  /** All of them apply, the narrowest first. */
  readonly throttles?: readonly ToolThrottle[] | undefined;
  /** What its service knows the caller by, if Holdfast itself sends its requests. Calls that share it are paused together. */
  readonly credential?: ((args: JsonObject) => unknown) | undefined;
  /** A durable wait between the gates and the call. */
  readonly before?: ((args: unknown, frame: Frame) => Promise<unknown>) | undefined;
  /** For a call that may take several requests, with durable waits between them. `request` makes each. */
  readonly around?: ((frame: Frame, call: Effect, request: () => Promise<Json>) => Promise<Json>) | undefined;
  readonly reconcile?: ((args: unknown, context: ToolContext) => unknown) | undefined;
  /** Takes a call back. It is called with `{args, result}`. */
  readonly undo?: { readonly source: Source; readonly retry: Retry | undefined } | undefined;
  run(args: unknown, context: ToolContext, call: Call): unknown;
}

export interface ToolThrottle extends Limits {
  /** Tells a tool's from a server's of the same name. */
  readonly owner: "tool" | "mcp";
  readonly name: string;
  /** For one that `tool()` declares: stands for that tool, where it has no name that every caller uses. */
  readonly code?: string | undefined;
  readonly key?: string | ((args: unknown) => unknown) | undefined;
}

/** A tool as one place in a workflow uses it, whatever its source. */
export interface Binding extends Source {
  /** The same in every process that runs the definition. */
  readonly id: string;
  readonly secrets: NeededSecrets;
  /** Where that place wrote `{$secret: NAME}` among the arguments. */
  readonly spots?: readonly SecretSpot[] | undefined;
  /** Its name is only that of the step which calls it. */
  readonly anonymous?: boolean | undefined;
}

/** Code that declares nothing about itself. */
export const PLAIN_CODE: Omit<Source, "name" | "run"> = {
  description: undefined,
  plain: true,
  input: undefined,
  output: undefined,
  idempotent: false,
  gates: [],
};

/** A step's own word beats the tool's. */
export function isIdempotent({ idempotent }: Source, args: JsonObject, frame: Frame): boolean {
  return frame.idempotent ?? (typeof idempotent === "function" ? idempotent(args) : idempotent);
}

export const isFunction = (value: unknown): value is (...args: unknown[]) => unknown => typeof value === "function";
const functionSchema = z.custom<(...args: unknown[]) => unknown>(isFunction, "must be a function");
const sourceSchema = z.custom<NonNullable<Tool["input"]>>(
  (value) => isStandardSchema(value) || isObject(value),
  "must be a schema",
);

export const undoSchema = z.strictObject({
  run: functionSchema,
  wait: toolWaitSchema.optional(),
  idempotent: z.boolean().optional(),
  retry: stepKeys.retry,
});

/** An undo as it is written: a function, or that with its options. */
export const writtenUndoSchema = z.preprocess((undo) => (isFunction(undo) ? { run: undo } : undo), undoSchema);

/** An undo or a `finally` as a tool. `argumentsOf` makes of the tool's arguments what the function gets before `ctx`. */
export function cleanupSource(
  name: string,
  undo: z.output<typeof undoSchema>,
  argumentsOf: (given: Readonly<Record<string, unknown>>) => unknown[],
  reporter: Reporter,
): NonNullable<Source["undo"]> {
  const source: Source = {
    ...PLAIN_CODE,
    name,
    userCode: true,
    idempotent: undo.idempotent ?? false,
    gates: toolGates(name, undo.wait, reporter),
    run: (given, context, call) =>
      runUserCode(() => undo.run(...argumentsOf(isObject(given) ? given : {}), context), call),
  };
  return { source, retry: undo.retry };
}

const toolSchema = z.strictObject({
  description: z.string().optional(),
  input: sourceSchema.optional(),
  output: sourceSchema.optional(),
  idempotent: z.boolean().optional(),
  secrets: z.array(z.string()).optional(),
  wait: toolWaitSchema.optional(),
  throttle: z.lazy(codeThrottleSchema).optional(),
  run: functionSchema,
  reconcile: functionSchema.optional(),
  undo: writtenUndoSchema.optional(),
});

export function isCallable(value: unknown): boolean {
  return isTool(value) || (isFunction(value) && !isStandardSchema(value));
}

/** User code is not type-checked on its way here, and a misspelt `wait` must not let a payment through. Gives the faults, if any. */
export function bindTool(name: string, exported: unknown): Source | Problem[] {
  if (isFunction(exported)) {
    return {
      ...PLAIN_CODE,
      name,
      userCode: true,
      run: (args, context, call) => runUserCode(() => exported(args, context), call),
    };
  }
  const reporter = new Reporter(dataDocument(name, null), []);
  const tool = reporter.parse(toolSchema, isObject(exported) ? Object.fromEntries(Object.entries(exported)) : exported);
  if (!tool) return reporter.problems;
  const gates = toolGates(name, tool.wait, reporter);
  const undo = tool.undo && cleanupSource(`${name}.undo`, tool.undo, ({ result, args }) => [result, args], reporter);
  for (const schema of [tool.input, tool.output])
    if (schema && !isStandardSchema(schema)) checkJsonSchema(schema as Json, [], reporter);
  if (reporter.problems.length > 0) return reporter.problems;
  return {
    name,
    description: tool.description,
    plain: false,
    userCode: true,
    input: tool.input && compileSchema(tool.input),
    output: tool.output && compileSchema(tool.output),
    idempotent: tool.idempotent ?? false,
    gates,
    throttles: tool.throttle && [
      { ...tool.throttle, owner: "tool", name, code: digestOf([tool.description, String(tool.run), tool.throttle]) },
    ],
    needs: tool.secrets,
    undo,
    reconcile: tool.reconcile?.bind(tool),
    run: (args, context, call) => runUserCode(() => tool.run(args, context), call),
  };
}
