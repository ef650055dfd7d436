// One model call as an effect: within the run's budget and the provider's throttles, and heard by the run's listeners.
import { deltasWanted, tellDelta } from "../events/deltas.js";
import { shortInput } from "../events/long-prompts.js";
import { senderOf } from "../events/relay/sender.js";
import type { Attempt, Effect, Performed } from "../kernel/program/attempt.js";
import { effect } from "../kernel/program/effect.js";
import { NO_USAGE, type Usage } from "../kernel/run.js";
import type { Listener, Model, Request, Response } from "../models/model.js";
import type { Json, JsonObject } from "../plumbing/json.js";
import { throttledCall } from "../throttle/call.js";
import type { Frame } from "../workflow/run/frame.js";
import type { Agent } from "./agent.js";
import { budgeted, dearest } from "./budget.js";
import { CHARACTERS_PER_TOKEN } from "./context/compaction.js";

/** How long a reply is taken to be if nothing limits its length, until the run has seen a dearer one. */
const USUAL_REPLY = 4096;

/** The part of a request that the run supplies. */
export type RunsPart = Pick<Request, "path" | "turn" | "limit" | "signal" | "listener" | "warn" | "throttled">;

export interface ModelCall extends Pick<Effect, "digest"> {
  readonly input: JsonObject | undefined;
  readonly model: Model;
  /** Of its conversation, from 0. */
  readonly turn: number;
  readonly maxTokens: number | undefined;
  /** Whether the reply may be heard as it is written. */
  readonly streams: boolean;
  /** About how many tokens the request has. */
  sent(): number;
  /** Called just before each start is recorded. */
  starting?(): void;
  /** `usageOf` gives what a response is to count as. */
  perform(request: RunsPart, usageOf: (response: Response) => Usage | undefined): Promise<Performed>;
}

export function callModel(frame: Frame, call: ModelCall): Promise<Json> {
  const { path, limits } = frame;
  const { model, turn, input, digest, maxTokens, sent } = call;
  const most = (): Usage => ({ ...NO_USAGE, input: Math.ceil(sent()), output: maxTokens ?? USUAL_REPLY });
  // A prompt's pieces are recorded with its start. Otherwise a call that waits, or that a fork holds back, would later
  // find its own pieces in the run, and no event would have its text.
  const admit = (): boolean => {
    call.starting?.();
    request.input = input && shortInput(frame.execution, input);
    return true;
  };
  const scope = budgeted(frame, model, most).intercepted({ admit });
  const services = model.services?.map((serviceFor) => serviceFor(frame, sent, maxTokens));
  const throttled = services && throttledCall(scope, services);
  const perform: Effect["perform"] = async (attempt) => {
    const { signal } = attempt;
    // Whoever started the run gets one turn of the event loop in which to ask for its deltas.
    if (turn === 0 && !deltasWanted(frame)) await new Promise(setImmediate);
    const warn = (code: string, message: string): void => void (signal.aborted || frame.warn(code, message));
    const respond = (streams: boolean): Promise<Performed> => {
      const listener = streams ? listenerAt(frame, attempt) : undefined;
      const request = { path, turn, limit: limits.value, signal, listener, warn, throttled };
      return call.perform(request, (response) => usageOf(response, frame, call));
    };
    if (!call.streams) return respond(false);
    return senderOf(frame)?.relay(frame, signal, deltasWanted(frame), respond) ?? respond(deltasWanted(frame));
  };
  const request = { kind: "model" as const, name: model.name, input, digest, idempotent: true, perform };
  return throttled ? throttled.effect(request) : effect(scope, request);
}

/** A server that reports no usage must not get round `limits.tokens` or `limits.cost`. */
function usageOf({ usage, reply }: Response, frame: Frame, { model, turn, sent }: ModelCall): Usage | undefined {
  // A script's tokens are made up, and so cost nothing.
  if (usage.input + usage.output > 0) return model.prices?.size ? usage : { ...usage, cost: 0 };
  const limit = (["tokens", "cost"] as const).find((name) => frame.limits[name] !== Infinity);
  if (!limit) return usage.cost === undefined ? undefined : usage;
  if (turn === 0)
    frame.warn("usage_estimated", `${model.name} reports no usage, so limits.${limit} is held against an estimate.`);
  const output = JSON.stringify(reply.parts).length / CHARACTERS_PER_TOKEN;
  const estimate = { ...NO_USAGE, input: Math.ceil(sent()), output: Math.ceil(output) };
  return frame.limits.cost === Infinity && model.prices?.size
    ? estimate
    : { ...estimate, cost: dearest(model, estimate) };
}

/** What readers have been shown of a reply is kept if the call is cut off. */
function listenerAt(frame: Frame, attempt: Attempt): Listener {
  const { path } = frame;
  let heard = false;
  let written = "";
  const partial = () => (written === "" ? undefined : { parts: [{ type: "text", text: written }], finish: "other" });
  attempt.partial = partial;
  return {
    delta(kind, text) {
      heard = true;
      if (kind === "text") written += text;
      tellDelta(frame, { type: "model.delta", path, kind, text });
    },
    discard() {
      if (heard) tellDelta(frame, { type: "model.discarded", path });
      heard = false;
      written = "";
    },
  };
}

/** A process that lacks a key leaves the run as it is, for one that has it. */
export async function reachable(frame: Frame, choose: Agent["model"]): Promise<Model> {
  // A name that the workflow does not allow fails the step, since no other process would do better.
  const chosen = choose(frame);
  try {
    return await frame.load(chosen);
  } catch (obstacle) {
    frame.throwIfStopped();
    return frame.handOver(obstacle);
  }
}
