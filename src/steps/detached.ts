import { shownArguments } from "../engine/answer-form.js";
import type { DetachedRun } from "../engine/detached.js";
import { errorOf, failedAt, HALTED } from "../engine/failure.js";
import { refuse } from "../engine/outcome.js";
import type { Binding } from "../tools/binding.js";
import { callTool } from "../tools/call.js";
import type { Gate } from "../tools/gate.js";
import { hasCode } from "../workflow/errors.js";

/** The rest of a call whose caller has gone on. To be rejected or to expire ends it, and fails nothing. */
export function detachedRun(binding: Binding): DetachedRun {
  return async (frame, { question, terms }) => {
    // The step's expressions can no longer be evaluated. Its gate is looked at again only after an edit, and then asks.
    const gates = binding.gates.map((gate): Gate => {
      const policy = terms.detached?.policies[gate.key];
      return policy ? { ...gate, when: () => true, policyFor: () => policy } : gate;
    });
    try {
      const input = terms.input ?? shownArguments(question);
      await callTool(frame, { ...binding, gates }, input, { fixed: question.fixed ?? [] });
    } catch (thrown) {
      if (hasCode(thrown, "rejected") || hasCode(thrown, "expired")) refuse(frame, thrown, true, binding.name);
      else throw thrown === HALTED ? thrown : errorOf(failedAt(frame.path, thrown));
    }
  };
}
