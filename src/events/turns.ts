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

/** Folds a run's entries into its model calls. */
export class RecordedTurns {
  readonly #kept = new Map<string, Json>();
  readonly #setups = new Map<string, string>();
  readonly #starts = new Map<string, EntryOf<"effect.started">>();
  readonly #idempotent = new Set<string>();
  readonly #lasts = new Map<string, Entry>();

  add(entry: Entry): void {
    if (entry.type === "value.kept") this.#kept.set(entry.hash, entry.value);
    if (!("path" in entry)) return;
    if (entry.type === "effect.started" && entry.kind === "model") {
      this.#starts.set(entry.path, entry);
      if (isObject(entry.input) && entry.input.setup) this.#setups.set(entry.path, String(entry.input.setup));
    }
    if (entry.type === "effect.started" && entry.idempotent) this.#idempotent.add(entry.path);
    if (/^effect\.|^step\.finished$/.test(entry.type)) this.#lasts.set(entry.path, entry);
  }

  has(step: string, turn: number): boolean {
    return this.#starts.has(turnPath(step, turn));
  }

  /** Those of the step at `step`, in order, from the turn `first` to the turn `last`. */
  of(step: string, first = 0, last = Infinity): RecordedTurn[] {
    const turns: RecordedTurn[] = [];
    for (let turn = first; turn <= last; turn++) {
      const path = turnPath(step, turn);
      const start = this.#starts.get(path);
      if (!start) break;
      turns.push({
        start: { ...start, input: wholeInput(start.input, this.#kept) },
        last: this.#lasts.get(path),
        setup: this.#kept.get(this.#setups.get(path) ?? ""),
        call: (index) => this.#lasts.get(`${path}/tool[${index}]`),
        isIdempotent: (index) => this.#idempotent.has(`${path}/tool[${index}]`),
      });
    }
    return turns;
  }
}

/** The model calls of the step at `step`, in order. */
export function turnsOf(entries: Iterable<Entry>, step: string): RecordedTurn[] {
  const turns = new RecordedTurns();
  for (const entry of entries) if (!("path" in entry) || entry.path.startsWith(`${step}/turn[`)) turns.add(entry);
  return turns.of(step);
}
