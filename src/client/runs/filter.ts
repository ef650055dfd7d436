import { WAITS_FOR } from "../../kernel/backlog.js";
import { RUN_STATUSES, type RunStatus } from "../../kernel/run.js";
import type { Page, RunQuery } from "../../kernel/store.js";
import { parseDuration, parseInstant } from "../../plumbing/duration.js";
import { HoldfastError } from "../../plumbing/errors.js";
import { suggest } from "../../plumbing/suggest.js";
import { type GivenLabels, labelsOf } from "../../schema/labels.js";

/** Picks the runs that match all of its keys. */
export interface RunSelector {
  readonly status?: RunStatus | undefined;
  readonly workflow?: string | undefined;
  readonly session?: string | undefined;
  readonly user?: string | undefined;
  readonly labels?: GivenLabels | undefined;
  /** Failed with this code, or with it at one step, as in `timeout@charge`. It implies the status `failed`. */
  readonly cause?: string | undefined;
  /** Is due for a worker, waits for its turn in a queue or a session, or has a call that waits for a throttle. */
  readonly waitsFor?: "worker" | "queue" | "throttle" | undefined;
  /** Started at this time or later. Text is an ISO 8601 time, a date in UTC, or how long ago, such as `1d`. */
  readonly since?: string | Date | undefined;
  /** Started before this time. */
  readonly until?: string | Date | undefined;
}

export interface RunFilter extends RunSelector, Page {
  /** False leaves out every output. Default: a list has those of up to 64 kB, and larger ones up to 8 MB in all. */
  readonly outputs?: boolean | undefined;
}

/** A selector as the store takes it. */
export function queryOf(selector: RunSelector, now: number): RunQuery {
  const { workflow, session, user, labels, cause, since, until } = selector;
  for (const [name, value] of Object.entries({ workflow, session, user, cause }))
    if (value !== undefined && typeof value !== "string")
      throw new HoldfastError("bad_usage", `The filter "${name}" must be text, not ${JSON.stringify(value)}.`);
  const span = { since: timeOf(since, "since", now), until: timeOf(until, "until", now) };
  if (span.since !== undefined && span.until !== undefined && span.since > span.until) {
    const fix = "For the day before yesterday, give since 2d and until 1d.";
    throw new HoldfastError("bad_usage", `"since" is later than "until", so no run could match. ${fix}`);
  }
  const status = statusOf(selector.status) ?? (cause === undefined ? undefined : "failed");
  if (cause !== undefined && status !== "failed")
    throw new HoldfastError("bad_usage", `"cause" finds failed runs, so no ${status} run could match. Leave one out.`);
  const what = waitsForOf(selector.waitsFor);
  return {
    status,
    cause,
    waitsFor: what && { what, now },
    workflow,
    session,
    user,
    labels: labels === undefined ? {} : labelsOf(labels),
    ...span,
  };
}

export const statusOf = (given: string | undefined) => oneOf(RUN_STATUSES, given, "a status");
export const waitsForOf = (given: string | undefined) => oneOf(WAITS_FOR, given, "something that runs wait for");

/** A filter by a misspelt word would find no run, as if there were none. */
function oneOf<Word extends string>(words: readonly Word[], given: string | undefined, noun: string): Word | undefined {
  const word = words.find((known) => known === given);
  if (given === undefined || word) return word;
  throw new HoldfastError("bad_usage", `"${given}" is not ${noun}. ${suggest(String(given), words)}`);
}

function timeOf(given: string | Date | undefined, name: string, now: number): number | undefined {
  if (given === undefined) return undefined;
  if (given instanceof Date && !Number.isNaN(given.getTime())) return given.getTime();
  const text = String(given).trim();
  const ago = parseDuration(text);
  const time = ago === undefined ? (parseInstant(text) ?? parseInstant(`${text}T00:00Z`)) : Math.floor(now) - ago;
  if (time !== undefined) return time;
  const forms = "how long ago (2h, 7d), a date (2027-01-31), or a time with its zone (2027-01-31T09:00:00+01:00)";
  throw new HoldfastError("bad_usage", `"${name}" must be ${forms}, not "${text}".`);
}
