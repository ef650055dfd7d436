import { undoIfFails } from "../../cleanup/boundaries.js";
import { type StepOptions, step } from "../../kernel/program/step.js";
import { withTimeout } from "../../kernel/program/timeout.js";
import { isObject, type Json, type JsonObject } from "../../plumbing/json.js";
import type { Step } from "../check/plan.js";
import type { Template } from "../expression/template.js";
import { planDeferred, readsState } from "./deferred.js";
import type { Frame, StepRun } from "./frame.js";

/** Runs a step of a plan as a step of the kernel. */
export function runStep(planned: Step<StepRun>, frame: Frame): Promise<Json> {
  const done = step(frame, new Visit(planned, frame), planned.timeout ? attemptInTime : attempt);
  return planned.undo ? withUndoPlanned(done, planned, frame) : done;
}

/** One visit of a step. */
class Visit implements StepOptions {
  readonly kind: string;
  readonly retry: StepOptions["retry"];
  readonly handled: boolean | undefined;
  readonly around: StepOptions["around"];
  readonly expiry: Json | undefined;
  readonly lineage: string | undefined;
  /** The scope of its latest attempt. */
  latest: Frame;

  constructor(
    readonly planned: Step<StepRun>,
    private readonly frame: Frame,
  ) {
    this.kind = planned.kind;
    this.retry = planned.retry;
    this.handled = planned.continueOnError;
    this.around = planned.continueOnError ? undoIfFails : undefined;
    this.expiry = planned.expiryHandled ? (planned.expiry ?? null) : undefined;
    this.lineage = planned.remembered ? frame.lineage : undefined;
    this.latest = frame;
  }

  withResult(result: Json): ReturnType<Required<StepOptions>["withResult"]> {
    const { planned, frame, latest } = this;
    if (!planned.set && !latest.errors) return undefined;
    return { errors: latest.errors, set: planned.set && frame.stateWrite(evaluateSet(planned.set, frame, result)) };
  }
}

function attempt(scope: Frame, visit: Visit): Json | Promise<Json> {
  const { planned } = visit;
  visit.latest = scope;
  if (planned.undo === true) scope.undoesCalls = true;
  else if (planned.undo) planDeferred(planned.undo, scope, planned.tool);
  return planned.run(scope);
}

/** The timeout is evaluated within the step, so that a fault in its expression is the step's failure. */
function attemptInTime(scope: Frame, visit: Visit): Json | Promise<Json> {
  return withTimeout(scope, visit.planned.timeout?.(scope), (within) => attempt(within, visit));
}

/** An undo sees the state as its step left it. */
function withUndoPlanned(done: Promise<Json>, { undo, tool }: Step<StepRun>, frame: Frame): Promise<Json> {
  if (!undo || undo === true || !readsState(undo)) return done;
  return done.then((result) => {
    planDeferred(undo, frame, tool);
    return result;
  });
}

/** `set` reads the state as it is now and commits in the same turn, so concurrent items lose no update. */
function evaluateSet(set: Template, frame: Frame, result: Json): JsonObject {
  const view = frame.child("").define({ result });
  const values = set.evaluate({
    limits: view.limits,
    root: (name) => (name === "state" ? view.state(Infinity) : view.root(name)),
    member: (root, name) => (root === "state" ? view.stateValue(name, Infinity) : view.member(root, name)),
  });
  return isObject(values) ? values : {};
}
