import type { DeltaEvent } from "./event.js";

/** The deltas that a reader has yet to take. */
export class Backlog {
  #queue: { event: DeltaEvent; readonly after: number }[] = [];
  #head = 0;
  readonly #newest = new Map<string, number>();

  /** Once it holds `mostSeparate`, new text is joined to the last of its call. */
  constructor(private readonly mostSeparate: number) {}

  unread(): { readonly event: DeltaEvent; readonly after: number }[] {
    return this.#queue.slice(this.#head);
  }

  add(event: DeltaEvent, after: number): void {
    const position = this.#newest.get(event.path) ?? -1;
    const last =
      position >= this.#head && this.#queue.length - this.#head >= this.mostSeparate && this.#queue[position];
    if (last && last.event.type === "model.delta" && event.type === "model.delta" && last.event.kind === event.kind)
      last.event = { ...last.event, text: last.event.text + event.text };
    else this.#newest.set(event.path, this.#queue.push({ event, after }) - 1);
  }

  /** Whether `take` has any. */
  has(seq: number): boolean {
    return (this.#queue[this.#head]?.after ?? Infinity) <= seq;
  }

  /** Those that came before any entry numbered above `seq`. */
  *take(seq: number): Generator<DeltaEvent> {
    for (let next = this.#queue[this.#head]; next && next.after <= seq; next = this.#queue[this.#head]) {
      if (++this.#head === this.#queue.length) {
        [this.#queue, this.#head] = [[], 0];
        this.#newest.clear();
      }
      yield next.event;
    }
  }
}
