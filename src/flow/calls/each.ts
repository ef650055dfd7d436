// `flow.each`. The start of an item is a turn like a result, so items begin at the same points live and on replay.

import * as z from "zod";
import { beginCleanup, finishWithin } from "../../cleanup/boundaries.js";
import { dueWithin } from "../../cleanup/pending.js";
import { failedAt, HALTED } from "../../kernel/journal/failure.js";
import { type Slot, Slots } from "../../kernel/program/concurrency.js";
import { failStep } from "../../kernel/program/step.js";
import { HoldfastError, hasCode } from "../../plumbing/errors.js";
import { isList, type Json, toJson } from "../../plumbing/json.js";
import { each } from "../../steps/kinds/each.js";
import { recordListing } from "../../steps/listing.js";
import type { Frame } from "../../workflow/run/frame.js";
import { Body } from "../replay/body.js";
import type { Request } from "../replay/call.js";
import { hasFinally } from "../replay/handled.js";
import { itemStarts } from "../replay/history.js";
import { digestOfArguments, parseOptions } from "./arguments.js";

const optionsSchema = z.strictObject({ concurrency: each.keys.concurrency, on_item_error: each.keys.on_item_error });

/** Runs the code of one item. `copy` is the item as JSON. */
type Item = (body: Body, index: number, copy: Json) => unknown;

export class Each implements Request {
  readonly kind = "each";
  readonly holdsCode = true;
  readonly digest: string;
  readonly #items: readonly Json[];
  readonly #inOrder: boolean;
  readonly #carriesOn: boolean;
  readonly #slots: Slots | undefined;
  /** One for each item that has begun. */
  readonly #results: Json[] = [];
  readonly #running = new Set<Body>();
  #active = 0;
  #failure: { readonly thrown: unknown } | undefined;
  #waiting: (() => void)[] = [];

  constructor(
    private readonly parent: Body,
    items: unknown,
    private readonly item: Item,
    options: unknown,
  ) {
    const { concurrency, on_item_error } = parseOptions(optionsSchema, options ?? {});
    const { limits } = parent.frame;
    const copy = toJson(items, "items");
    if (!isList(copy)) throw new Error("Give it a list of items.");
    if (copy.length > limits.items) {
      const message = `The list has ${copy.length} items, more than limits.items (${limits.items}). Split it, or raise the limit.`;
      throw new HoldfastError("limit_items", message, { final: true });
    }
    this.#items = copy;
    // An item is known by its place in the list, so another list could pay the wrong one.
    this.digest = digestOfArguments(copy);
    this.#inOrder = concurrency === 1;
    this.#carriesOn = on_item_error === "continue";
    this.#slots = concurrency > 1 && concurrency < copy.length ? new Slots(concurrency) : undefined;
  }

  /** The code of an item runs on every replay, as it may have changed variables of the function around it. */
  replay(frame: Frame): Promise<void> {
    for (const seq of itemStarts(frame.path, frame.execution.journal)) this.#begin(frame, seq, this.#slots?.queued());
    return this.#allEnded();
  }

  async work(frame: Frame): Promise<Json> {
    const { execution, path, limits } = frame;
    const results = this.#results;
    // What code holds may be secret, so its items are only counted.
    recordListing(frame, this.#items.length);
    while (results.length < this.#items.length) {
      const pause =
        (this.#inOrder && this.#active > 0 && this.#allEnded()) ||
        (execution.batcher.full && execution.yieldToCommit());
      if (pause) await pause;
      const slot = this.#slots && (this.#slots.take() ?? (await this.#slots.next()));
      if (this.#failure || frame.stopped) {
        slot?.release();
        break;
      }
      this.#begin(
        frame,
        execution.record({ type: "value.noted", path: `${path}[${results.length}]`, value: null }),
        slot,
      );
    }
    await this.#allEnded();
    if (this.#failure) throw this.#failure.thrown;
    // The replay of an `each` that has finished could not wait for the clean-up of its items.
    if (results.length < this.#items.length || (frame.stopped && dueWithin(execution.journal, path).length > 0))
      throw HALTED;
    return toJson(results, "The items' results", { limit: limits.value });
  }

  stop(): void {
    this.#failure ??= { thrown: HALTED };
    const running = [...this.#running];
    this.#running.clear();
    for (const body of running) body.halt();
  }

  #begin(within: Frame, seq: number, slot: Slot | undefined): void {
    const { instance } = this.parent;
    const index = this.#results.push(null) - 1;
    const ended = (): void => {
      slot?.release();
      if (--this.#active === 0) for (const wake of this.#waiting.splice(0)) wake();
    };
    this.#active++;
    const take = (): void => {
      if (this.#failure || instance.abandoned) {
        ended();
        return;
      }
      const frame = within.child(`[${index}]`);
      if (slot) frame.interceptors = frame.interceptors.concat(slot);
      const body: Body = new Body(instance, frame, this.parent, (thrown) => this.#failed(body, thrown));
      this.#running.add(body);
      body.run(
        () => this.item(body, index, this.#items[index] ?? null),
        (outcome) => {
          this.#running.delete(body);
          if ("output" in outcome) this.#results[index] = outcome.output;
          // A clean-up that fails stops the run.
          if ("output" in outcome && hasFinally(frame))
            instance.whenLive(() => void finishWithin(frame).then(ended, ended));
          else ended();
        },
      );
    };
    instance.turns.offer({ seq, take });
  }

  #failed({ frame, instance }: Body, thrown: unknown): void {
    // A cancel reaches the other items by itself, and they may have clean-up to do.
    const cancelled = thrown !== HALTED && instance.cancelled && hasCode(frame.aborted, "cancelled");
    if (thrown !== HALTED && !cancelled && this.#carriesOn) {
      if (frame.execution.journal.steps.get(frame.path)?.end || instance.recalling) return;
      instance.goOn();
      beginCleanup(frame, failedAt(frame.path, thrown).error);
      failStep(frame, thrown, true);
      return;
    }
    if (!this.#failure || this.#failure.thrown === HALTED) this.#failure = { thrown };
    if (!cancelled) this.stop();
  }

  #allEnded(): Promise<void> {
    return this.#active === 0 ? Promise.resolve() : new Promise((resolve) => this.#waiting.push(resolve));
  }
}
