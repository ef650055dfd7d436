import { type Clock, systemClock } from "../../kernel/clock.js";

/**
 * The time of one row's run. It stands still, so a prompt that holds the time is the same in every eval. A run that only
 * waits is parked, and the clock is moved on for it. A timeout around a call in flight passes in real time.
 */
export class RowClock implements Clock {
  readonly patience = 0;
  time = 0;

  now(): number {
    return this.time;
  }

  at(time: number, callback: () => void): () => void {
    return systemClock.at(systemClock.now() + time - this.time, () => {
      this.time = Math.max(this.time, time);
      callback();
    });
  }
}
