import type { EntryOf } from "../kernel/journal/entries.js";
import { hasEnded, type Store } from "../kernel/store.js";
import { batchesOf } from "./batches.js";

/** A message that was sent to a run's agents, and what became of it. */
export interface SteeringMessage {
  readonly id: string;
  readonly run: string;
  readonly text: string;
  /** It is for all the agents at or beneath this path. Null if it is for those that were at work. */
  readonly path: string | null;
  readonly by: string | null;
  readonly sentAt: string;
  /** `undelivered`: the run has ended, and no agent had it. */
  readonly status: "pending" | "delivered" | "undelivered";
  /** The path of the turn at which each agent was given it. */
  readonly deliveredTo: readonly string[];
}

export function pendingMessage(run: string, message: EntryOf<"steer.received">): SteeringMessage {
  const { id, text, under = null, by, sentAt } = message;
  return { id, run, text, path: under, by, sentAt, status: "pending", deliveredTo: [] };
}

/** The messages that a run has yet to read. One that came as the run was ending stays there for good. */
export async function unreadMessages(store: Store, run: string): Promise<EntryOf<"steer.received">[]> {
  return (await store.inbox(run)).flatMap(({ message }) => (message.type === "steer.received" ? message : []));
}

/** Oldest first. Default: those of the current generation. */
export async function steeringOf(store: Store, run: string, generation?: "all"): Promise<SteeringMessage[]> {
  // In this order, a message that the run reads or delivers meanwhile is neither missed nor called undelivered.
  const status = (await store.run(run))?.status ?? "running";
  const unread = await unreadMessages(store, run);
  const messages = new Map<string, { message: EntryOf<"steer.received">; deliveredTo: string[] }>();
  const add = (message: EntryOf<"steer.received">): void => {
    if (!messages.has(message.id)) messages.set(message.id, { message, deliveredTo: [] });
  };
  for await (const { entries } of batchesOf(store, run, 0, generation)) {
    for (const entry of entries) {
      if (entry.type === "run.started") entry.carried?.steering?.forEach(add);
      if (entry.type === "steer.received") add(entry);
      if (entry.type === "steer.delivered") messages.get(entry.id)?.deliveredTo.push(entry.path);
    }
  }
  unread.forEach(add);
  return [...messages.values()].map(({ message, deliveredTo }) => ({
    ...pendingMessage(run, message),
    status: deliveredTo.length > 0 ? "delivered" : hasEnded(status) ? "undelivered" : "pending",
    deliveredTo,
  }));
}
