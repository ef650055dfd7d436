import type { Entry, EntryOf } from "../kernel/journal/entries.js";
import { isList, isObject, type Json } from "../plumbing/json.js";
import { wholeInput } from "./long-prompts.js";
import { turnPath } from "./paths.js";

/** One model call of a step, as the journal has it. */
export interface RecordedTurn {
  /** Its newest start, with its input whole. */
  readonly start: EntryOf<"effect.started">;
  /** Its newest entry, which is its start if it has not ended. */
  readonly last: Entry | undefined;
  /** The instructions and tools that it was sent, if it named them. A turn names them only when they change. */
  readonly setup: Json | undefined;
  /** The newest entry of a call that the model asked for. */
  call(index: number): Entry | undefined;
  /** Whether that call was safe to repeat under its key. */
  isIdempotent(index: number): boolean;
}

/** The text in the output of a model call. */
export function writtenIn(output: Json | undefined): string {
  const parts = isObject(output) && isList(output.parts) ? output.parts : [];
  return parts.map((part) => (isObject(part) && part.type === "text" ? part.text : "")).join("");
}

/** The model calls of the step at `step`, in order. */
export function turnsOf(entries: Iterable<Entry>, step: string): RecordedTurn[] {
  const kept = new Map<string, Json>();
  const setups = new Map<string, string>();
  const starts = new Map<string, EntryOf<"effect.started">>();
  const idempotent = new Set<string>();
  const lasts = new Map<string, Entry>();
  for (const entry of entries) {
    if (entry.type === "value.kept") kept.set(entry.hash, entry.value);
    if (!("path" in entry) || !entry.path.startsWith(`${step}/turn[`)) continue;
    if (entry.type === "effect.started" && entry.kind === "model") {
      starts.set(entry.path, entry);
      if (isObject(entry.input) && entry.input.setup) setups.set(entry.path, String(entry.input.setup));
    }
    if (entry.type === "effect.started" && entry.idempotent) idempotent.add(entry.path);
    if (/^effect\.|^step\.finished$/.test(entry.type)) lasts.set(entry.path, entry);
  }
  const turns: RecordedTurn[] = [];
  for (let start = starts.get(turnPath(step, 0)); start; start = starts.get(turnPath(step, turns.length))) {
    const { path } = start;
    turns.push({
      start: { ...start, input: wholeInput(start.input, kept) },
      last: lasts.get(path),
      setup: kept.get(setups.get(path) ?? ""),
      call: (index) => lasts.get(`${path}/tool[${index}]`),
      isIdempotent: (index) => idempotent.has(`${path}/tool[${index}]`),
    });
  }
  return turns;
}
