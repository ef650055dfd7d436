import type { Batch, Entry, EntryOf } from "../kernel/journal/entries.js";
import { Journal, keyOf } from "../kernel/journal/journal.js";
import { isWithin } from "../kernel/journal/paths.js";
import { hasEnded } from "../kernel/store.js";
import { HoldfastError } from "../plumbing/errors.js";
import type { Json } from "../plumbing/json.js";
import { suggest } from "../plumbing/suggest.js";
import { shownArguments } from "../questions/answer-form.js";

/** A call that came to an end which its run went on from. */
export interface PastCall {
  readonly start: EntryOf<"effect.started">;
  readonly startSeq: number;
  readonly end: EntryOf<"effect.finished" | "effect.failed">;
  readonly endSeq: number;
}

/** A run's journal, with what a dry run needs and replay does not: each request, and the order of events. */
export class Past {
  readonly journal = new Journal();
  readonly entries: readonly Entry[];
  /** The newest start at each path. */
  readonly starts = new Map<string, { readonly entry: EntryOf<"effect.started">; readonly seq: number }>();
  /** The values that entries name by their hashes. */
  readonly kept = new Map<string, Json>();
  /** The entry at which each timer fired. */
  readonly fired = new Map<string, number>();
  /** The last entry before its generation. */
  readonly #base: number;

  constructor(
    readonly id: string,
    batches: readonly Batch[],
  ) {
    this.entries = batches.flatMap(({ entries }) => entries);
    const doubted = new Map<string, Json>();
    this.#base = (batches[0]?.seq ?? 1) - 1;
    this.journal.seq = this.#base;
    for (const entry of this.entries) {
      this.journal.apply(entry);
      const { seq } = this.journal;
      if (entry.type === "effect.started") this.starts.set(entry.path, { entry, seq });
      if (entry.type === "question.raised" && entry.question.kind === "unknown-outcome")
        doubted.set(entry.path, shownArguments(entry.question));
      if (entry.type === "tool.reconciled") doubted.set(entry.path, entry.input ?? null);
      // A person or `reconcile` said that an earlier call stands for this one, so it has a result and no start.
      if (entry.type === "effect.finished" && doubted.has(entry.path) && !this.starts.has(entry.path)) {
        const { path, kind, name } = entry;
        this.starts.set(path, { entry: { type: "effect.started", path, kind, name, input: doubted.get(path) }, seq });
      }
      if (entry.type === "value.kept") this.kept.set(entry.hash, entry.value);
      if (entry.type === "timer.fired") this.fired.set(keyOf(entry.path, entry.key), seq);
    }
  }

  /** The paths whose undo has begun, or is about to. */
  undone(): Set<string> {
    const { cleanup, steps, status } = this.journal;
    const paths = new Set(cleanup?.undone);
    for (const [path, { plan, cause }] of cleanup?.owed ?? [])
      if (plan.kind === "undo" && (steps.has(path) || (cause && !hasEnded(status)))) paths.add(plan.path);
    return paths;
  }

  /** The number of the first entry at or beneath a path. Throws if there is none. */
  firstAt(path: string): number {
    const index = this.entries.findIndex((entry) => "path" in entry && isWithin(entry.path, path));
    if (index >= 0) return this.#base + index + 1;
    // A step inside a block is often named without the block.
    const paths = [...this.journal.steps.keys(), ...this.starts.keys()];
    const inner = paths.find((known) => known.endsWith(`/${path}`));
    const hint = inner ? `Did you mean "${inner}"?` : suggest(path, new Set(paths));
    throw new HoldfastError("unknown_path", `Nothing happened at "${path}" in the run ${this.id}. ${hint}`);
  }

  call(path: string): PastCall | undefined {
    const [start, last] = [this.starts.get(path), this.journal.effects.get(path)];
    if (!start || !last || last.entry.type === "effect.started") return undefined;
    if (last.entry.type === "effect.failed" && !this.journal.wentOnFrom(path)) return undefined;
    return { start: start.entry, startSeq: start.seq, end: last.entry, endSeq: last.seq };
  }
}
