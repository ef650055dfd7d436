// What announcers hear of runs and schedules. Questions are in `notices.ts`.
import { isoTime } from "../kernel/clock.js";
import type { Notice } from "../kernel/commits.js";
import type { Entry } from "../kernel/journal/entries.js";
import type { Journal } from "../kernel/journal/journal.js";
import { hashOf } from "../plumbing/hash.js";
import { clip } from "../plumbing/json.js";
import { hideLinks } from "../questions/hidden-links.js";
import type { Announcer } from "./announcer.js";
import { type Alert, ENDINGS, eventId } from "./envelope.js";

/** The rest of an error is in the run. */
const LONGEST_MESSAGE = 2000;

/** The notices of a run's ending, if these entries hold it. They commit with it. */
export function runAlerts(
  run: string,
  entries: readonly Entry[],
  journal: Journal,
  announcers: readonly Announcer[],
  now: number,
): Notice[] {
  const ending = ENDINGS.find((status) => status === journal.status);
  if (!ending || !entries.some(({ type }) => type === `run.${ending}`)) return [];
  const { workflow } = journal.started;
  const { error } = journal;
  const alert: Alert = {
    type: `run.${ending}`,
    event_id: eventId(now),
    at: isoTime(now),
    workflow,
    run_id: run,
    trigger: null,
    error: ending === "failed" && error ? errorOf(error) : null,
  };
  const wanting = announcers.filter(({ runs }) => runs.includes(ending));
  return wanting.map(({ name }) => ({ announcer: name, subject: `run:${run}`, body: { alert } }));
}

/** A schedule that cannot start its run. */
export interface ScheduleFault {
  readonly workflow: string;
  /** Null if the workflow's file cannot be read far enough to tell. */
  readonly trigger: string | null;
  /** When the run was due, or when the fault was found. */
  readonly at: number;
  readonly code: string;
  readonly message: string;
}

/** Every server that meets one fault at one instant gives its alert the same id. */
export function scheduleAlerts(fault: ScheduleFault, announcers: readonly Announcer[]): Notice[] {
  const { workflow, trigger, at, code } = fault;
  const subject = `schedule:${workflow}:${trigger ?? ""}`;
  const alert: Alert = {
    type: "schedule.failed",
    event_id: eventId(at, hashOf(`${subject}:${code}`, 20)),
    at: isoTime(at),
    workflow,
    run_id: null,
    trigger,
    error: errorOf(fault),
  };
  const wanting = announcers.filter(({ runs }) => runs.includes("failed"));
  return wanting.map(({ name }) => ({ announcer: name, subject, body: { alert } }));
}

function errorOf({
  code,
  message,
  path,
}: {
  code: string;
  message: string;
  path?: string | undefined;
}): Alert["error"] {
  return { code, message: clip(hideLinks(message), LONGEST_MESSAGE), path: path || null };
}

/** The alert in a notice, unless the notice is about a question. */
export function alertOf({ body }: Notice): Alert | undefined {
  return (body as { readonly alert?: Alert }).alert;
}
