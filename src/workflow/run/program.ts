import { withCleanup } from "../../cleanup/boundaries.js";
import type { CleanupRegistry } from "../../cleanup/code.js";
import type { Definition } from "../../kernel/commits.js";
import type { RunStarted } from "../../kernel/journal/entries.js";
import type { Main } from "../../kernel/lifecycle.js";
import type { Lock, LocksWanted } from "../../kernel/locks.js";
import { step } from "../../kernel/program/step.js";
import { isObject, type Json, type JsonObject } from "../../plumbing/json.js";
import type { Validators } from "../../questions/answers.js";
import { type Labels, labelsOf } from "../../schema/labels.js";
import type { Limits } from "../../schema/limits.js";
import { needsParsing, parseInputs } from "../check/inputs.js";
import type { Plan } from "../check/plan.js";
import { runContinuing } from "./continue.js";
import { type DetachedRun, withDetachedCalls } from "./detached.js";
import { Frame, type StepRun } from "./frame.js";
import { runBlock } from "./scheduler.js";

/** No step can have this name. */
const PARSING = "(inputs)";

/** A plan, bound to the user code and the models of this process. */
export interface Program {
  readonly definition: Definition;
  readonly hash: string;
  readonly plan: Plan<StepRun>;
  /** The project's limits. A workflow's own go over them. */
  readonly limits: Limits;
  readonly validators: Validators;
  readonly detachable: ReadonlyMap<string, DetachedRun>;
  /** Some call of it has a gate that detaches. */
  readonly detaches: boolean;
  readonly cleanups: CleanupRegistry;
}

/** The place in its workflow's queue that a new run needs, if there is a queue. */
export function queueOf({ plan, limits }: Program, inputs: JsonObject, run: LocksWanted): Promise<Lock> | undefined {
  return plan.queue?.(inputs, run, { ...limits, ...plan.limits });
}

/** A new run's labels: its workflow's, and over them those that it is `given`. */
export async function labelsFor(
  { plan, limits }: Program,
  inputs: JsonObject,
  run: LocksWanted,
  given: Labels = {},
): Promise<Pick<RunStarted, "labels" | "derivedLabels">> {
  const derived = (await plan.labels?.(inputs, run, { ...limits, ...plan.limits })) ?? {};
  const labels = labelsOf({ ...derived, ...given });
  const names = Object.keys(derived).filter((name) => !Object.hasOwn(given, name));
  return {
    labels: Object.keys(labels).length > 0 ? labels : undefined,
    derivedLabels: names.length > 0 ? names : undefined,
  };
}

/** A program as the kernel runs it. */
export function mainOf(program: Program): Main {
  return (scope) => {
    const { plan, cleanups } = program;
    const root = new Frame(scope, "");
    root.declaredInputs = plan.inputs;
    const workflow = (): Promise<Json> => runWorkflow(plan, scope.execution.journal.started.inputs, root);
    const main = (): Promise<Json> => withCleanup(root, cleanups, () => withDetachedCalls(root, program, workflow));
    const { started, steps } = scope.execution.journal;
    const { steers, origin, generation } = started;
    if (steers === undefined || origin !== undefined || generation || steps.size > 0 || scope.driver.source)
      return main();
    const loading = scope.execution.inFlight(import("./steered.js"));
    return loading.then(({ unlessSteered }) => unlessSteered(root, steers, main));
  };
}

/** Runs a workflow beneath `parent`. It has its own inputs and state, and sees none of the steps around it. */
export function runWorkflow(plan: Plan<StepRun>, inputs: JsonObject, parent: Frame): Promise<Json> {
  if (!needsParsing(plan.inputs)) return runWith(plan, inputs, parent);
  // A schema's defaults and transforms are code, which could give another value at the next replay.
  const parse = (scope: Frame) => scope.busy(parseInputs(plan.inputs, inputs, plan.limits.value ?? scope.limits.value));
  return step(parent.child(parent.path === "" ? PARSING : `/${PARSING}`), { kind: "inputs" }, parse).then((parsed) =>
    runWith(plan, { ...inputs, ...parsed }, parent),
  );
}

function limitsWithin({ limits: outer, path, execution }: Frame, plan: Plan<StepRun>): Limits {
  const { raised } = execution.journal;
  if (!raised && Object.keys(plan.limits).length === 0) return outer;
  const limits = { ...outer, ...plan.limits, ...raised?.[plan.file] };
  // These are counted for the whole run, so a sub-workflow cannot allow more than its caller does.
  if (path !== "") for (const name of ["tokens", "cost"] as const) limits[name] = Math.min(limits[name], outer[name]);
  return limits;
}

function runWith(plan: Plan<StepRun>, inputs: JsonObject, parent: Frame): Promise<Json> {
  const frame = parent.child("");
  const { id, journal } = frame.execution;
  const { startedAt, origin = id, generation = 0, session = null, user = null } = journal.started;
  const limits = limitsWithin(frame, plan);
  frame.neighbours = undefined;
  frame.lineage = frame.path;
  frame.variables = { inputs, feedback: "", run: { id, origin, generation, started_at: startedAt, session, user } };
  frame.workflow = { path: frame.path, limits, initialState: {} };
  const state = plan.state.evaluate(frame);
  if (isObject(state)) frame.workflow = { ...frame.workflow, initialState: state };
  if (plan.code) return Promise.resolve(plan.code(frame));
  return plan.continues ? runContinuing(plan, frame) : runBlock(plan.block, frame);
}
