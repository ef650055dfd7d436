// The messages that people have sent to a run's agents. Which agent is given which is for `agent/steering.ts` to say.
import type { EntryOf } from "./entries.js";

/** By the ids of their messages, oldest first. */
export type SteerRecords = Map<string, SteerRecord>;

export interface SteerRecord {
  readonly message: EntryOf<"steer.received">;
  readonly seq: number;
  /** The entry at which an agent first had it. */
  deliveredAt?: number;
}

/** A message that is sent again under its id counts once. */
export function noteSteering(
  before: SteerRecords | undefined,
  entry: EntryOf<"steer.received" | "steer.delivered">,
  seq: number,
): SteerRecords {
  const records: SteerRecords = before ?? new Map();
  const known = records.get(entry.id);
  if (entry.type === "steer.received" && !known) records.set(entry.id, { message: entry, seq });
  if (entry.type === "steer.delivered" && known) known.deliveredAt ??= seq;
  return records;
}

/** The messages that no agent has had. */
export function undelivered(records: SteerRecords | undefined): EntryOf<"steer.received">[] {
  return records ? [...records.values()].flatMap(({ message, deliveredAt }) => (deliveredAt ? [] : message)) : [];
}

/** For a run that is ending. A session's message needs none, since it now gets a run of its own. */
export function undeliveredWarnings(records: SteerRecords | undefined): EntryOf<"warning">[] {
  return undelivered(records).flatMap(({ id, by, session }) => {
    const message = `The run ended before any agent was given the steering message ${id}${by ? ` from ${by}` : ""}.`;
    return session ? [] : { type: "warning", path: "", code: "steer_undelivered", message };
  });
}
