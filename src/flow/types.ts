// What a workflow in code is written against.
import type { LanguageModelV3 } from "@ai-sdk/provider";
import type { StandardSchemaV1 } from "@standard-schema/spec";
import type * as z from "zod";
import type { AgentDefinition } from "../agent/definition.js";
import type { LanguageModel } from "../models/model.js";
import type { Json, JsonObject } from "../plumbing/json.js";
import type { GivenBy, Outcome, Recorded, ResultOf, Then } from "../schema/inferred.js";
import type { policyKeys } from "../schema/policy.js";
import type { SchemaSource } from "../schema/schema.js";
import type { AgentOptions } from "../steps/agents/given-agents.js";
import type { WorkflowDefinition } from "../steps/define-workflow.js";
import type { Wait } from "../tools/call/gate.js";
import type { Tool, ToolContext, ToolFunction, UndoOptions } from "../tools/tool.js";
import type { stepKeys } from "../workflow/syntax/definition.js";
import type { InputsOf, OutputOf, WorkflowObject } from "../workflow/syntax/typed.js";
import type { ArgsOfTool, DurableTool, ReturnedBy, SdkTool } from "./ai/types.js";

// User code may load its own copy of this package, so a workflow is known by a registered symbol and not by a class.
export const WORKFLOW: unique symbol = Symbol.for("holdfast.workflow");

/** What `workflow` takes. The keys besides `input` and `run` are those of a workflow's file. */
export interface WorkflowOptions<Input extends StandardSchemaV1 | undefined = undefined, Output = unknown>
  extends Pick<WorkflowDefinition, "name" | "description" | "model" | "limits" | "queue" | "labels" | "triggers"> {
  /** The schema of the object that holds the inputs. Without one, the workflow takes none. */
  readonly input?: Input;
  /** It runs again from its beginning whenever a process takes the run up, so all that it does goes through `flow`. */
  run(input: Input extends StandardSchemaV1 ? GivenBy<Input> : Record<never, never>, flow: Flow): Output;
}

/** A workflow in code. */
export interface Workflow<Input = unknown, Output = unknown> {
  readonly [WORKFLOW]: {
    readonly options: WorkflowOptions<StandardSchemaV1 | undefined>;
    /** Where `workflow` was called, if the stack says. */
    readonly origin: { readonly file: string; readonly line: number; readonly column: number } | undefined;
  };
  /** Carries its types. No value has this key. */
  readonly "~types"?: { readonly input: Input; readonly output: Output };
}

export interface StepOptions {
  /** More attempts after a thrown error: a count, or `{times, delay, backoff, max_delay, jitter}`. */
  readonly retry?: z.input<typeof stepKeys.retry>;
  /** The time limit for one attempt. Time spent waiting does not count. */
  readonly timeout?: string | undefined;
  /** Its code may run again, with the same `ctx.key`, when its outcome is unknown. */
  readonly idempotent?: boolean | undefined;
}

/** Takes a call back after a failure or a cancel. It gets what is recorded of the call's result. */
export type Undo<Result> =
  | ((result: Result, context: ToolContext) => unknown)
  | (UndoOptions<{ readonly result: Result }> & { run(result: Result, context: ToolContext): unknown });

export interface CallOptions<Args = JsonObject, Result = Json> extends StepOptions {
  /** `true` uses the tool's own `undo`. */
  readonly undo?: boolean | Undo<Result> | undefined;
  /** Makes the call wait for approval, on top of any gate that the tool has. */
  readonly wait?: boolean | Omit<Wait<Args>, "detach"> | undefined;
}

export interface PromptOptions<Schema extends SchemaSource | undefined = undefined>
  extends StepOptions,
    Omit<AgentDefinition, keyof StepOptions | AgentOnly | "tools" | "schema"> {
  readonly prompt: string;
  /** `true` uses the `undo` of each tool that the model called. */
  readonly undo?: boolean | Undo<Json> | undefined;
  /** An agent's name, or the agent. Default: a bare model. */
  readonly agent?: string | AgentOptions | undefined;
  /** Names, the project's tools, or any tools by name. */
  readonly tools?:
    | readonly (NonNullable<AgentDefinition["tools"]>[number] | Tool)[]
    | Readonly<Record<string, Tool>>
    | undefined;
  readonly schema?: Schema;
  /** Images and PDFs: paths, or `data:` URLs. */
  readonly attach?: Json | undefined;
  /** What whoever approves one of its tool calls is shown. */
  readonly show?: Json | undefined;
  /** The conversation that this one continues. */
  readonly history?: "session" | { readonly run: string; readonly step: string } | undefined;
}

export type AgentOnly = "$schema" | "name" | "description" | "instructions" | "before_run" | "after_run" | "connection";

export interface AskOptions<Action extends string = string, Schema extends SchemaSource | undefined = undefined>
  extends z.input<z.ZodObject<typeof policyKeys>> {
  readonly ask: string;
  /** What the person is shown with it. */
  readonly show?: unknown;
  /** What they may choose: a list, or a map to what each means. `[]` takes free text. Default: approve and reject. */
  readonly actions?: readonly Action[] | Readonly<Record<Action, string>> | undefined;
  /** The schema of the answer's `value`. */
  readonly schema?: Schema;
  /** The action that an empty reply in free text means. */
  readonly blank?: NoInfer<Action> | undefined;
  /** The model that maps a reply in free text to one of the actions. */
  readonly model?: string | undefined;
}

export interface AskResult<Action extends string = string, Value = Json> {
  /** Null if the question had no actions. */
  action: [Action] extends [never] ? null : Action;
  text: string;
  /** Null if the answer gave none, as a rejection need not. */
  value: Value | null;
  by: string | null;
  at: string;
}

export interface ModelOptions extends Omit<StepOptions, "idempotent"> {
  /** The name of its loops in the run. Default: `ai`. */
  readonly step?: string | undefined;
  /** The models to ask, in order, when the one before cannot answer. */
  readonly fallback?: string | readonly string[] | undefined;
  /** Merged into the request's body as they are. */
  readonly params?: JsonObject | undefined;
}

export interface EachOptions<OnError extends "fail" | "continue" = "fail" | "continue"> {
  /** How many items may run at once. A waiting item does not count, unless this is 1. Default: 8. */
  readonly concurrency?: number | undefined;
  /** `continue` gives null for a failed item. Default: `fail`, which stops the other items. */
  readonly on_item_error?: OnError | undefined;
}

/** What a caller passes to a tool or a function, and what that then gets. */
type Passed<Callee> = Callee extends (args: infer Args, context: never) => unknown
  ? Args
  : Callee extends Tool<never, unknown, infer Args>
    ? Args
    : Readonly<Record<string, unknown>>;
type Received<Callee> = Callee extends { run(args: infer Args, context: never): unknown }
  ? Args
  : Callee extends string
    ? JsonObject
    : Passed<Callee>;

type InputOf<Other> =
  Other extends Workflow<infer Input>
    ? Input
    : Other extends WorkflowObject
      ? InputsOf<Other>
      : Readonly<Record<string, unknown>>;
type ResultOfWorkflow<Other> =
  Other extends Workflow<unknown, infer Output> ? Output : Other extends WorkflowObject ? OutputOf<Other> : Json;

/**
 * The durable calls of a workflow. Each has a name, which is its place in the run, and gives a copy of what is recorded.
 * A call that has ended is not made again: replay gives its recorded result.
 */
export interface Flow {
  /** What expressions know as `run`. */
  readonly run: {
    readonly id: string;
    readonly origin: string;
    readonly generation: number;
    readonly started_at: string;
    readonly session: string | null;
    readonly user: string | null;
  };

  /** Runs a function once, and records what it returns. */
  step<Result>(
    name: string,
    work: (context: ToolContext) => Result,
    options?: StepOptions & { readonly undo?: NoInfer<Undo<Recorded<Outcome<Result>>>> | undefined },
  ): Promise<Recorded<Outcome<Result>>>;

  /** Calls a tool or a function, or the one that has this name in the project. It is validated and gated. */
  call<Callee extends Tool | ToolFunction | string>(
    name: string,
    tool: Callee,
    ...rest: Then<Passed<Callee>, CallOptions<Received<Callee>, ResultOf<Callee>>>
  ): Promise<ResultOf<Callee>>;

  /** Asks a model or an agent, and gives its text, or the value that fits `schema`. */
  prompt<const Schema extends SchemaSource>(
    name: string,
    options: PromptOptions<Schema> & { readonly schema: Schema },
  ): Promise<GivenBy<Schema>>;
  prompt<const Schema extends SchemaSource>(
    name: string,
    options: PromptOptions & { readonly agent: { readonly schema: Schema; readonly afterRun?: undefined } },
  ): Promise<GivenBy<Schema>>;
  prompt(
    name: string,
    options: PromptOptions & {
      readonly agent?: { readonly schema?: undefined; readonly afterRun?: undefined } & AgentOptions;
    },
  ): Promise<string>;
  /** An agent in a file may have a schema of its own. */
  prompt(name: string, options: PromptOptions): Promise<Json>;

  /** Waits for a person, or a signal. Throws `expired` if the deadline passes with no default. */
  ask<const Action extends string = "approve" | "reject", const Schema extends SchemaSource | undefined = undefined>(
    name: string,
    options: AskOptions<Action, Schema>,
  ): Promise<AskResult<Action, Schema extends undefined ? null : GivenBy<Schema>>>;

  /** Waits for a duration such as `2d`, for so many milliseconds, or until a time. */
  sleep(name: string, until: string | number | Date): Promise<null>;

  /** Runs a function for every item, and gives the results in item order. Each item has a flow of its own. */
  each<Item, Result, OnError extends "fail" | "continue" = "fail">(
    name: string,
    items: readonly Item[],
    work: (item: Item, flow: Flow, index: number) => Result,
    options?: EachOptions<OnError>,
  ): Promise<(Recorded<Awaited<Result>> | (OnError extends "continue" ? null : never))[]>;

  /** Runs another workflow as part of this run: one in code, a definition, or the one that has this name. */
  workflow<Other extends Workflow | WorkflowObject | string>(
    name: string,
    workflow: Other,
    ...rest: Then<InputOf<Other>, StepOptions & { readonly undo?: Undo<ResultOfWorkflow<Other>> | undefined }>
  ): Promise<ResultOfWorkflow<Other>>;

  /** A model for `generateText` and `streamText` whose every request is recorded. Default: the workflow's model. */
  model(model?: string | LanguageModel, options?: ModelOptions): LanguageModelV3;

  /** The same tools for such a loop, with every call recorded and gated. They may be the AI SDK's, or ours. */
  tools<Tools extends Readonly<Record<string, SdkTool | Tool>>>(
    tools: Tools,
    options?: NoInfer<{
      readonly [Name in keyof Tools]?: Omit<
        CallOptions<ArgsOfTool<Tools[Name]>, Recorded<ReturnedBy<Tools[Name]>>>,
        "retry"
      >;
    }>,
  ): { -readonly [Name in keyof Tools]: DurableTool<Tools[Name]> };

  /** Ends the function, and starts the run again on an empty journal. `input` holds the inputs that change. */
  continue(input?: Readonly<Record<string, unknown>>): Promise<never>;

  /** The time at which the code got its latest result, in milliseconds since 1970. It is the same on replay. */
  now(): number;

  /** A number from 0 up to 1 that is the same on replay. It follows from the run's id, so make no secret of it. */
  random(): number;

  /** False in a run that had passed this point before the code had this patch, and true in every other. */
  patched(name: string): boolean;

  /**
   * Has a function run once when this workflow or item has ended, however it ends. Unlike a `finally` block, it also runs
   * if the code is stopped from outside, as by another item's failure.
   */
  finally(
    name: string,
    work: (context: ToolContext) => unknown,
    options?: UndoOptions<Record<never, never>>,
  ): Promise<null>;

  /** Runs a function whose calls start even after a cancel. */
  cleanup<Result>(work: (flow: Flow) => Result): Promise<Awaited<Result>>;
}
