// An engine's reading of events, and of the replies that other processes get from their models.

import type { DeltaEvent, RunEvent } from "../../events/event.js";
import type { EventOptions, Following } from "../../events/listeners.js";
import { readEvents } from "../../events/read-events.js";
import { ReplyReceiver } from "../../events/relay/receiver.js";
import { cached } from "../../plumbing/maps.js";
import type { EngineParts } from "../wiring/parts.js";

/** How often a server looks whether its project has a store yet. */
const STORE_POLL = 200;

const receivers = new WeakMap<EngineParts, ReplyReceiver>();

function receiverOf(parts: EngineParts): ReplyReceiver {
  return cached(receivers, parts, () => new ReplyReceiver((work) => parts.use(false, ({ store }) => work(store))));
}

export function followEvents(
  parts: EngineParts,
  run: string,
  options: EventOptions,
  following: Following,
): AsyncGenerator<RunEvent | DeltaEvent> {
  return readEvents(run, options, following, receiverOf(parts));
}

/** It makes no store: the first run does that. */
export function standBy(parts: EngineParts): () => void {
  let stop: (() => void) | undefined;
  const begin = (): void => {
    if (!parts.store.exists) return;
    clearInterval(timer);
    stop = receiverOf(parts).standBy();
  };
  const timer = setInterval(begin, STORE_POLL).unref();
  begin();
  return () => {
    clearInterval(timer);
    stop?.();
    stop = undefined;
  };
}
