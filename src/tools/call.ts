import { CutOff, effect, type Flight, type Performed, recorded, refuse, Uncertain } from "../engine/effect.js";
import { HALTED } from "../engine/failure.js";
import type { Frame } from "../engine/frame.js";
import { HoldfastError, messageOf } from "../workflow/errors.js";
import { type Json, type JsonObject, toJson } from "../workflow/json.js";
import { issuesText } from "../workflow/schema.js";
import { type Arguments, validateArguments } from "./arguments.js";
import { type Binding, type Call, isIdempotent } from "./binding.js";
import { CallContext } from "./context.js";
import { type Pass, tagsOf, throughGates } from "./gates.js";
import type { Masker } from "./mask.js";
import { Worded } from "./reply.js";
import { concealed, revealed, secretKeys } from "./secret-arguments.js";

export interface CallOptions {
  /** The arguments that the workflow fixed. An approver cannot edit them. */
  readonly fixed?: readonly string[] | undefined;
  /** The caller goes on from a failure, as a model does. */
  readonly handled?: boolean;
}

/** The one way that a tool runs, from a step or from a model: validated, gated, and recorded as the effect at `frame`. */
export async function callTool(
  frame: Frame,
  binding: Binding,
  input: JsonObject,
  { fixed, handled = false }: CallOptions = {},
): Promise<Json> {
  const known = recorded(frame);
  if (known) return known.output;
  const { execution } = frame;
  const { name, spots, before, digest } = binding;
  const secrets = binding.secrets.of(frame);
  const refusal = (thrown: unknown): never => {
    if (thrown === HALTED) throw thrown;
    const error = maskedError(thrown, secrets.masker);
    throw handled ? refuse(frame, error, true, name) : error;
  };
  const run = async ({ args, decision, admit }: Pass): Promise<Json> => {
    if (before) await before(args.live, frame).catch(refusal);
    const live = spots ? await execution.busy(revealed(binding, args, frame)).catch(refusal) : args.live;
    const idempotent = isIdempotent(binding, args.shown, frame);
    return await effect(frame, {
      kind: "tool",
      name,
      input: args.shown,
      digest,
      idempotent,
      handled,
      admit,
      tags: () => tagsOf(binding, args, frame),
      perform: (flight) => perform(binding, live, { frame, secrets, idempotent }, flight, decision),
    });
  };

  if (secrets.loading) await execution.busy(secrets.loading);
  let seen = binding;
  let args: Arguments;
  try {
    if (spots) seen = await execution.busy(concealed(binding, frame));
    const validated = validateArguments(seen, input, frame.limits.value);
    args = validated instanceof Promise ? await execution.busy(validated) : validated;
  } catch (thrown) {
    return refusal(thrown);
  }
  if (binding.gates.length === 0) return await run({ args });
  return await throughGates(
    frame,
    seen,
    args,
    { handled, fixed: spots ? [...new Set([...(fixed ?? []), ...secretKeys(spots)])] : fixed },
    run,
  );
}

/** Nothing leaves this unmasked: not the result, a state write or an error. */
function perform(
  binding: Binding,
  args: unknown,
  call: Call,
  flight: Flight,
  decision: Pass["decision"],
): Performed | Promise<Performed> {
  const { frame, secrets } = call;
  const { masker } = secrets;
  const context = new CallContext(frame, flight, secrets, decision);
  const failed = (thrown: unknown): never => {
    if (thrown instanceof HoldfastError) throw maskedError(thrown, masker);
    throw new HoldfastError("tool_failed", masker.text(`${binding.name} failed: ${messageOf(thrown)}`));
  };
  const returned = (result: unknown): Performed | Promise<Performed> => {
    let performed: Performed;
    let output: Json;
    try {
      const worded = result instanceof Worded ? result : undefined;
      output = toJson(worded ? worded.output : result, "result", { limit: frame.limits.value });
      const text = worded && masker.text(worded.text);
      performed = { output: masker.json(output), text, changes: context.changes(binding.name) };
    } catch (error) {
      const code = error instanceof HoldfastError ? error.code : "not_json";
      return failed(unusable(binding, code, `its ${messageOf(error)}`));
    }
    return binding.output ? checkOutput(binding, output).then(() => performed, failed) : performed;
  };
  let result: unknown;
  try {
    result = binding.run(args, context, call);
  } catch (thrown) {
    failed(thrown);
  }
  return isThenable(result) ? Promise.resolve(result).then(returned, failed) : returned(result);
}

function maskedError(thrown: unknown, masker: Masker): unknown {
  const message = masker.text(messageOf(thrown));
  if (message === messageOf(thrown)) return thrown;
  if (!(thrown instanceof HoldfastError)) return new Error(message);
  const Kind = [Uncertain, CutOff].find((kind) => thrown instanceof kind) ?? HoldfastError;
  return new Kind(thrown.code, message, { final: thrown.final, path: thrown.path });
}

/** The call has happened, so a fault in its result must not lead anyone to repeat it unasked. */
function unusable({ name }: Binding, code: string, fault: string): Uncertain {
  return new Uncertain(code, `${name} ran, but ${fault}`, { final: true });
}

async function checkOutput(binding: Binding, output: Json): Promise<void> {
  const verdict = await binding.output?.validate(output);
  if (verdict?.issues)
    throw unusable(binding, "bad_result", `its result does not fit its output schema: ${issuesText(verdict.issues)}.`);
}

function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof value === "object" && value !== null && "then" in value && typeof value.then === "function";
}
