// A call whose outcome is unknown may be refused when the run comes to it again, as by a schema that has grown stricter.
// Whoever heard of that refusal would take it that nothing was done, and could pay in another way.
import { unsettledStart } from "../../kernel/journal/entries.js";
import { effect } from "../../kernel/program/effect.js";
import { isObject, type Json, type JsonObject } from "../../plumbing/json.js";
import type { Frame } from "../../workflow/run/frame.js";
import type { Binding } from "./binding.js";
import { judgesOf, tagsOf } from "./gates.js";

export class RefusedInDoubt {
  constructor(readonly refusal: unknown) {}
}

interface Site {
  readonly frame: Frame;
  readonly binding: Binding;
  readonly input: JsonObject;
  readonly handled: boolean;
}

/** Makes the call. If that is refused, a person is asked about the earlier attempt, and only `retry` gives the refusal. */
export async function unlessRefused(
  { frame, binding, input, handled }: Site,
  call: () => Promise<Json>,
): Promise<Json> {
  try {
    return await call();
  } catch (thrown) {
    if (!(thrown instanceof RefusedInDoubt)) throw thrown;
    const start = unsettledStart(frame.execution.journal.effects.get(frame.path));
    const shown = isObject(start?.input) ? start.input : input;
    return effect(frame, {
      kind: "tool",
      name: binding.name,
      input: shown,
      digest: binding.digest,
      edits: start?.edits,
      idempotent: false,
      handled,
      outputSchema: binding.output?.accepts,
      policy: () => ({ tags: tagsOf(binding, { input, live: shown, shown }, frame), ...judgesOf(binding, frame) }),
      perform() {
        throw thrown.refusal;
      },
    });
  }
}
