import * as z from "zod";
import type { Store } from "../kernel/store.js";
import { batchesOf } from "./batches.js";

/** What a run has stored beyond its own session: it is found by nothing but the run's calls. */
export interface KeptOutside {
  /** The memories and lessons that it set out to store, and the ids of those that it did. */
  readonly notes: { readonly text: string; readonly tags: readonly string[] }[];
  readonly noteIds: string[];
  /** The sessions, by name, in which it saved a state. */
  readonly stateSessions: string[];
}

const noteSchema = z.object({ text: z.string(), tags: z.array(z.string()).default([]) });
const storedSchema = z.object({ id: z.string() });
const savedSchema = z.object({ session: z.string() });

/** It reads every generation that the store still has. */
export async function keptOutside(store: Store, run: string): Promise<KeptOutside> {
  const kept: KeptOutside = { notes: [], noteIds: [], stateSessions: [] };
  for await (const { entries } of batchesOf(store, run, 0, "all")) {
    for (const entry of entries) {
      const isNote = "name" in entry && (entry.name === "remember" || entry.name === "learn");
      if (entry.type === "effect.finished" && isNote)
        kept.noteIds.push(...all(storedSchema, entry.output).map(({ id }) => id));
      if (entry.type !== "effect.started") continue;
      if (isNote) kept.notes.push(...all(noteSchema, entry.input));
      if (entry.name === "save_state")
        kept.stateSessions.push(...all(savedSchema, entry.input).map(({ session }) => session));
    }
  }
  return kept;
}

/** A project's own tool may have one of these names, and other arguments. */
function all<Shape>(schema: z.ZodType<Shape>, value: unknown): Shape[] {
  const { success, data } = schema.safeParse(value);
  return success ? [data] : [];
}
