import { effect, type Flight, type Performed, recorded, refuse, Uncertain } from "../engine/effect.js";
import { HALTED } from "../engine/failure.js";
import type { Frame } from "../engine/frame.js";
import { HoldfastError, messageOf } from "../workflow/errors.js";
import { type Json, type JsonObject, toJson } from "../workflow/json.js";
import { issuesText } from "../workflow/schema.js";
import { type Arguments, validateArguments } from "./arguments.js";
import type { Binding } from "./binding.js";
import { CallContext } from "./context.js";
import { passGates } from "./gates.js";

export interface CallOptions {
  /** The arguments that the workflow fixed. An approver cannot edit them. */
  readonly fixed?: readonly string[];
  /** The caller goes on from a failure, as a model does. */
  readonly handled?: boolean;
}

/** The one way that a tool runs, from a step or from a model: validated, gated, and recorded as the effect at `frame`. */
export async function callTool(
  frame: Frame,
  binding: Binding,
  input: JsonObject,
  { fixed = [], handled = false }: CallOptions = {},
): Promise<Json> {
  const known = recorded(frame);
  if (known) return known.output;
  let args: Arguments;
  try {
    const validated = validateArguments(binding, input, frame.limits.value);
    args = validated instanceof Promise ? await frame.execution.busy(validated) : validated;
    if (binding.gates.length > 0) args = await passGates(frame, binding, args, fixed);
  } catch (thrown) {
    throw handled && thrown !== HALTED ? refuse(frame, thrown, true) : thrown;
  }
  return await effect(frame, {
    kind: "tool",
    name: binding.name,
    input: args.shown,
    idempotent: frame.idempotent ?? binding.idempotent,
    handled,
    perform: (flight) => perform(binding, args, frame, flight),
  });
}

function perform(binding: Binding, args: Arguments, frame: Frame, flight: Flight): Performed | Promise<Performed> {
  const context = new CallContext(frame, flight);
  const failed = (thrown: unknown): never => {
    if (thrown instanceof HoldfastError) throw thrown;
    throw new HoldfastError("tool_failed", `${binding.name} failed: ${messageOf(thrown)}`, { cause: thrown });
  };
  const returned = (result: unknown): Performed | Promise<Performed> => {
    const performed = afterReturn(binding, () => ({
      output: toJson(result, "result", { limit: frame.limits.value }),
      set: context.changes(),
    }));
    return binding.output ? checkOutput(binding, performed) : performed;
  };
  let result: unknown;
  try {
    result = binding.run(args.live, context);
  } catch (thrown) {
    failed(thrown);
  }
  return isThenable(result) ? Promise.resolve(result).then(returned, failed) : returned(result);
}

/** The call has happened, so a fault in its result must not lead anyone to repeat it unasked. */
function unusable({ name }: Binding, code: string, fault: string): Uncertain {
  return new Uncertain(code, `${name} ran, but ${fault}`, { final: true });
}

function afterReturn(binding: Binding, read: () => Performed): Performed {
  try {
    return read();
  } catch (error) {
    throw unusable(binding, error instanceof HoldfastError ? error.code : "not_json", `its ${messageOf(error)}`);
  }
}

async function checkOutput(binding: Binding, performed: Performed): Promise<Performed> {
  const verdict = await binding.output?.validate(performed.output);
  if (verdict?.issues)
    throw unusable(binding, "bad_result", `its result does not fit its output schema: ${issuesText(verdict.issues)}.`);
  return performed;
}

function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof value === "object" && value !== null && "then" in value && typeof value.then === "function";
}
