// Runs the undos and `finally` blocks that are owed within one path, newest first.

import type { Execution } from "../kernel/execution.js";
import type { Cleanups, Owed } from "../kernel/journal/cleanups.js";
import { failedAt, HALTED } from "../kernel/journal/failure.js";
import { cleanupPath } from "../kernel/journal/paths.js";
import type { Scope } from "../kernel/program/scope.js";
import { HoldfastError, hasCode } from "../plumbing/errors.js";
import { isObject } from "../plumbing/json.js";
import { cached } from "../plumbing/maps.js";
import { type CallAgain, type CleanupCode, type CleanupRegistry, sharedWork } from "./code.js";
import { findCode } from "./lookup.js";
import { dueWithin, undoReport } from "./pending.js";
import { valuesOf } from "./plan.js";

const MOST_NAMED = 10;

/** The first undo or `finally` that failed. */
export interface Fault {
  readonly owed: Owed;
  readonly thrown: unknown;
}

/** By what they clean up. Workflows in code can call for the same undo from two places at once. */
const underWay = (): Map<Owed, Promise<void>> => new Map();

type Work = (scope: Scope, owed: Owed, code: CleanupCode, callAgain: CallAgain | undefined) => Promise<void>;

export class Unwinding {
  #fault: Fault | undefined;
  /** An undo has failed. Older steps stay done, as its step may rely on them. */
  #blocked = false;
  readonly #execution: Execution;

  constructor(
    private readonly within: Scope,
    private readonly all: Cleanups,
    private readonly registry: CleanupRegistry,
  ) {
    this.#execution = within.execution;
  }

  /** Runs every `finally`, and every undo that a failure or a cancel has called for. */
  async run(): Promise<Fault | undefined> {
    const due = (): Owed[] => dueWithin(this.#execution.journal, this.within.path);
    // All at once, so that a person is asked about them together.
    const unknown = due().filter(({ state }) => state === "unknown");
    const settled = await Promise.allSettled(unknown.map((owed) => this.#try(owed, this.#settle)));
    if (settled.some(({ status }) => status === "rejected")) throw HALTED;
    const newestFirst = due().sort((a, b) => b.seq - a.seq || b.plan.path.length - a.plan.path.length);
    for (const owed of newestFirst) if (owed.state === "done") await this.#try(owed, this.#run);
    return this.#fault;
  }

  async #try(owed: Owed, work: Work): Promise<void> {
    const { journal, undoing } = this.#execution;
    const { plan } = owed;
    const isUndo = plan.kind === "undo";
    const waived = (): boolean => isUndo && Boolean(journal.cancelling?.waivers);
    if (waived() || (isUndo && this.#blocked) || !this.all.owed.has(cleanupPath(plan.path, plan.kind))) return;
    const scope = this.within.shielded();
    const running = this.#execution.local(underWay);
    let optional = false;
    if (isUndo) undoing.add(scope);
    try {
      const { code, callAgain } = await findCode(scope, this.registry, plan, valuesOf(plan, this.all).values);
      const found = code ?? (await scope.handOver(missing(owed)));
      optional = found.optional ?? false;
      await cached(running, owed, () =>
        work.call(this, scope, owed, found, callAgain).finally(() => running.delete(owed)),
      );
    } catch (thrown) {
      if (thrown === HALTED && !waived()) throw thrown;
      if (thrown === HALTED) return;
      this.#fault ??= { owed, thrown };
      // A person who rejects an undo speaks of that step alone.
      this.#blocked ||= isUndo && !optional && !hasCode(thrown, "rejected");
    } finally {
      undoing.delete(scope);
    }
  }

  async #settle(shield: Scope, owed: Owed, code: CleanupCode, callAgain: CallAgain | undefined): Promise<void> {
    const scope = this.#scopeOf(shield, owed, owed.callPath);
    scope.resultRead = code.readsResult ?? false;
    const { settle } = await scope.load(import("./settle.js"));
    return settle(scope, owed, callAgain);
  }

  async #run(shield: Scope, owed: Owed, code: CleanupCode): Promise<void> {
    const { plan } = owed;
    const own = cleanupPath(plan.path, plan.kind);
    // A dry run holds it here, before anything of it is recorded.
    await shield.driver.step(shield.at(own));
    const objection = plan.kind === "undo" && (await this.#execution.local(sharedWork).check?.(shield, owed));
    if (!objection) await code.run(this.#scopeOf(shield, owed), owed, valuesOf(plan, this.all).values);
    else if ("keptFor" in objection)
      this.#execution.record({ type: "undo.kept", path: plan.path, for: objection.keptFor });
    else this.#execution.record({ type: "step.finished", path: own, output: objection });
  }

  /** A scope in the workflow that planned it, which takes over nothing from the step that failed. */
  #scopeOf(shield: Scope, { plan }: Owed, path = plan.path): Scope {
    const scope = shield.at(path);
    const { initialState } = valuesOf(plan, this.all);
    scope.workflow = {
      path: plan.scope ?? "",
      limits: scope.limits,
      initialState: isObject(initialState) ? initialState : {},
    };
    scope.since = this.#execution.journal.resumed;
    scope.idempotent = undefined;
    scope.resultRead = false;
    return scope;
  }
}

function missing({ plan }: Owed): HoldfastError {
  const message = `The ${plan.kind} of ${plan.path || "the workflow"} is no longer in the code. Restore it, or cancel the run with --no-undo.`;
  return new HoldfastError("code_missing", message, { path: plan.path });
}

/** What a run fails with when its clean-up has failed. */
export function faultError({ owed, thrown }: Fault, { journal }: Execution): HoldfastError {
  const { kind, path } = owed.plan;
  const { error } = failedAt(cleanupPath(path, kind), thrown);
  const { standing = [], unknown = [] } = undoReport(journal) ?? {};
  const { cause } = owed;
  const sentences = [
    `The ${kind} of ${path || "the workflow"} failed: ${sentence(error.message)}`,
    standing.length > 0 && `Still done: ${named(standing)}.`,
    unknown.length > 0 && `Perhaps done: ${named(unknown)}.`,
    cause && `The clean-up began with this${cause.path ? `, at ${cause.path}` : ""}: ${sentence(cause.message)}`,
  ];
  return new HoldfastError(`${kind}_failed`, sentences.filter(Boolean).join(" "), { path: error.path, final: true });
}

function sentence(text: string): string {
  return /[.?!]$/.test(text) ? text : `${text}.`;
}

function named(paths: readonly string[]): string {
  return paths.slice(0, MOST_NAMED).join(", ") + (paths.length > MOST_NAMED ? " and more" : "");
}
