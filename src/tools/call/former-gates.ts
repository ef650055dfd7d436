// A gate may be removed while its question is open. Whoever then rejects or edits the call must still be obeyed.
import { asked, stands } from "../../kernel/program/question.js";
import type { Frame } from "../../workflow/run/frame.js";
import type { Binding } from "./binding.js";
import type { Gate } from "./gate.js";

/** The tool with each gate that has asked about the call at this path, whether or not today's code has it. */
export function withFormerGates(frame: Frame, binding: Binding): Binding {
  if (frame.execution.journal.asked.size === 0) return binding;
  const { name, gates } = binding;
  const keys = new Set(["step", "tool", `settings:${name}`, `settings:${name.replace(/\..*/, ".*")}`]);
  const former = [...keys].flatMap((key): Gate[] => {
    const record = asked(frame, key);
    if (!record || !stands(record, frame) || gates.some((gate) => gate.key === key)) return [];
    const { approvers, quorum, reason, tags, editable } = record.question;
    const policy = { approvers: approvers?.slice(), quorum, reason, tags };
    return [{ key, policy: { editable: editable?.slice() }, when: () => false, policyFor: () => policy }];
  });
  return former.length > 0 ? { ...binding, gates: [...former, ...gates] } : binding;
}
