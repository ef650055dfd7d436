// What a tool says of its work while it runs. Reports are entries of the journal, so they are thinned on their way there.
import { setImmediate as nextTurn } from "node:timers/promises";
import type { Attempt } from "../../kernel/program/attempt.js";
import type { Scope } from "../../kernel/program/scope.js";
import { messageOf } from "../../plumbing/errors.js";
import { asText, clip, isObject, type Json, sizeOf, toJson } from "../../plumbing/json.js";
import type { Masker } from "../secrets/mask.js";
import type { ToolContext } from "../tool.js";

const MOST_BYTES = 16_384;
/** A call's first reports are all stored, however fast they come. */
const UNTHINNED = 10;
/**
 * After those, the gap between stored reports grows with the bytes that the call has stored. So what it stores grows only
 * with the square root of its duration: about 100 short reports in a minute, and 800 in an hour.
 */
const SHORTEST_GAP = 100;
const GAP_PER_BYTE = 0.1;
/** An entry without its value. */
const ENTRY_BYTES = 100;
/** How long a generator may keep the event loop from commits and timers, in milliseconds. */
const LONGEST_TURN = 10;

/** The reports of one attempt. One that comes too soon waits, and a newer one takes its place. */
export class Reports {
  #waiting: { readonly value: unknown } | undefined;
  #timer: NodeJS.Timeout | undefined;
  #stored = 0;
  #bytes = 0;
  #warned = false;
  #ended: boolean;

  constructor(
    private readonly scope: Scope,
    private readonly attempt: Attempt,
    private readonly masker: Masker,
  ) {
    this.#ended = attempt.signal.aborted;
    // A call that is cut off is asked for this just before that is recorded.
    attempt.partial = () => void this.end();
  }

  /** It never throws: a fault in a report must not fail a call that is halfway through its work. */
  add(value: unknown): void {
    if (this.#ended) return;
    try {
      // The tool may change it afterwards. But to copy a large one each time would slow the tool down.
      this.#waiting = { value: sizeOf(value, MOST_BYTES) < MOST_BYTES ? toJson(value, "the report") : value };
    } catch (error) {
      this.#warn(error);
    }
    if (!this.#timer) this.#store();
  }

  /** Call before the outcome is recorded, so that the last report comes before that. */
  end(): void {
    this.#store();
    clearTimeout(this.#timer);
    this.#ended = true;
  }

  #store(): void {
    const { attempt } = this;
    const value = this.#waiting && this.#storable(this.#waiting.value);
    clearTimeout(this.#timer);
    this.#timer = this.#waiting = undefined;
    if (value === undefined) return;
    this.scope.execution.record({ type: "tool.progress", path: attempt.path, name: attempt.effect.name, value });
    this.#bytes += ENTRY_BYTES + sizeOf(value);
    if (++this.#stored >= UNTHINNED)
      this.#timer = setTimeout(() => this.#store(), SHORTEST_GAP + this.#bytes * GAP_PER_BYTE).unref();
  }

  /** It is masked before it is cut, so that no part of a secret is left. */
  #storable(given: unknown): Json | undefined {
    try {
      const value = this.masker.json(toJson(given, "the report", { limit: this.scope.limits.value }));
      return sizeOf(value, MOST_BYTES) < MOST_BYTES ? value : clip(asText(value), MOST_BYTES);
    } catch (error) {
      this.#warn(error);
      return undefined;
    }
  }

  #warn(error: unknown): void {
    if (this.#warned) return;
    this.#warned = true;
    const message = `A progress report of ${this.attempt.effect.name} was left out: ${messageOf(error)}`;
    this.scope.warn("bad_progress", this.masker.message(message));
  }
}

export function isAsyncGenerator(value: unknown): value is AsyncGenerator<unknown, unknown> {
  return isObject(value) && Reflect.get(value, Symbol.toStringTag) === "AsyncGenerator";
}

/** Reports each value that a tool yields. Its result is what it returns, or else the last of those. */
export async function resultOfYields(
  iterator: AsyncIterator<unknown, unknown>,
  context: ToolContext,
): Promise<unknown> {
  const { signal, progress } = context;
  let last: unknown;
  for (let turnBegan = performance.now(); !signal.aborted; ) {
    const { done, value } = await iterator.next();
    if (done) return value === undefined ? last : value;
    last = value;
    progress(value);
    if (performance.now() - turnBegan < LONGEST_TURN) continue;
    await nextTurn();
    turnBegan = performance.now();
  }
  await iterator.return?.();
  throw signal.reason;
}
