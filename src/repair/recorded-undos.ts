// A fork takes over its parent's work, and with it the duty to undo that. The last run to give the work up undoes it.
import { noCleanups, noteCleanups, type Owed, siblingsWork, undoAt, undoOfCall } from "../kernel/journal/cleanups.js";
import type { Entry } from "../kernel/journal/entries.js";

/** Names a piece of work in every run of a fork group. */
export function workKey(run: string, { key, callPath, plan }: Owed): string {
  return key === undefined ? `${run}/${callPath ?? plan.path}` : withoutGeneration(key);
}

/** They are all of one generation, which only a call's key names. */
function withoutGeneration(key: string): string {
  return key.replace(/\/#\d+\//, "/");
}

/** What one run of a fork group has done that has an undo, folded from its journal. */
export class RecordedUndos {
  /** By `workKey`. Work that has been undone stays here. */
  readonly byKey = new Map<string, Owed>();
  readonly undone = new WeakSet<Owed>();
  /** The run will not go on with any of its work. */
  gaveUp = false;
  readonly #all = noCleanups();
  /** By path: the other run's call that each is in doubt about, or has started under the key of. */
  readonly #about = new Map<string, string>();
  /** The other runs' calls whose results it has. Its own code may give them no undo. */
  readonly #taken = new Set<string>();
  /** The paths at which it has had an undo. */
  readonly #planned = new Set<string>();

  constructor(private readonly run: string) {}

  /** Gives the undo that this entry starts or finishes, if any. */
  apply(entry: Entry, seq: number): Owed | undefined {
    if (entry.type === "run.cancelling" || entry.type === "run.cancelled") this.gaveUp = true;
    this.#noteTaken(entry);
    if (!("path" in entry) || (this.#all.owed.size === 0 && entry.type !== "cleanup.planned")) return undefined;
    if (entry.type === "cleanup.started" && entry.path === "") this.gaveUp = true;
    const own = this.#all.owed.get(entry.path);
    noteCleanups(this.#all, entry, seq, null);
    const owed = undoOfCall(this.#all, entry.path) ?? undoAt(this.#all, entry.path);
    if (owed && owed.state !== "nothing") this.byKey.set(workKey(this.run, owed), owed);
    if (own?.plan.kind !== "undo") return undefined;
    if (entry.type === "step.finished") this.undone.add(own);
    return entry.type === "step.started" || entry.type === "step.finished" ? own : undefined;
  }

  /** Whether the run has this work of a sibling's, with or without an undo of its own. */
  has(key: string, { callPath, plan }: Owed): boolean {
    if (this.byKey.has(key) || this.#taken.has(key)) return true;
    // A step's undo takes back the calls within it. A run that has an undo there answers for those by itself.
    if (callPath || this.#planned.has(plan.path)) return false;
    return [...this.#taken].some((taken) => taken.startsWith(`${key}/`));
  }

  #noteTaken(entry: Entry): void {
    if (!("path" in entry)) return;
    const { path } = entry;
    const about = entry.type === "effect.started" ? entry.key : (siblingsWork(entry) ?? this.#about.get(path));
    if (about === undefined) this.#about.delete(path);
    else if (entry.type === "effect.finished") this.#taken.add(withoutGeneration(about));
    else this.#about.set(path, about);
    if (entry.type === "cleanup.planned" && entry.kind === "undo") this.#planned.add(path);
  }
}
