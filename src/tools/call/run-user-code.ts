// User code throws whatever its clients throw. This tells a failure that is safe to repeat from one that is not.

import { HALTED } from "../../kernel/journal/failure.js";
import { Unconfirmed } from "../../kernel/program/attempt.js";
import { HoldfastError, messageOf } from "../../plumbing/errors.js";
import { isThenable } from "../../plumbing/thenable.js";
import { fromToolError, isToolError, userCode } from "../../plumbing/tool-error.js";
import { deliveryOf } from "../outcome/delivery.js";
import { Traffic } from "../outcome/traffic.js";
import { isUnknownOutcome, UnknownOutcome } from "../outcome/unknown-outcome.js";
import { isAsyncGenerator, resultOfYields } from "./progress.js";
import type { Call } from "./tool-call.js";

/** Runs user code. If it fails in a way that leaves open whether it took effect, this throws `UnknownOutcome`. */
export function runUserCode(code: () => unknown, call: Call): unknown {
  const traffic = new Traffic(call.frame.execution);
  let result: unknown;
  try {
    result = traffic.watch(() => begun(code(), call));
  } catch (thrown) {
    fail(thrown, traffic, call);
  }
  if (!(result instanceof Promise)) return end(result, traffic);
  return result.then(
    (value) => end(value, traffic),
    (thrown) => fail(thrown, traffic, call),
  );
}

/** Some clients send nothing until `then` is called. */
function begun(given: unknown, { context }: Call): unknown {
  if (isAsyncGenerator(given)) return resultOfYields(given, context);
  return isThenable(given) ? Promise.resolve(given) : given;
}

function end(result: unknown, traffic: Traffic): unknown {
  traffic.end();
  return result;
}

function fail(thrown: unknown, traffic: Traffic, call: Call): never {
  traffic.end();
  if (thrown === HALTED || isUnknownOutcome(thrown)) throw thrown;
  throw call.isHarmless() ? reported(thrown, call) : judged(thrown, traffic, call);
}

function judged(thrown: unknown, { accepted, unanswered, troubled, harmlessLoss }: Traffic, call: Call): unknown {
  const message = (fact: string): string => `${messageOf(thrown).replace(/\.$/, "")}. ${fact}`.trimEnd();
  const unknown = (fact = ""): Error => new UnknownOutcome(message(fact), { cause: thrown });
  const delivery = deliveryOf(thrown);
  if (unanswered) return unknown(`Its ${unanswered} was sent, and the service's answer did not arrive.`);
  if (!accepted) return delivery === "unknown" && !harmlessLoss ? unknown() : reported(thrown, call);

  const fact = `Its ${accepted} had already been accepted.`;
  // Many reads are POSTs, and a tool throws to tell its model such things as "no such order".
  const deliberate = call.byModel && !troubled && delivery === undefined;
  if (deliberate && isPlainError(thrown)) return new Error(message(fact), { cause: thrown });
  if (!isToolError(thrown) || delivery === "unknown" || (call.byModel && !deliberate)) return unknown(fact);
  // The step fails as its code says. To repeat the call would repeat the write, so that is still asked about.
  return reported(thrown, call, message(fact), call.byModel ? HoldfastError : Unconfirmed);
}

/** The failure that user code reports. It keeps the code that it chose, unless that would pass for the engine's. */
function reported(thrown: unknown, { byModel }: Call, message = messageOf(thrown), Kind = HoldfastError): unknown {
  const error = fromToolError(thrown);
  if (!(error instanceof HoldfastError) || (error === thrown && userCode(error.code) === error.code)) return thrown;
  const code = userCode(error.code);
  // A model is sent only the message.
  const told = byModel && code !== "tool_failed" ? `${message} (${code})` : message;
  return new Kind(code, told, { final: error.final, retryAfter: error.retryAfter, cause: thrown });
}

/** What `new Error("…")` makes. The errors of bugs, parsers and libraries have a class or a code of their own. */
function isPlainError(thrown: unknown): boolean {
  return thrown instanceof Error ? thrown.constructor === Error && !("code" in thrown) : typeof thrown === "string";
}
