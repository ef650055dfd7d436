import pLimit from "p-limit";
import { pause } from "../../kernel/clock.js";
import type { Response } from "../../models/model.js";
import type { Limits, Rate } from "../../throttle/limits.js";

const spanOf = (amount: number, rate: Rate | undefined): number => (rate ? (amount * rate.window) / rate.amount : 0);

/**
 * Holds one eval's calls to a provider's `throttle`, by spacing them evenly. The store's own permits belong to its runs,
 * and would also be taken for each call that is reused.
 */
export function pacing({ rate, tokens, concurrency = Infinity }: Limits) {
  const atOnce = pLimit(concurrency);
  const inTurn = pLimit(1);
  const next = { call: 0, tokens: 0 };
  const wait = async (signal: AbortSignal): Promise<void> => {
    const left = (): number => Math.max(next.call, next.tokens) - performance.now();
    while (left() > 0 && !signal.aborted) await pause(left(), signal);
    signal.throwIfAborted();
    next.call = performance.now() + spanOf(1, rate);
  };
  return (call: () => Promise<Response>, signal: AbortSignal): Promise<Response> =>
    atOnce(async () => {
      await inTurn(wait, signal);
      const began = performance.now();
      const response = await call();
      next.tokens = Math.max(next.tokens, began) + spanOf(response.usage.input + response.usage.output, tokens);
      return response;
    });
}
