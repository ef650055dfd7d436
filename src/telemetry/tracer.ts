import { setImmediate as nextTurn } from "node:timers/promises";
import { LRUCache } from "lru-cache";
import { RunSpans } from "../events/run-spans.js";
import type { Ended, Sink } from "../events/span.js";
import type { Commit } from "../kernel/commits.js";
import type { Entry } from "../kernel/journal/entries.js";
import type { Store } from "../kernel/store.js";
import { messageOf } from "../plumbing/errors.js";
import type { Json } from "../plumbing/json.js";
import { withoutLinks } from "../questions/hidden-links.js";
import type { Warn } from "./destinations.js";

/** Rebuilds what a run's model calls were sent, from its entries. */
export interface Requests {
  add(entry: Entry): void;
  at(path: string): Promise<Json | undefined>;
}

export interface TracerOptions {
  readonly sinks: readonly Sink[];
  /** Given if spans are to hold content. */
  readonly requests: ((run: string, store: Store) => Requests) | undefined;
  readonly warn: Warn;
}

/**
 * The runs whose open spans are kept. Any other is folded again from its journal when it goes on. Active ones are bounded
 * too, as a run whose lease is lost commits no end here.
 */
const MOST_WAITING = 1000;
const MOST_ACTIVE = 20_000;

interface Traced {
  readonly generation: number | undefined;
  readonly spans: RunSpans;
  readonly requests: Requests | undefined;
}

/**
 * Turns what this process commits into spans, away from the run's path. A span is given out by the process that commits
 * its end, so each is given out once, wherever it began.
 */
export class Tracer {
  readonly #active = new LRUCache<string, Traced>({ max: MOST_ACTIVE });
  readonly #waiting = new LRUCache<string, Traced>({ max: MOST_WAITING });
  #queue: { readonly run: string; readonly batch: Commit; readonly store: Store }[] = [];
  #draining: Promise<void> | undefined;

  constructor(private readonly options: TracerOptions) {}

  committed(run: string, batch: Commit, store: Store): void {
    this.#queue.push({ run, batch, store });
    this.#draining ??= this.#drain();
  }

  async flush(): Promise<void> {
    await this.#draining;
    await Promise.all(this.options.sinks.map((sink) => sink.close?.()));
  }

  async #drain(): Promise<void> {
    do {
      await nextTurn();
      const queue = this.#queue;
      this.#queue = [];
      for (const { run, batch, store } of queue) {
        try {
          await this.#trace(run, batch, store);
        } catch (error) {
          this.#active.delete(run);
          this.options.warn(`Spans of the run ${run} were dropped: ${messageOf(error)}`);
        }
      }
    } while (this.#queue.length > 0);
    this.#draining = undefined;
  }

  async #trace(run: string, { seq, at, entries, generation }: Commit, store: Store): Promise<void> {
    const { sinks } = this.options;
    const traced = this.#wake(run, generation, store);
    const { spans, requests } = traced;
    if (spans.seq < seq - 1) {
      // The journal of a run that was ended unread may be too large to load.
      const unread = entries.some((entry) => entry.type === "warning" && entry.code === "journal_unread");
      for (const earlier of await store.journal(run, spans.seq, unread ? 1 : undefined, generation)) {
        if (earlier.seq >= seq) break;
        spans.seq = earlier.seq - 1;
        for (const entry of earlier.entries) {
          requests?.add(entry);
          spans.apply(entry, earlier.at);
        }
      }
    }
    // Each generation is a trace of its own. The next one's start is read when that goes on.
    const own = entries.at(-2)?.type === "run.continued" ? entries.slice(0, -1) : entries;
    for (const entry of own) {
      requests?.add(entry);
      for (const ended of spans.apply(entry, at)) {
        const given = requests ? await withRequest(ended, requests) : withoutContent(ended);
        const shown = { ...given, span: withoutLinks(given.span), enclosing: () => withoutLinks(given.enclosing()) };
        for (const sink of sinks) sink.take(shown);
      }
    }
    const last = own.at(-1)?.type ?? "";
    if (!/^run\.(waiting|continued|completed|failed|cancelled)$/.test(last)) return;
    for (const sink of sinks) sink.pause?.(run, at);
    this.#active.delete(run);
    if (last === "run.waiting") this.#waiting.set(run, traced);
  }

  #wake(run: string, generation: number | undefined, store: Store): Traced {
    const { requests } = this.options;
    let traced = this.#active.get(run) ?? this.#waiting.get(run);
    if (!traced || traced.generation !== generation)
      traced = { generation, spans: new RunSpans(run, requests !== undefined), requests: requests?.(run, store) };
    this.#waiting.delete(run);
    this.#active.set(run, traced);
    return traced;
  }
}

async function withRequest(ended: Ended, requests: Requests): Promise<Ended> {
  const { span } = ended;
  return span.kind === "model" ? { ...ended, span: { ...span, input: await requests.at(span.path) } } : ended;
}

function withoutContent(ended: Ended): Ended {
  const { input: _input, output: _output, ...span } = ended.span;
  return { ...ended, span };
}
