import type { Lock, LocksWanted } from "../../kernel/locks.js";
import type { Json, JsonObject, Trail } from "../../plumbing/json.js";
import type { Labels } from "../../schema/labels.js";
import type { Limits } from "../../schema/limits.js";
import type { Values } from "../expression/expression.js";
import type { Shape } from "../expression/shape.js";
import type { Template } from "../expression/template.js";
import type { Retry } from "../syntax/definition.js";
import type { Document } from "../syntax/document.js";
import type { CronKeys, WebhookKeys } from "../syntax/triggers.js";
import type { Inputs } from "./inputs.js";

// A plan is a checked definition, ready to run. `Run` is the type of a step's run function, which the engine chooses.

export interface Plan<Run> {
  readonly name: string;
  /** From the project's root. */
  readonly file: string;
  readonly description: string | undefined;
  readonly inputs: Inputs;
  readonly startChecks: readonly StartCheck[];
  /** The initial state. */
  readonly state: Template;
  /** The limits that this workflow sets itself. */
  readonly limits: Partial<Limits>;
  readonly queue: AtStart<Lock> | undefined;
  readonly labels: AtStart<Labels> | undefined;
  /** It has a `continue` step. */
  readonly continues: boolean;
  readonly triggers: readonly Trigger[];
  readonly block: Block<Run>;
  /** For a workflow in code: what runs in the place of its block, which is empty. */
  readonly code: Run | undefined;
  /** How many steps it holds and how deeply they nest, sub-workflows included. */
  readonly size: number;
  readonly depth: number;
}

/** Throws if a run must not start with the inputs in `values`. The run of one that is `detach`ed is another process's. */
export type StartCheck = (start: {
  readonly values: Values;
  readonly trusted: boolean;
  readonly detach: boolean;
}) => unknown;

/** Works something out for a new run, such as the lock that it needs. It throws `bad_inputs` if that cannot be done. */
export type AtStart<Result> = (
  inputs: JsonObject,
  run: Pick<LocksWanted, "user" | "session">,
  limits: Limits,
) => Promise<Result>;

export interface Block<Run> {
  /** In file order. */
  readonly steps: readonly Step<Run>[];
  readonly positions: ReadonlyMap<string, number>;
  readonly output: Template | undefined;
  readonly finally?: Deferred<Run> | undefined;
  /** Set if its result is the answer to its last step. */
  readonly choice?: Behaviour<Run>["choice"];
  shape(): Shape;
}

/** An `undo`, as a block of one step, or a `finally`. */
export interface Deferred<Run> {
  readonly kind: "undo" | "finally";
  /** Where it is written. It is the same in every process that runs the definition. */
  readonly place: string;
  readonly block: Block<Run>;
  /** What its expressions read, such as `item` or `steps.pay`. */
  readonly uses: ReadonlySet<string>;
  /** Older undos go on if it fails. */
  readonly optional: boolean;
  /** The file and the own limits of its workflow. */
  readonly file: string;
  readonly limits: Partial<Limits> | undefined;
}

/** A step ending in an outcome, or succeeding if none is named. */
export interface StepOutcome {
  readonly step: string;
  readonly outcome: string | undefined;
}

export type Condition = StepOutcome | { readonly all: readonly Condition[] } | { readonly any: readonly Condition[] };

/** What a kind of step makes of its own keys. */
export interface Behaviour<Run> {
  readonly run: Run;
  readonly shape?: () => Shape;
  readonly outcomes?: readonly string[];
  /** The outcome that a result stands for. */
  readonly outcomeOf?: (result: Json) => string | undefined;
  /** The `feedback` that a result gives when it fires an `again`. */
  readonly feedbackOf?: (result: Json) => string;
  /** The step asks a question with a deadline, and gives this result if it passes and `expired` is named. */
  readonly expiry?: Json;
  /** A person chooses the outcome, so to go on whatever they chose is probably a slip. `field` holds their choice. */
  readonly choice?: { readonly field: string; readonly first: string } | undefined;
  /** Its result is all that it is for. */
  readonly pure?: boolean;
  /** All that it does is wait. */
  readonly idle?: boolean;
  /** The kind gives `timeout` a meaning of its own. */
  readonly ownsTimeout?: boolean;
  /** Several passes of its block run at once. */
  readonly concurrent?: boolean;
  /** It can succeed and still have something to put under `errors`. */
  readonly partial?: boolean;
  /** All that it does is one call, of the tool that has this id. */
  readonly tool?: string;
  /** It may call a tool that has an `undo`. */
  readonly undoable?: boolean;
  /** The sub-workflow that it runs. */
  readonly plan?: Plan<Run>;
}

export interface Step<Run> extends Behaviour<Run> {
  readonly name: string;
  readonly kind: string;
  readonly description: string | undefined;
  /** Its keys as they are written, and where. */
  readonly source: Json;
  readonly document: Document;
  readonly trail: Trail;
  /** Positions in the block of the steps that must settle first, and of those that wait for this one. */
  readonly needs: readonly number[];
  readonly dependants: readonly number[];
  /** The steps that its own expressions read, here or in an enclosing block. */
  readonly reads: readonly string[];
  readonly after: Condition | undefined;
  readonly if: Template | undefined;
  /** The steps that run again when this one ends in `outcome`. */
  readonly fires: readonly { readonly outcome: string | undefined; readonly target: number }[];
  readonly set: Template | undefined;
  readonly retry: Retry | undefined;
  readonly timeout: ((values: Values) => number) | undefined;
  readonly idempotent: boolean | undefined;
  readonly continueOnError: boolean;
  /** True: the undos of the tools that it calls. */
  readonly undo: Deferred<Run> | true | undefined;
  /** Some step names its `expired` outcome. */
  readonly expiryHandled: boolean;
  /** Some expression reads its result. */
  readonly read: boolean;
  /** Its result may become that of its block, which has no `output`. */
  readonly givesResult: boolean;
  /** Some expression reads it through `last`. */
  readonly remembered: boolean;
  readonly blocks: readonly Block<Run>[];
}

export function stepOutcomes(condition: Condition | undefined): StepOutcome[] {
  if (!condition) return [];
  if ("step" in condition) return [condition];
  return ("all" in condition ? condition.all : condition.any).flatMap(stepOutcomes);
}

/** The positions of some steps and of all that need them. */
export function regionOf<Run>(block: Block<Run>, targets: Iterable<number>): Set<number> {
  const region = new Set(targets);
  for (const position of region) for (const dependant of block.steps[position]?.dependants ?? []) region.add(dependant);
  return region;
}

/** What a trigger starts its runs with. */
export interface TriggerRun {
  readonly inputs: Template;
  readonly user: Template | undefined;
  readonly session: Template | undefined;
  readonly labels: (values: Values) => Labels;
}

export interface CronTrigger extends Pick<CronKeys, "cron" | "timezone" | "missed">, TriggerRun {
  readonly kind: "cron";
  readonly name: string;
  /** Its first instant after this one. */
  next(after: number): number | undefined;
}

export interface WebhookTrigger extends TriggerRun {
  readonly kind: "webhook";
  readonly name: string;
  readonly scheme: WebhookKeys["webhook"];
  /** The name of its secret. */
  readonly secret: string;
  readonly if: Template | undefined;
  readonly id: Template | undefined;
}

export type Trigger = CronTrigger | WebhookTrigger;
