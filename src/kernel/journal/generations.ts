// An endless run starts again on an empty journal. Each of its journals is a generation, and they count from 0.
import type { JsonObject } from "../../plumbing/json.js";
import type { RunStarted } from "./entries.js";
import type { Journal } from "./journal.js";
import { undelivered } from "./steering.js";

/** What the idempotency keys of a generation begin with. No step's name begins with #. */
export function keyPrefix(run: string, generation = 0): string {
  return generation === 0 ? run : `${run}/#${generation}`;
}

/** The first entry of the generation after this one. */
export function nextStart(
  { started, models, usage, raised, secrets, parent, steering }: Journal,
  inputs: JsonObject,
): RunStarted {
  const generation = (started.generation ?? 0) + 1;
  const carried = { usage, raised, secrets: [...secrets], parent, steering: steering && undelivered(steering) };
  return { ...started, inputs, models, generation, carried, traceparent: undefined };
}
