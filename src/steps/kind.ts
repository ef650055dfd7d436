import * as z from "zod";
import type { CleanupRegistry } from "../cleanup/code.js";
import type { MemoryStores } from "../memory/stores.js";
import type { Models } from "../models/models.js";
import type { Validator } from "../questions/answers.js";
import type { Limits } from "../schema/limits.js";
import type { NeededSecrets } from "../tools/secrets/secrets.js";
import type { Toolbox } from "../tools/toolbox.js";
import type { Check as AnyCheck, StepKind } from "../workflow/check/check.js";
import type { Behaviour } from "../workflow/check/plan.js";
import type { DetachedRun } from "../workflow/run/detached.js";
import type { StepRun } from "../workflow/run/frame.js";
import { type StepKeys, stepKeys, type WorkflowKeys } from "../workflow/syntax/definition.js";
import type { Import } from "../workflow/syntax/imports.js";

export type Check = AnyCheck<StepRun>;

/** The exports of user code that one workflow can name. */
export interface UserCode {
  /** Where they come from, for messages. */
  readonly source: string;
  readonly exports: Readonly<Record<string, unknown>>;
  readonly python?: PythonCode | undefined;
  /** What an entry like those of `imports`, written in `file`, leads to: an export, a `PythonFault`, or undefined. */
  readonly find?: (name: string, entry: Import, file: string) => Promise<unknown>;
  /** Whether a Python file of the project names this. Nothing is imported to find out. */
  readonly isInPython?: (name: string) => boolean;
  /** Whether a workflow in code gives this name to a step or a tool. Nothing is run to find out. */
  readonly isInFlow?: (name: string) => boolean;
}

/** A workflow's `tools.py`. It is imported only for a name that nothing else binds. */
export interface PythonCode {
  readonly source: string;
  /** Whether its text has a function of this name. It is not imported to find out. */
  defines(name: string): boolean;
  /** Throws `PythonFault`. A member that cannot be used is one too. */
  exports(): Promise<Readonly<Record<string, unknown>>>;
}

/** What step kinds get from the project, and what they tell it, while one definition is checked. */
export interface Resources {
  readonly models: Models;
  readonly tools: Toolbox;
  readonly memoryStores: MemoryStores;
  readonly secrets: NeededSecrets;
  readonly allowScripts: boolean;
  /** Throws if the module cannot be loaded. */
  code(file: string, functions: string | undefined, imports?: WorkflowKeys["imports"]): Promise<UserCode>;
  /** The checks of answers, by the name that a question's terms give. */
  readonly validators: Map<string, Validator>;
  /** The calls that may be detached, by the place where each is written. */
  readonly detachable: Map<string, DetachedRun>;
  /** A call of a workflow in code is being bound, and not a definition that a run stores. */
  readonly inCode?: true;
  /** Set once a call is found whose gate detaches. */
  detaches: boolean;
  readonly cleanups: CleanupRegistry;
  /** Each throws if this process lacks something that the run is sure to need. They run before it starts. */
  readonly preflight: ((limits: Limits) => unknown)[];
}

export interface Kind<Keys extends z.ZodRawShape = z.ZodRawShape> {
  readonly key: string;
  readonly summary: string;
  /** The keys that it adds to those of every step. */
  readonly keys: Keys;
  readonly schema: z.ZodObject;
  bind(resources: Resources): StepKind<StepRun>;
}

interface KindDefinition<Keys extends z.ZodRawShape> {
  readonly key: keyof Keys & string;
  readonly shared?: boolean;
  readonly summary: string;
  readonly keys: Keys;
  compile(
    step: z.output<z.ZodObject<Keys>> & StepKeys,
    check: Check,
    resources: Resources,
  ): Behaviour<StepRun> | Promise<Behaviour<StepRun>>;
}

export function defineKind<Keys extends z.ZodRawShape>({
  key,
  shared = false,
  summary,
  keys,
  compile,
}: KindDefinition<Keys>): Kind<Keys> {
  const schema = z.strictObject({ ...stepKeys, ...keys });
  const typed = schema as unknown as z.ZodType<z.output<z.ZodObject<Keys>> & StepKeys>;
  const bind = (resources: Resources): StepKind<StepRun> => ({
    key,
    shared,
    schema,
    read(source, check) {
      const { keys: step, whole } = check.salvage(typed, source);
      check.workflow.whole &&= whole;
      return step && { keys: step, compile: () => compile(step, check, resources) };
    },
  });
  return { key, summary, keys, schema, bind };
}
