import type { Objection } from "../cleanup/code.js";
import type { Owed } from "../kernel/journal/cleanups.js";
import { requestOf } from "../kernel/journal/digest.js";
import type { Seen } from "../kernel/journal/entries.js";
import { isInCleanup } from "../kernel/journal/paths.js";
import type { Effect } from "../kernel/program/attempt.js";
import { JOURNALS_AT_ONCE, journalOf, type Sibling, type Store } from "../kernel/store.js";
import { cached } from "../plumbing/maps.js";
import { inGroups } from "../plumbing/pages.js";
import { mentions, type RecordedCall, RecordedCalls } from "./recorded-calls.js";
import { workKey } from "./recorded-undos.js";

/** A sibling's call that another may repeat. It is `exact` if the two have the same request. */
export interface Repeat {
  readonly call: RecordedCall;
  readonly exact: boolean;
}

/**
 * A run that has been forked, its forks and theirs, as one of them sees the others. They do one piece of work, so none may
 * repeat unasked what another has done.
 */
export class ForkGroup {
  readonly #own: RecordedCalls;
  /** Oldest first. */
  readonly #siblings = new Map<string, RecordedCalls>();
  /** By the tool's name: every request that a sibling may have made more often than this run. */
  readonly #unmatched = new Map<string, Set<string>>();
  /** How many times a call of this run has taken a key, and which of those times was each key's last. */
  loans = 0;
  readonly #lent = new Map<string, number>();
  #lastRead: Promise<unknown> = Promise.resolve();
  /** The read that has yet to begin. */
  #nextRead: Promise<string | undefined> | undefined;

  /** Each generation is a piece of work of its own, so only the same generation of each sibling counts. */
  constructor(
    run: string,
    private readonly generation: number,
  ) {
    this.#own = this.#callsOf(run);
  }

  get seen(): Seen {
    return Array.from(this.#siblings.values(), ({ run, seq }) => [run, seq]);
  }

  /** Takes in what each of them has committed, this run included. Gives a sibling whose calls have been pruned, if there is one. */
  catchUp(store: Store): Promise<string | undefined> {
    // Calls that go side by side share a read, but never one that began before they asked.
    this.#nextRead ??= this.#lastRead.then(() => {
      this.#nextRead = undefined;
      return this.#read(store);
    });
    this.#lastRead = this.#nextRead.catch(() => {});
    return this.#nextRead;
  }

  async #read(store: Store): Promise<string | undefined> {
    const withNews = async (sibling: Sibling) => {
      const { id, seq } = sibling;
      const calls = id === this.#own.run ? this.#own : cached(this.#siblings, id, () => this.#callsOf(id));
      const isBehind = seq > calls.seq && !calls.continued;
      return { ...sibling, calls, news: isBehind ? await journalOf(store, id, calls.seq, this.generation) : [] };
    };
    const group = await store.forkGroup(this.#own.run);
    for await (const { id, first, generation, calls, news } of inGroups(group, withNews, JOURNALS_AT_ONCE)) {
      calls.read(news);
      if (first <= this.generation && this.generation < generation && !calls.continued) return id;
    }
    return undefined;
  }

  /** The key of this run's last attempt at a path. */
  keyAt(path: string): string | undefined {
    return this.#own.byPath.get(path)?.key;
  }

  /** Takes a key for a call that is about to start, unless another has taken it since `loans` stood at `since`. */
  borrow(key: string, since: number): boolean {
    if ((this.#lent.get(key) ?? 0) > since) return false;
    this.#lent.set(key, ++this.loans);
    return true;
  }

  callAt(run: string, path: string): RecordedCall | undefined {
    const calls = this.#siblings.get(run);
    return calls?.byPath.get(path) ?? calls?.byRunId.get(path);
  }

  /**
   * A sibling's call that a call may repeat, among those that began after `seen`. A model that is asked again may make its
   * call on another turn, or with other arguments, so any call of a tool is suspect until each of its calls has met its
   * exact repeat.
   */
  repeatedBy(path: string, effect: Effect, seen: Seen = []): Repeat | undefined {
    const known = new Map(seen);
    if (this.seen.every(([run, seq]) => seq <= (known.get(run) ?? 0))) return undefined;
    // Two calls of this run under one key would be one call to their service.
    const isFree = (key: string): boolean => (this.#own.byKey.get(key)?.path ?? path) === path;
    const counts = ({ run, seq, key, taken, path: at }: RecordedCall): boolean =>
      // An undo repeats only the same undo, and nothing else repeats one.
      (at === path || !(isInCleanup(at) || isInCleanup(path))) && !taken && seq > (known.get(run) ?? 0) && isFree(key);
    const request = requestOf(effect);
    const here = [...this.#siblings.values()].flatMap(({ byPath }) => byPath.get(path) ?? []).filter(counts);
    const exact = here.find((call) => call.request === request) ?? this.#surplus(request, path, counts);
    if (exact) return { call: exact, exact: true };
    const replaced = here.find((call) => this.#ahead(call.request, path).length > 0);
    if (replaced) return { call: replaced, exact: false };
    const underOtherId = [...this.#siblings.values()]
      .flatMap(({ byRunId }) => byRunId.get(path) ?? [])
      .find((call) => counts(call) && (call.sawRunId || mentions(effect.input, this.#own.run)));
    if (underOtherId) return { call: underOtherId, exact: underOtherId.request === request };
    const requests = this.#unmatched.get(effect.name);
    for (const other of requests ?? []) {
      const call = this.#surplus(other, path, counts);
      if (call) return { call, exact: false };
      if (this.#ahead(other, path).length === 0) requests?.delete(other);
    }
    return undefined;
  }

  /** What the siblings say to this run undoing some work. "shared": they have it too, and may be about to undo it. */
  objectionTo(undo: Owed): Objection | "shared" | undefined {
    const key = workKey(this.#own.run, undo);
    const sharing = [...this.#siblings.values()].filter(({ undos, byKey }) => undos.has(key, undo) || byKey.has(key));
    for (const { run, undos } of sharing) {
      const theirs = undos.byKey.get(key);
      if (theirs && undos.undone.has(theirs)) return { undoneBy: run };
    }
    const holder = sharing.find(({ undos }) => !undos.gaveUp && !undos.byKey.get(key)?.cause);
    if (holder) return { keptFor: holder.run };
    return sharing.length > 0 ? "shared" : undefined;
  }

  /** Whether a sibling has begun this very request, under another key, since the journals stood at `seen`. */
  hasBegun(path: string, effect: Effect, seen: Seen = []): boolean {
    const known = new Map(seen);
    return [...this.#siblings.values()].some((calls) => {
      const after = known.get(calls.run) ?? 0;
      const isNew = ({ seq, key, taken }: RecordedCall): boolean => seq > after && !taken && key !== this.keyAt(path);
      return calls.seq > after && [...calls.of(requestOf(effect))].some(isNew);
    });
  }

  /** The siblings that have made a request more often than this run has, but for the call at `path`. */
  #ahead(request: string, path: string): RecordedCalls[] {
    const made = this.#own.of(request).size - Number(this.#own.byPath.get(path)?.request === request);
    return [...this.#siblings.values()].filter((calls) => calls.of(request).size > made);
  }

  /** One of their calls with this request. */
  #surplus(request: string, path: string, counts: (call: RecordedCall) => boolean): RecordedCall | undefined {
    return this.#ahead(request, path)
      .flatMap((calls) => [...calls.of(request)])
      .find(counts);
  }

  #callsOf(run: string): RecordedCalls {
    return new RecordedCalls(run, this.generation, ({ name, request }) => {
      this.#unmatched.set(name, (this.#unmatched.get(name) ?? new Set<string>()).add(request));
    });
  }
}
