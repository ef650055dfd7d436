import { isoTime } from "../kernel/clock.js";
import type { Batch } from "../kernel/journal/entries.js";
import type { Delta, Failure } from "../kernel/run.js";
import { messageOf } from "../plumbing/errors.js";
import { cached } from "../plumbing/maps.js";
import { emitWarning } from "../plumbing/text.js";
import { hideLinks, linkHider } from "../questions/hidden-links.js";
import { Backlog } from "./backlog.js";
import { type DeltaEvent, eventsOf, type RunEvent } from "./event.js";

export type Listener<Event = RunEvent> = (event: Event) => unknown;

/** Follows one run without copies of its events. */
interface Follower {
  committed(): void;
  /** `after` numbers the entry that started the call. */
  readonly delta: ((event: DeltaEvent, after: number) => void) | undefined;
}

const MOST_STREAMED = 10_000;

/** Tells listeners in this process of what was committed. Each gets a copy, none is awaited, and its errors are its own. */
export class Listeners {
  readonly #listeners = new Set<Listener>();
  readonly #deltaListeners = new Set<Listener<DeltaEvent>>();
  readonly #followers = new Map<string, Set<Follower>>();
  /** Told of each run that fails under this process's lease. Unlike a listener, it costs a commit nothing. */
  onFailure: ((run: string, error: Failure) => void) | undefined;
  readonly #streamers = new Set<object>();
  /** What each streamed call in flight has written so far, by run and path. */
  readonly #written = new Map<string, Map<string, Backlog>>();
  readonly #hiders = new WeakMap<Backlog, (piece: string) => string>();

  add(listener: Listener, onDelta?: Listener<DeltaEvent>): () => void {
    this.#listeners.add(listener);
    if (onDelta) this.#deltaListeners.add(onDelta);
    return () => {
      this.#listeners.delete(listener);
      if (onDelta) this.#deltaListeners.delete(onDelta);
    };
  }

  follow(run: string, follower: Follower): () => void {
    const followers = cached(this.#followers, run, () => new Set()).add(follower);
    for (const written of (follower.delta && this.#written.get(run)?.values()) || []) {
      for (const [index, { event, after }] of written.unread().entries()) {
        // A reader that is joining again may have some of this text already.
        if (index === 0) follower.delta?.({ type: "model.discarded", run, path: event.path, at: event.at }, after);
        follower.delta?.({ ...event }, after);
      }
    }
    return () => followers.delete(follower) && followers.size === 0 && this.#followers.delete(run);
  }

  /** Wants deltas, though nobody may be reading them yet. The result stops it. */
  stream(): () => void {
    const token = {};
    this.#streamers.add(token);
    return () => this.#streamers.delete(token);
  }

  get empty(): boolean {
    return this.#listeners.size === 0;
  }

  tell(run: string, batch: Batch): void {
    this.#followers.get(run)?.forEach((follower) => void follower.committed());
    if (this.#written.has(run)) this.#forgetEnded(run, batch);
    if (this.empty) return;
    const text = hideLinks(JSON.stringify(eventsOf(run, batch)));
    for (const listener of this.#listeners) {
      const events: RunEvent[] = JSON.parse(text);
      for (const event of events) if (this.#listeners.has(listener)) deliver(listener, event);
    }
  }

  wantDeltas(run: string): boolean {
    return (
      this.#streamers.size + this.#deltaListeners.size > 0 ||
      [...(this.#followers.get(run) ?? [])].some(({ delta }) => delta)
    );
  }

  tellDelta(run: string, delta: Delta, at: number, after: number): void {
    const calls = cached(this.#written, run, () => new Map());
    const written = cached(calls, delta.path, () => new Backlog(1));
    const hide = cached(this.#hiders, written, linkHider);
    const event = { run, at: isoTime(at), ...delta, ...(delta.type === "model.delta" && { text: hide(delta.text) }) };
    if (delta.type === "model.discarded") calls.delete(delta.path);
    else written.add(event, after);
    // A run whose lease was lost in the middle of a reply commits no end here.
    for (const oldest of this.#written.keys())
      if (this.#written.size <= MOST_STREAMED || !this.#written.delete(oldest)) break;
    for (const follower of this.#followers.get(run) ?? []) follower.delta?.({ ...event }, after);
    for (const listener of this.#deltaListeners) deliver(listener, { ...event });
  }

  #forgetEnded(run: string, { entries }: Batch): void {
    const calls = this.#written.get(run);
    for (const entry of entries) if (entry.type.startsWith("effect.") && "path" in entry) calls?.delete(entry.path);
    if (calls?.size === 0) this.#written.delete(run);
  }
}

/** Calls user code that must not be able to harm its caller. */
export function deliver<Event>(listener: Listener<Event>, event: Event): void {
  (async () => listener(event))().catch((error: unknown) =>
    emitWarning(`A Holdfast listener threw: ${messageOf(error)}`),
  );
}

export interface EventOptions {
  /** The `seq` of the last event that the reader has. Without it, the events begin with the run's current generation. */
  readonly after?: number | undefined;
  /** Goes on through waits, until the run ends. */
  readonly follow?: boolean | undefined;
  /** False gives only what is in the journal now. */
  readonly live?: boolean | undefined;
  /** Also gives the pieces of each reply as a model writes them, whichever process makes the call. */
  readonly deltas?: boolean | undefined;
  readonly signal?: AbortSignal | undefined;
}

/** Past this many unread deltas, each call's text is joined up, so a slow reader holds no more than the text itself. */
const MOST_SEPARATE = 1000;

/** What a reader hears of a run from this process. It keeps the deltas, and tells of each commit and delta. */
export class Following {
  readonly backlog = new Backlog(MOST_SEPARATE);
  onNews: ((committed: boolean) => void) | undefined;
  readonly stop: () => void;

  constructor(listeners: Listeners, run: string, deltas: boolean) {
    const delta: Follower["delta"] = (event, seq) => {
      this.backlog.add(event, seq);
      this.onNews?.(false);
    };
    this.stop = listeners.follow(run, { committed: () => this.onNews?.(true), delta: deltas ? delta : undefined });
  }
}
