import type { Frame } from "../engine/frame.js";
import { ask, asked } from "../engine/question.js";
import { HoldfastError, messageOf } from "../workflow/errors.js";
import { sameJson } from "../workflow/json.js";
import { APPROVAL } from "../workflow/policy.js";
import { type Arguments, approvedArguments, shownArguments } from "./arguments.js";
import type { Binding, Gate } from "./binding.js";

/**
 * Takes a call through its gates, and gives the arguments that may run. Throws `rejected` or `expired`.
 * `when` needs no entry of its own: the question records that it was true, and the call's start that it was false.
 */
export async function passGates(
  frame: Frame,
  binding: Binding,
  given: Arguments,
  fixed: readonly string[],
): Promise<Arguments> {
  const begun = frame.execution.journal.effects.has(frame.path);
  const passed = new Set<Gate>();
  let args = given;
  for (let queue = [...binding.gates], gate = queue.shift(); gate; gate = queue.shift()) {
    if (!asked(frame, gate.key) && (begun || !(await mustWait(gate, args, frame)))) continue;
    const before = args.shown;
    args = await approval(frame, binding, gate, args, fixed);
    passed.add(gate);
    // An edit can bring the call under a gate that let it by.
    if (!sameJson(before, args.shown)) queue = binding.gates.filter((other) => !passed.has(other));
  }
  return args;
}

async function mustWait(gate: Gate, { live, shown }: Arguments, frame: Frame): Promise<boolean> {
  try {
    return Boolean(await frame.execution.busy(gate.when(live, shown, frame)));
  } catch (error) {
    frame.warn("when_failed", `The call waits, because its "when" failed: ${messageOf(error)}`);
    return true;
  }
}

async function approval(
  frame: Frame,
  binding: Binding,
  gate: Gate,
  args: Arguments,
  fixed: readonly string[],
): Promise<Arguments> {
  const decision = await ask(frame, gate.key, () => ({
    kind: "gate",
    question: { function: binding.name, args: args.shown },
    actions: APPROVAL,
    policy: gate.policy,
    schema: binding.input?.accepts,
    terms: {
      validator: binding.id,
      input: sameJson(args.input, args.shown) ? undefined : args.input,
      fixed: fixed.length > 0 ? fixed : undefined,
    },
  }));
  if (decision.action !== "approve") {
    const message = `${decision.by ?? "The reviewer"} rejected the call to ${binding.name}${decision.text ? `: ${decision.text}` : "."}`;
    throw new HoldfastError("rejected", message, { final: true });
  }
  const record = asked(frame, gate.key);
  const shown = shownArguments(record?.question.question ?? null);
  return frame.execution.busy(approvedArguments(binding, record?.terms.input ?? shown, shown, decision.args));
}
