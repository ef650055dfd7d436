import { type Clock, isoTime } from "../kernel/clock.js";
import type { Appended, NewRun } from "../kernel/commits.js";
import type { Entry, ModelChoice, RunStarted } from "../kernel/journal/entries.js";
import { locksOf } from "../kernel/locks.js";
import { HoldfastError } from "../plumbing/errors.js";
import type { JsonObject } from "../plumbing/json.js";
import type { Program } from "../workflow/run/program.js";

export interface Start
  extends Pick<
    RunStarted,
    | "files"
    | "busy"
    | "steers"
    | "queue"
    | "trusted"
    | "trace"
    | "traceparent"
    | "labels"
    | "derivedLabels"
    | "startedBy"
  > {
  readonly id: string;
  readonly inputs: JsonObject;
  readonly session: string | undefined;
  readonly user: string | undefined;
  /** A fork's first entries, its start among them. */
  readonly entries?: readonly Entry[];
  readonly parent?: string;
  readonly forkGroup?: string;
}

/** A run's first entry, and its row in the store. */
export function beginning(
  { plan, hash, definition }: Program,
  {
    inputs,
    files,
    session,
    busy,
    steers,
    queue,
    user,
    trusted,
    trace,
    traceparent,
    labels,
    derivedLabels,
    startedBy,
    parent,
    forkGroup,
  }: Start,
  { models, clock }: { readonly models: ModelChoice; readonly clock: Clock },
): { started: RunStarted; create: NewRun } {
  const workflow = plan.name;
  const locks = locksOf({ session, busy, user, queue });
  return {
    started: {
      type: "run.started",
      workflow,
      inputs,
      files,
      startedAt: isoTime(clock.now()),
      bounded: true,
      session,
      busy,
      steers,
      queue,
      user,
      labels,
      derivedLabels,
      startedBy,
      models,
      trusted,
      trace,
      traceparent,
    },
    create: {
      workflow,
      hash,
      definition,
      session,
      user,
      labels,
      parent,
      forkGroup,
      locks: locks.length > 0 ? locks : undefined,
    },
  };
}

/** The refusal of a new run that would not wait for its lock. A queue's other runs may be other people's, so none is named. */
export function busyError(
  { locks = [] }: NewRun,
  { lock, behind }: Extract<Appended, { type: "busy" }>,
): HoldfastError {
  const { type, scope, key } = locks[lock] ?? {};
  if (type === "session") {
    const message = `The session "${key}" is busy with the run ${behind}. Send this when that has ended, or let it queue.`;
    return new HoldfastError("session_busy", message, { final: true });
  }
  const message = `The queue of ${scope} is full${key ? ` for the key "${key}"` : ""}, and its "busy" is refuse. Send this when a run there has ended.`;
  return new HoldfastError("queue_busy", message, { final: true });
}
