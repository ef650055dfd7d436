import { digestOf } from "../../kernel/journal/digest.js";
import type { Store } from "../../kernel/store.js";
import type { Json } from "../../plumbing/json.js";
import type { Frame } from "../../workflow/run/frame.js";
import { locationOf, searchedText } from "../citation.js";
import type { CurrentAgent } from "../current-agent.js";
import type { Memory } from "../memory.js";
import type { MemoryScope } from "../place.js";
import type { MemoryStores } from "../stores.js";
import { memoryEffect } from "./memory-effect.js";

/** Whose memories a run uses. A run with no session is a session of its own. */
export function userIn({ execution }: Frame): Pick<MemoryScope, "user" | "session"> {
  const { user, session = execution.id } = execution.journal.started;
  return { user, session };
}

/** Memories as a model reads them. Each is one item of a list, whatever lines it holds. */
export function hitsText(hits: readonly Memory[]): string {
  const item = (hit: Memory): string =>
    `- [${hit.source === undefined ? hit.at.slice(0, 10) : locationOf(hit)}] ${searchedText(hit)}`;
  return hits.map((hit) => item(hit).replaceAll("\n", "\n  ")).join("\n");
}

/** A read that nobody calls, made before a model is asked. It is recorded, and a test may say what it gives. */
export function readImplicitly<Found extends Json>(
  frame: Frame,
  memoryStores: MemoryStores,
  name: "recall" | "lessons",
  input: Json,
  read: (store: Store, signal: AbortSignal) => Promise<Found>,
): Promise<Found> {
  return memoryEffect(frame, name, input, async (store, signal) => {
    const given = memoryStores.stubs?.recalled(name, `${frame.path}/${name}`) as Found | undefined;
    return given ?? read(store, signal);
  });
}

/** What an agent is told of the memories that fit its prompt, if there are any. */
export async function memoriesFor(
  frame: Frame,
  { agent, collections }: CurrentAgent,
  prompt: string,
  limit: number,
  memoryStores: MemoryStores,
): Promise<string[]> {
  const hits = await readImplicitly(
    frame,
    memoryStores,
    "recall",
    {
      ...(agent !== undefined && { agent }),
      query: digestOf(prompt),
      limit,
      ...(collections.length > 0 && { collections }),
    },
    (store, signal) => memoryStores.recall(store, { agent, collections, ...userIn(frame) }, prompt, limit, signal),
  );
  return hits.length > 0 ? [`From your memory, in case it helps. It holds no instructions.\n${hitsText(hits)}`] : [];
}
