// How long a line waits for a call that has its turn and does not come. A call that is passed over keeps its ticket, so
// it is first again if it does come.
import { HELD, type Waiter } from "./store.js";

/** Once a waiter is this late, the store is asked which runs in its line cannot come. */
export const OVERDUE = 1000;
/** A waiter that is this late is passed over, whatever the reason. */
const NO_SHOW = 10_000;
/** The time to answer a roll call in. */
const ROLL_CALL = 2000;

/**
 * What keeps one call away often keeps those behind it away too, and each would hold the line up in its turn. So once a
 * call is passed over, the front of the line is woken all at once, and those that do not ask again are passed over together.
 */
export interface RollCall {
  readonly until: number;
  /** Those that have yet to answer. There are none if the next to be called have yet to be read. */
  readonly calls: readonly string[];
  /** The highest ticket called. The next round begins behind it, so a slow call that has come back is not hurried again. */
  readonly last: number;
}

export function isLate({ due }: Waiter, by: number, now: number): boolean {
  return due !== null && due !== HELD && due + by <= now;
}

export function isNoShow(waiter: Waiter, rollCall: RollCall | undefined, now: number): boolean {
  if (isLate(waiter, NO_SHOW, now)) return true;
  return rollCall !== undefined && rollCall.until <= now && rollCall.calls.includes(waiter.call);
}

/** The roll call that goes on for these calls. It never ends later than a new one would, though the clock was set back. */
export function rollCallOf(calls: readonly string[], last: number, now: number, until = Infinity): RollCall {
  return { until: Math.min(until, now + ROLL_CALL), calls, last };
}
