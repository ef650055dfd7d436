import type { Usage } from "../kernel/run.js";
import { spreadAfter, spreadBackoff } from "../plumbing/backoff.js";
import { formatDuration } from "../plumbing/duration.js";
import { HoldfastError } from "../plumbing/errors.js";
import { Paused } from "../throttle/call.js";
import { explain, ModelFailure, type Subject } from "./failure.js";
import type { Model, Request } from "./model.js";

const FIRST_DELAY = 500;
const LONGEST_BACKOFF = 20_000;
/** A longer wait is for a fallback to spare, or for a step's `retry`, which holds no process while it waits. */
const LONGEST_WAIT = 60_000;

/** The one layer that retries a model: the adapters do not. */
export async function withRetries<Result>(
  subject: Subject,
  retries: number,
  request: Pick<Request, "signal" | "listener" | "warn" | "throttled" | "service">,
  attempt: () => Promise<Result>,
  usageOf?: (result: Result) => Usage,
): Promise<Result> {
  const { signal, listener, warn, throttled, service = 0 } = request;
  const explained = (): Promise<Result> => attempt().catch((thrown) => Promise.reject(explain(thrown, subject)));
  for (let tried = 0; ; tried++) {
    try {
      return await (throttled ? throttled.send(service, explained, usageOf) : explained());
    } catch (failure) {
      signal.throwIfAborted();
      listener?.discard();
      if (!(failure instanceof ModelFailure) || !failure.transient || tried >= retries) throw failure;
      // The throttle has had its own tries at such a call.
      if (throttled && failure.code === "rate_limited") throw failure;
      const { retryAfter: asked } = failure;
      if (asked !== undefined && asked > LONGEST_WAIT) throw failure;
      const wait = asked === undefined ? spreadBackoff(tried, FIRST_DELAY, LONGEST_BACKOFF) : spreadAfter(asked);
      // A server that is not there yet gets no warning, unless it stays away.
      if (failure.code !== "model_unreachable")
        warn("model_retried", `${failure.message} Trying again in ${formatDuration(wait)}.`);
      await process.getBuiltinModule("node:timers/promises").setTimeout(wait, undefined, { signal });
    }
  }
}

/** Asks each model in turn, for as long as the failure is one that another model can make good. */
export function withFallbacks(first: Model, others: readonly Model[]): Model {
  const models = [first, ...others.map(sheddingParams)];
  return {
    name: first.name,
    services: models.flatMap(({ services = [] }) => services),
    prices: new Map(models.flatMap(({ prices = [] }) => [...prices])),
    async call(request) {
      const { warn, throttled } = request;
      const failures: ModelFailure[] = [];
      let paused = throttled?.skipped;
      let last: HoldfastError | undefined = paused;
      for (const [service, model] of [...models.entries()].slice(throttled?.first)) {
        if (last) warn("model_fallback", `${last.message} Using ${model.name} instead.`);
        try {
          const response = await model.call({ ...request, service });
          return service > 0 ? { ...response, reply: { ...response.reply, model: model.name } } : response;
        } catch (thrown) {
          if (thrown instanceof Paused) paused ??= thrown;
          else if (thrown instanceof ModelFailure && thrown.fallback) failures.push(thrown);
          else throw thrown;
          last = thrown;
        }
      }
      // One of them will take the call later.
      if (paused) throw paused;
      const message = failures.map((failure) => failure.message).join(" Then ");
      const waits = failures.filter(({ final }) => !final).map(({ retryAfter = 0 }) => retryAfter);
      throw new HoldfastError(failures[0]?.code ?? "model_failed", message, {
        final: failures.every((failure) => failure.final),
        // The next attempt may go ahead as soon as any one of the models will take it.
        retryAfter: waits.length > 0 ? Math.min(...waits) : undefined,
      });
    },
  };
}

/** A fallback gets the `params` that were written for the first choice, so it is asked again without any that it refuses. */
function sheddingParams(model: Model): Model {
  const call: Model["call"] = (request) =>
    model.call(request).catch((failure: unknown) => {
      if (!(failure instanceof ModelFailure) || failure.code !== "request_refused") throw failure;
      const { tuning, warn } = request;
      const words = failure.said.split(/\W+/);
      const given = Object.entries(tuning.params ?? {});
      const [refused] = given.find(([key]) => words.includes(key)) ?? [];
      if (refused === undefined) throw failure;
      warn("param_dropped", `${model.name} refused the request (${failure.said}), so "${refused}" is not sent to it.`);
      const params = Object.fromEntries(given.filter(([key]) => key !== refused));
      return call({ ...request, tuning: { ...tuning, params } });
    });
  return { ...model, call };
}
