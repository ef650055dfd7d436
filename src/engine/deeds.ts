import type { Json } from "../workflow/json.js";
import { digestOf } from "./digest.js";
import type { Effect } from "./effect.js";
import type { Entry, EntryOf } from "./entries.js";
import type { Asking } from "./question.js";
import type { Store } from "./store.js";

/** A call that a fork's ancestor started, that may have changed the world, and whose result the fork did not take. */
export interface Deed {
  readonly run: string;
  readonly path: string;
  readonly name: string;
  readonly input: Json;
  readonly digest?: string | undefined;
  /** The `ctx.key` that it had. */
  readonly key: string;
  readonly idempotent?: true | undefined;
  /** Missing if it failed or was cut off. */
  readonly output?: Json | undefined;
}

/** An ancestor that could still make calls when it was forked, and the last of its entries that the fork has read. */
export interface Ancestor {
  readonly run: string;
  readonly after: number;
}

/** The deeds among some of a run's entries. An idempotent call that never read its key is safe under any key, so it is none. */
export function deedsOf(run: string, entries: Iterable<Entry>): Deed[] {
  const deeds = new Map<string, Deed>();
  const overwritten = new Map<string, Deed | undefined>();
  const restore = (path: string): void => {
    const earlier = overwritten.get(path);
    if (earlier) deeds.set(path, earlier);
    else deeds.delete(path);
  };
  for (const entry of entries) {
    if (entry.type === "effect.started" && entry.kind === "tool") {
      const { path, name, input = null, digest, key = `${run}/${path}`, idempotent } = entry;
      overwritten.set(path, deeds.get(path));
      deeds.set(path, { run, path, name, input, digest, key, idempotent });
    } else if (entry.type === "effect.abandoned") restore(entry.path);
    else if (entry.type === "effect.finished" || entry.type === "effect.failed") {
      const deed = deeds.get(entry.path);
      if (deed?.idempotent && !entry.keyed) restore(entry.path);
      else if (deed && entry.type === "effect.finished") deeds.set(entry.path, { ...deed, output: entry.output });
    }
  }
  return [...deeds.values()];
}

/** What a person is told of a deed, when asked whether to repeat it. */
export function aboutDeed({ run, path, name, input, output }: Deed): Pick<Asking, "policy" | "show"> {
  const reason = `The run ${run}, which this one was forked from, has already ${output === undefined ? "started" : "made"} a call to ${name}. "retry" makes another; "done" takes its result.`;
  return { policy: { reason }, show: { run, path, args: input, ...(output !== undefined && { result: output }) } };
}

/** A fork's deeds, by the calls that might repeat them. */
export class Deeds {
  readonly #byRequest = new Map<string, Deed[]>();
  readonly #byPath = new Map<string, Deed>();
  /** By name: those that no call of the fork has been found to repeat exactly. */
  readonly #unmatched = new Map<string, Set<Deed>>();
  readonly #byKey = new Map<string, Deed[]>();
  readonly #matched = new Set<string>();
  readonly #cursors: Map<string, number>;

  constructor({ deeds, ancestors }: EntryOf<"run.forked">) {
    for (const deed of deeds) this.#add(deed);
    this.#cursors = new Map(ancestors.map(({ run, after }) => [run, after]));
  }

  /** Takes in what its ancestors have started since it was forked. */
  async catchUp(store: Store): Promise<void> {
    for (const [run, after] of this.#cursors) {
      const batches = await store.journal(run, after);
      const last = batches.at(-1);
      // Another call may have read the same entries meanwhile. A deed that is known twice does no harm.
      if (last) this.#cursors.set(run, last.seq + last.entries.length - 1);
      const entries = batches.flatMap((batch) => batch.entries);
      for (const deed of deedsOf(run, entries)) this.#add(deed);
    }
  }

  /**
   * The deed that a call may repeat. A model that is asked again may make its call on another turn, or with other
   * arguments, so any call of the same tool is suspect until each of its deeds has met its exact repeat.
   */
  repeatedBy(path: string, effect: Effect): { readonly deed: Deed; readonly exact: boolean } | undefined {
    const same = this.#byRequest.get(requestOf(effect));
    const exact =
      same?.find((deed) => deed.path === path) ?? same?.find(({ key }) => !this.#matched.has(key)) ?? same?.[0];
    if (exact) return { deed: exact, exact: true };
    const here = this.#byPath.get(path);
    const [unmatched] = this.#unmatched.get(effect.name) ?? [];
    const deed = here && !this.#matched.has(here.key) ? here : unmatched;
    return deed && { deed, exact: false };
  }

  match(key: string): void {
    this.#matched.add(key);
    for (const deed of this.#byKey.get(key) ?? []) this.#unmatched.get(deed.name)?.delete(deed);
  }

  #add(deed: Deed): void {
    for (const [index, key] of [[this.#byRequest, requestOf(deed)] as const, [this.#byKey, deed.key] as const])
      if (!index.get(key)?.push(deed)) index.set(key, [deed]);
    this.#byPath.set(deed.path, deed);
    if (!this.#matched.has(deed.key))
      this.#unmatched.set(deed.name, (this.#unmatched.get(deed.name) ?? new Set<Deed>()).add(deed));
  }
}

function requestOf({ name, input = null, digest }: Deed | Effect): string {
  return digestOf([name, input, digest]);
}
