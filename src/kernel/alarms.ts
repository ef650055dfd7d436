import Heap from "tinyqueue";
import type { Clock } from "./clock.js";

interface Alarm {
  readonly time: number;
  /** Those of one time ring in the order in which they were added. */
  readonly number: number;
  /** Undefined once it is removed. It leaves its heap when it comes to the top. */
  ring: (() => void) | undefined;
}

const earlier = (a: Alarm, b: Alarm): number => a.time - b.time || a.number - b.number;

/** The timers and deadlines of one run, on one clock timer. They ring only while the run's lease is held. */
export class Alarms {
  /** The run has work to do at these, so one that is near is worth staying for. A deadline is not. */
  #timers: Heap<Alarm> | undefined;
  #deadlines: Heap<Alarm> | undefined;
  #added = 0;
  #armed: { readonly time: number; readonly cancel: () => void } | undefined;
  #on = false;

  constructor(
    private readonly clock: Clock,
    private readonly owner: { flush(): void },
  ) {}

  /** The result removes it. */
  add(time: number, work: boolean, ring: () => void): () => void {
    const alarm: Alarm = { time, number: this.#added++, ring };
    this.#timers ??= new Heap([], earlier);
    this.#deadlines ??= new Heap([], earlier);
    (work ? this.#timers : this.#deadlines).push(alarm);
    if (this.#on && time < (this.#armed?.time ?? Infinity)) this.#arm(time);
    return () => (alarm.ring = undefined);
  }

  /** When the next one rings, or Infinity. */
  get next(): number {
    return Math.min(this.nextWork, firstTime(this.#deadlines));
  }

  get nextWork(): number {
    return firstTime(this.#timers);
  }

  turn(on: boolean): void {
    this.#on = on;
    if (this.#added > 0) this.#arm(on ? this.next : Infinity);
  }

  /** Rings those that are due, earliest first. */
  ring(): void {
    const now = this.clock.now();
    const due: Alarm[] = [];
    for (const heap of [this.#timers, this.#deadlines]) while (firstTime(heap) <= now) due.push(heap?.pop() as Alarm);
    for (const alarm of due.sort(earlier)) alarm.ring?.();
    this.turn(this.#on);
    this.owner.flush();
  }

  #arm(time: number): void {
    this.#armed?.cancel();
    this.#armed = time === Infinity ? undefined : { time, cancel: this.clock.at(time, () => this.ring()) };
  }
}

function firstTime(heap: Heap<Alarm> | undefined): number {
  for (let first = heap?.peek(); first; first = heap?.peek()) {
    if (first.ring) return first.time;
    heap?.pop();
  }
  return Infinity;
}
