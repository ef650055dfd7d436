import { planCleanup } from "../../cleanup/plan.js";
import { undoOfCall } from "../../kernel/journal/cleanups.js";
import { HALTED } from "../../kernel/journal/failure.js";
import {
  type Attempt,
  CutOff,
  type Effect,
  type Performed,
  Uncertain,
  Unconfirmed,
} from "../../kernel/program/attempt.js";
import { effect, isUncertain, recorded, refuse } from "../../kernel/program/effect.js";
import { HoldfastError, messageOf } from "../../plumbing/errors.js";
import { type Json, type JsonObject, sameJson, toJson } from "../../plumbing/json.js";
import { isThenable } from "../../plumbing/thenable.js";
import { isToolError } from "../../plumbing/tool-error.js";
import { mentionsMoney } from "../../schema/money.js";
import type { Policy } from "../../schema/policy.js";
import { issuesText } from "../../schema/schema.js";
import { type ThrottledCall, throttledCall } from "../../throttle/call.js";
import { TooManyRequests } from "../../throttle/service.js";
import type { Frame } from "../../workflow/run/frame.js";
import { isUnknownOutcome } from "../outcome/unknown-outcome.js";
import type { Masker } from "../secrets/mask.js";
import type { RunSecrets } from "../secrets/secrets.js";
import { type Arguments, editedKeys, editedValues, validateArguments } from "./arguments.js";
import { type Binding, isIdempotent } from "./binding.js";
import { CallContext } from "./context.js";
import { withFormerGates } from "./former-gates.js";
import { judgesOf, type Pass, tagsOf, throughGates } from "./gates.js";
import { lookUp, noteRunning } from "./reconcile.js";
import { RefusedInDoubt, unlessRefused } from "./refused-in-doubt.js";
import { Worded } from "./reply.js";
import { concealed, revealed, secretKeys } from "./secret-arguments.js";
import { ToolService } from "./service.js";
import { schemaOf } from "./shown.js";
import type { Call } from "./tool-call.js";

export interface CallOptions {
  /** The arguments that the workflow fixed. An approver cannot edit them. */
  readonly fixed?: readonly string[] | undefined;
  /** The caller goes on from a failure, as a model does. */
  readonly handled?: boolean;
}

const BY_A_STEP: CallOptions = {};

/** The one way that a tool runs, from a step or from a model: validated, gated, and recorded as the effect at `frame`. */
export function callTool(frame: Frame, tool: Binding, input: JsonObject, options = BY_A_STEP): Promise<Json> {
  try {
    const known = recorded(frame);
    if (known) return Promise.resolve(known.output);
    const { fixed, handled = false } = options;
    const binding = withFormerGates(frame, tool);
    const site = { frame, binding, input, fixed, handled, secrets: binding.secrets.of(frame) };
    return isUncertain(frame) ? unlessRefused(site, () => begin(site)) : begin(site);
  } catch (thrown) {
    return Promise.reject(thrown);
  }
}

function begin(site: Site): Promise<Json> {
  return site.secrets.loading || site.binding.spots ? callWithSecrets(site) : validateAndCall(site, site.binding);
}

async function callWithSecrets(site: Site): Promise<Json> {
  const { frame, binding, secrets } = site;
  if (secrets.loading) await frame.busy(secrets.loading);
  const seen = binding.spots ? await frame.busy(concealed(binding, frame)).catch(refusing(site)) : binding;
  return validateAndCall(site, seen);
}

/** `seen` is the tool as those who must not see its secrets do. */
function validateAndCall(site: Site, seen: Binding): Promise<Json> {
  let args: Arguments | Promise<Arguments>;
  try {
    args = validateArguments(seen, site.input, site.frame.limits.value);
  } catch (thrown) {
    throw refusal(site, thrown);
  }
  if (!(args instanceof Promise)) return gateAndCall(site, seen, args);
  return site.frame.busy(args).then((validated) => gateAndCall(site, seen, validated), refusing(site));
}

function gateAndCall(site: Site, seen: Binding, args: Arguments): Promise<Json> {
  const { frame, binding } = site;
  if (binding.undo && frame.undoesCalls) planCleanup(frame, { kind: "undo", place: binding.id, tool: binding.id });
  if (frame.execution.journal.cleanup) noteInput(frame, site.input, args);
  if (binding.gates.length === 0) return run(site, { args });
  const fixed = [...new Set([...(site.fixed ?? []), ...secretKeys(binding.spots ?? []), ...(binding.reserved ?? [])])];
  return throughGates(frame, seen, args, { fixed, refuse: refusing(site) }, (pass) => run(site, pass));
}

/** A clean-up may have to settle the call without its step, and a schema's transforms must not be applied twice. */
function noteInput({ execution, path }: Frame, input: JsonObject, { shown }: Arguments): void {
  const plan = undoOfCall(execution.journal.cleanup, path)?.plan;
  if (plan && !plan.input && !sameJson(input, shown)) execution.record({ ...plan, large: undefined, input });
}

/** Where a call is made, and of what. */
interface Site {
  readonly frame: Frame;
  readonly binding: Binding;
  readonly input: JsonObject;
  readonly fixed: CallOptions["fixed"];
  readonly secrets: RunSecrets;
  readonly handled: boolean;
}

/** The error for a call that failed before it was tried. */
function refusal({ frame, binding, secrets, handled }: Site, thrown: unknown): unknown {
  if (thrown === HALTED) return thrown;
  const error = maskedError(thrown, secrets.masker);
  if (isUncertain(frame)) return new RefusedInDoubt(error);
  return handled ? refuse(frame, error, true, binding.name) : error;
}

function refusing(site: Site): (thrown: unknown) => never {
  return (thrown) => {
    throw refusal(site, thrown);
  };
}

function run(site: Site, pass: Pass): Promise<Json> {
  if (!site.binding.before && !site.binding.spots) return send(site, pass, pass.args.live);
  return prepare(site, pass.args).then((live) => send(site, pass, live));
}

function send(site: Site, pass: Pass, live: unknown): Promise<Json> {
  const { binding } = site;
  const frame = pass.interceptor ? site.frame.intercepted(pass.interceptor) : site.frame;
  let throttled: ThrottledCall | undefined;
  try {
    throttled = throttledCall(frame, [new ToolService(binding, pass.args, frame)]);
  } catch (thrown) {
    throw refusal(site, thrown);
  }
  const request = new ToolEffect(site, pass, live, throttled);
  return binding.around ? binding.around(site.frame, request, () => request.make(frame)) : request.make(frame);
}

/** Sits out the tool's own wait, and gives the arguments with their secrets filled in. */
async function prepare(site: Site, args: Arguments): Promise<unknown> {
  const { frame, binding } = site;
  try {
    await binding.before?.(args.live, frame);
    return binding.spots ? await frame.busy(revealed(binding, args, frame)) : args.live;
  } catch (thrown) {
    throw refusal(site, thrown);
  }
}

/** Nothing leaves this unmasked: not the result, a state write or an error. */
class ToolEffect implements Effect {
  readonly kind = "tool";
  readonly name: string;
  readonly input: JsonObject;
  readonly digest: string | undefined;
  readonly idempotent: boolean;
  readonly handled: boolean;

  constructor(
    private readonly site: Site,
    private readonly pass: Pass,
    private readonly live: unknown,
    private readonly throttled: ThrottledCall | undefined,
  ) {
    const { binding } = site;
    this.name = binding.name;
    this.input = pass.args.shown;
    this.digest = binding.digest;
    this.idempotent = isIdempotent(binding, this.input, site.frame);
    this.handled = site.handled;
  }

  get edits(): JsonObject | undefined {
    const edits = editedValues(this.pass.args);
    return edits && (this.site.secrets.masker.json(edits) as JsonObject);
  }

  get argsSchema(): JsonObject | undefined {
    const schema = schemaOf(this.site.binding.input, this.pass.args);
    return schema && mentionsMoney(schema) ? schema : undefined;
  }

  get outputSchema(): JsonObject | undefined {
    return this.site.binding.output?.accepts;
  }

  get reconcile(): Effect["reconcile"] {
    const { frame, binding, secrets } = this.site;
    const { reconcile } = binding;
    if (!reconcile) return undefined;
    return async (lookup) => {
      const context = new CallContext(frame, lookup, secrets, this.pass.decision);
      let verdict: Awaited<ReturnType<typeof lookUp>> | undefined;
      try {
        verdict = await lookUp((given) => reconcile(this.live, given), context);
        return verdict === "retry" ? verdict : await this.returned(verdict.done, context);
      } catch (thrown) {
        const cause = `${verdict ? "found a result that cannot be used: " : ""}${messageOf(thrown)}`;
        throw new Error(secrets.masker.message(cause));
      }
    };
  }

  policy(): Policy {
    const { frame, binding } = this.site;
    return { tags: tagsOf(binding, this.pass.args, frame), ...judgesOf(binding, frame) };
  }

  make(frame: Frame): Promise<Json> {
    return this.throttled ? this.throttled.effect(this) : effect(frame, this);
  }

  perform(attempt: Attempt): Performed | Promise<Performed> {
    return this.throttled ? this.throttled.send(0, () => this.call(attempt)) : this.call(attempt);
  }

  private call(attempt: Attempt): Performed | Promise<Performed> {
    const { frame, binding, secrets } = this.site;
    const context = new CallContext(frame, attempt, secrets, this.pass.decision);
    const { idempotent, handled: byModel } = this;
    // A call that has an undo changes the world, so a lost reply leaves it in doubt even if it never reads its key.
    if (undoOfCall(frame.execution.journal.cleanup, frame.path)) attempt.keyed = true;
    const edited = editedKeys(this.pass.args);
    const isHarmless = (): boolean => idempotent && !attempt.keyed;
    const call = { frame, context, effect: this, secrets, edited, idempotent, byModel, isHarmless };
    let result: unknown;
    try {
      result = binding.run(this.live, context, call);
    } catch (thrown) {
      this.threw(thrown, call);
    }
    if (!isThenable(result)) return this.returned(result, context);
    const outcome = Promise.resolve(result);
    if (binding.reconcile) noteRunning(attempt.key, outcome);
    return outcome.then(
      (value) => this.returned(value, context),
      (thrown) => this.threw(thrown, call),
    );
  }

  private returned(result: unknown, context: CallContext): Performed | Promise<Performed> {
    const { frame, binding, secrets } = this.site;
    const { masker } = secrets;
    context.end();
    let performed: Performed;
    let output: Json;
    try {
      const worded = result instanceof Worded ? result : undefined;
      output = toJson(worded ? worded.output : result, "result", { limit: frame.limits.value });
      const masked = masker.json(output);
      performed = { output: masked, text: worded && masker.text(worded.text), changes: context.changes(this.name) };
    } catch (error) {
      const code = error instanceof HoldfastError ? error.code : "not_json";
      this.failed(unusable(binding, code, `its ${messageOf(error)}`));
    }
    if (!binding.output) return performed;
    return checkOutput(binding, output, masker).then(
      () => performed,
      (thrown) => this.failed(thrown),
    );
  }

  private threw(thrown: unknown, call: Call & { readonly context: CallContext }): never {
    call.context.end();
    if (!isUnknownOutcome(thrown) || call.isHarmless()) this.failed(thrown);
    const message = `${this.name} failed, but may have taken effect: ${messageOf(thrown).replace(/\.?$/, ".")}`;
    // A model that heard of it could repeat it in other words, through another tool, or in its session's next run.
    // A tool that can look the call up need not fail its step.
    const Kind = call.byModel || this.site.binding.reconcile ? CutOff : Unconfirmed;
    throw new Kind("unknown_outcome", call.secrets.masker.message(message));
  }

  private failed(thrown: unknown): never {
    const { masker } = this.site.secrets;
    if (thrown instanceof HoldfastError) throw maskedError(thrown, masker);
    throw new HoldfastError("tool_failed", masker.message(`${this.name} failed: ${messageOf(thrown)}`));
  }
}

function maskedError(thrown: unknown, masker: Masker): unknown {
  const message = masker.message(messageOf(thrown));
  if (!(thrown instanceof HoldfastError)) return message === messageOf(thrown) ? thrown : new Error(message);
  const { code, final, path, retryAfter, cause } = thrown;
  // Only a code that user code chose can hold a secret.
  const masked = isToolError(cause) ? masker.text(code) : code;
  if (message === thrown.message && masked === code) return thrown;
  const Kind =
    [Unconfirmed, Uncertain, CutOff, TooManyRequests].find((kind) => thrown instanceof kind) ?? HoldfastError;
  return new Kind(masked, message, { final, path, retryAfter });
}

/** The call has happened, so a fault in its result must not lead anyone to repeat it unasked. */
function unusable({ name }: Binding, code: string, fault: string): Uncertain {
  return new Uncertain(code, `${name} ran, but ${fault}`, { final: true });
}

async function checkOutput(binding: Binding, output: Json, masker: Masker): Promise<void> {
  const verdict = await binding.output?.validate(output);
  if (!verdict?.issues) return;
  const faults = issuesText(masker.issues(verdict.issues));
  throw unusable(binding, "bad_result", `its result does not fit its output schema: ${faults}.`);
}
