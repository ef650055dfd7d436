import type { StandardSchemaV1 } from "@standard-schema/spec";
import type * as z from "zod";
import type { Decision } from "../kernel/run.js";
import type { Json, JsonObject } from "../plumbing/json.js";
import type { AcceptedBy, Giving, Outcome, Recorded } from "../schema/inferred.js";
import type { SchemaSource } from "../schema/schema.js";
import type { stepKeys } from "../workflow/syntax/definition.js";
import type { Wait } from "./call/gate.js";

export interface ToolContext {
  /** The run's id and the call's path. It is the same on every attempt, so use it as an idempotency key. */
  readonly key: string;
  /** Aborts on a timeout or a cancel. */
  readonly signal: AbortSignal;
  readonly runId: string;
  readonly user: string | undefined;
  /** For a tool with `wait.decides`: the answer, whatever it was. Undefined if nobody had to be asked. */
  readonly decision: Decision | undefined;
  /**
   * A copy of the workflow's state. Keys that the call changes commit with its result. If one of those was changed from
   * elsewhere meanwhile, the call fails with `state_race` and overwrites nothing.
   */
  readonly state: Record<string, Json>;
  /** Changes a state key from the value that it has when the result commits, so calls that run at once all count. */
  update<Value extends Json = Json>(key: string, change: (value: Value) => Value): void;
  /**
   * A secret's value for the run's user. It is masked in all that the call returns or throws. Throws if it is not set.
   * It gives a promise only when the engine's `secrets` function does.
   */
  secret(name: string): string | Promise<string>;
  /**
   * Tells whoever watches the run how the call is going, as a `tool.progress` event. Give it text or JSON. It is cut at 16 kB.
   * Call it as often as you like: frequent reports are thinned, and the last is always kept. It never throws.
   */
  progress(value: unknown): void;
}

export interface Throttle<Args = JsonObject> {
  /** The most calls in any period of that length, such as `5/s` or `100/10m`. */
  readonly rate?: string;
  /** The most calls at once. */
  readonly concurrency?: number;
  /** The limits apply separately to each value. As text, it is an expression such as `${args.account}`. */
  readonly key?: string | ((args: Args) => Json);
}

export type ArgsOf<Input> = Input extends StandardSchemaV1 ? StandardSchemaV1.InferOutput<Input> : JsonObject;

/** The call took effect and this is its result, or it did not and can no longer, or the service cannot tell. */
export type Reconciled<Result = unknown> = { readonly done: Result } | "retry" | null | undefined;

/** How an undo is run. It is a call like any other, named after what it undoes, such as `charge.undo`. */
export interface UndoOptions<Args> {
  readonly wait?: boolean | Wait<Args>;
  /** It may run again, with the same `ctx.key`, when its outcome is unknown. */
  readonly idempotent?: boolean;
  readonly retry?: z.input<typeof stepKeys.retry>;
}

/** Takes back one call of a tool. `result` and `args` are as they were recorded. */
export type ToolUndo<Args, Result> =
  | { run(result: Result, args: Args, context: ToolContext): unknown }["run"]
  | (UndoOptions<{ readonly args: Args; readonly result: Result }> & {
      run(result: Result, args: Args, context: ToolContext): unknown;
    });

export interface ToolDefinition<
  Input extends SchemaSource = SchemaSource,
  Args = ArgsOf<Input>,
  Output extends SchemaSource = SchemaSource,
  Returned = unknown,
> {
  /** What a model is told that it does. */
  readonly description?: string;
  /** Any Standard Schema, or a JSON Schema. Arguments are validated before anything else sees them. */
  readonly input?: Input;
  /** The schema of its result. The checker uses it to follow fields. */
  readonly output?: Output;
  /** It may run again, with the same `ctx.key`, when a crash or a timeout leaves its outcome unknown. */
  readonly idempotent?: boolean;
  /** The secrets that it reads. `check` lists them, and a run that lacks one is refused before it starts. */
  readonly secrets?: readonly string[];
  readonly wait?: boolean | Wait<Args>;
  /** Limits on its calls, across all processes on the store. One in holdfast.yaml replaces it. */
  readonly throttle?: Throttle<Args>;
  /** An async generator reports each value that it yields. Its result is what it returns, or else the last of those. */
  run(args: Args, context: ToolContext): Returned;
  /**
   * Asks the service what became of a call whose outcome is unknown. `context.key` is that call's. If it gives nothing,
   * throws or takes more than 30 seconds, a person is asked.
   */
  reconcile?(
    args: Args,
    context: ToolContext,
  ): NoInfer<Reconciled<Found<Output, Returned>> | PromiseLike<Reconciled<Found<Output, Returned>>>>;
  /** Takes a call back after a failure or a cancel, in a step that has `undo: true`. */
  readonly undo?: NoInfer<ToolUndo<Recorded<Args>, Recorded<ToolResult<Output, Returned>>>>;
}

// User code may load its own copy of this package, so a tool is known by a registered symbol and not by a class.
const TOOL: unique symbol = Symbol.for("holdfast.tool");

/** `Passed` is what a caller gives it, and `Args` is what its schema makes of that. */
export interface Tool<Args = never, Result = unknown, Passed = unknown>
  extends Omit<ToolDefinition<SchemaSource, Args>, "undo">,
    Giving<Result> {
  /** Its types were checked when it was declared. These let a tool be spread into another. */
  readonly undo?: ToolUndo<unknown, unknown>;
  readonly [TOOL]: true;
  /** Carries a type. No value has this key. */
  readonly "~passed"?: Passed;
}

/** A result is validated and not transformed, so it has the type that `output` accepts. Without one, it is what `run` returns. */
type ToolResult<Output, Returned> = [Output] extends [never] ? Outcome<Returned> : AcceptedBy<Output>;

/** What `reconcile` may give for a result. A tool that returns nothing must give something, so that can be anything. */
type Found<Output, Returned> = [Output] extends [never]
  ? [Exclude<Outcome<Returned>, void>] extends [never]
    ? unknown
    : Widened<Outcome<Returned>> | Widened<Recorded<Outcome<Returned>>>
  : Widened<AcceptedBy<Output>>;

/** TypeScript widens the literals that `reconcile` returns before it knows the result's type, so only a schema can check those. */
type Widened<Value> = Value extends string
  ? string
  : Value extends number
    ? number
    : Value extends boolean
      ? boolean
      : Value extends Date
        ? Value
        : Value extends readonly (infer Item)[]
          ? readonly Widened<Item>[]
          : Value extends object
            ? { [Key in keyof Value]: Widened<Value[Key]> }
            : Value;

/** A plain function, which a `call` step can run and a model cannot. */
export type ToolFunction = (args: never, context: ToolContext) => unknown;

/** Declares a tool: a function that a step can call and a model can be offered. */
export function tool<
  Input extends SchemaSource = JsonObject,
  Args = ArgsOf<Input>,
  const Output extends SchemaSource = never,
  Returned = unknown,
>(
  definition: ToolDefinition<Input, Args, Output, Returned>,
): Tool<Args, ToolResult<Output, Returned>, Input extends StandardSchemaV1 ? AcceptedBy<Input> : Args> {
  return { ...(definition as Omit<typeof definition, "undo">), [TOOL]: true };
}

export function isTool(value: unknown): value is Tool {
  return typeof value === "object" && value !== null && TOOL in value;
}
