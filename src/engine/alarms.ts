import type { Clock } from "./clock.js";

interface Alarm {
  readonly time: number;
  /** The run has work to do then, so it is worth staying for if it is near. A deadline is not. */
  readonly work: boolean;
  readonly ring: () => void;
}

/** The timers and deadlines of one run, on one clock timer. They ring only while the run's lease is held. */
export class Alarms {
  readonly #alarms = new Set<Alarm>();
  #armed: { readonly time: number; readonly cancel: () => void } | undefined;
  #on = false;

  constructor(
    private readonly clock: Clock,
    private readonly onRing: () => void,
  ) {}

  /** The result removes it. */
  add(time: number, work: boolean, ring: () => void): () => void {
    const alarm = { time, work, ring };
    this.#alarms.add(alarm);
    if (this.#on && time < (this.#armed?.time ?? Infinity)) this.#arm(time);
    return () => this.#alarms.delete(alarm);
  }

  /** When the next one rings, and when the next that brings work does. Infinity for none. */
  next(): { readonly any: number; readonly work: number } {
    const next = { any: Infinity, work: Infinity };
    for (const { time, work } of this.#alarms) {
      next.any = Math.min(next.any, time);
      if (work) next.work = Math.min(next.work, time);
    }
    return next;
  }

  turn(on: boolean): void {
    this.#on = on;
    this.#arm(on ? this.next().any : Infinity);
  }

  /** Rings those that are due, earliest first. */
  ring(): void {
    const now = this.clock.now();
    const due = [...this.#alarms].filter(({ time }) => time <= now).sort((a, b) => a.time - b.time);
    for (const alarm of due) if (this.#alarms.delete(alarm)) alarm.ring();
    this.turn(this.#on);
    this.onRing();
  }

  #arm(time: number): void {
    this.#armed?.cancel();
    this.#armed = time === Infinity ? undefined : { time, cancel: this.clock.at(time, () => this.ring()) };
  }
}
