import { depthsOf } from "../../../plumbing/depths.js";
import type { Position } from "./position.js";

/** A method, and sets of cycles with one bit for each. Every cycle holds all that follows it, so lists would be quadratic. */
interface Node<Method> {
  readonly position: Position<Method>;
  /** The cycle that it is the head of. */
  own: bigint;
  /** Those whose head it is, or comes before. */
  precedes: bigint;
  /** Those that it leads back to the head of, directly or through what follows it. */
  returnsTo: bigint;
  /** Those whose head sets it off in one pass. */
  setOffBy: bigint;
  /** Those that wait for it to end before they go round. */
  passes: bigint;
}

/** The cycles of a flow, and what each waits for before it goes round. */
export class Cycles<Method> {
  /** Each after those that it follows. A head's index is its bit. */
  readonly heads: Position<Method>[] = [];
  /** In the same order. */
  readonly #nodes = new Map<Position<Method>, Node<Method>>();

  /** `returning` gives the methods that lead back to a head. A method with a queue is a head too. */
  constructor(
    positions: readonly Position<Method>[],
    returning: ReadonlyMap<Position<Method>, readonly Position<Method>[]>,
  ) {
    for (const position of depthsOf(new Map(positions.map((position) => [position, position.before]))).keys()) {
      const own = position.queue || returning.has(position) ? 1n << BigInt(this.heads.push(position) - 1) : 0n;
      this.#nodes.set(position, { position, own, precedes: own, returnsTo: 0n, setOffBy: own, passes: 0n });
      position.cycles = own;
      for (const need of position.before) position.cycles |= need.cycles;
    }
    for (const [head, sources] of returning)
      for (const source of sources) this.#at(source).returnsTo |= this.#at(head).own;
    for (const node of [...this.#nodes.values()].reverse())
      for (const next of node.position.after) {
        node.precedes |= this.#at(next).precedes;
        node.returnsTo |= this.#at(next).returnsTo;
      }
  }

  /** The heads of the cycles that go round through this one. */
  around(head: Position<Method>): Position<Method>[] {
    const { own, returnsTo } = this.#at(head);
    return [...this.#headsOf(head.cycles & returnsTo & ~own)];
  }

  repeats(head: Position<Method>, position: Position<Method>): boolean {
    return (position.cycles & this.#at(head).own) !== 0n;
  }

  /** Fills in each `pass` and `overtaken`, which depend on the methods that have queues. */
  close(): void {
    for (const head of this.heads) head.pass = { ends: [], inner: [] };
    for (const node of this.#nodes.values()) {
      node.setOffBy |= this.#setOffBy(node.position);
      node.passes = node.setOffBy | (node.returnsTo & ~node.precedes);
      node.position.overtaken = (node.position.cycles & ~node.passes) !== 0n;
    }
    for (const node of this.#nodes.values()) {
      const { position, own } = node;
      // The step that repeats an inner cycle stands for all of that cycle's pass.
      const [nearest] = this.#headsOf(this.#within(node));
      const waiting = node.passes & ~(nearest ? this.#within(this.#at(nearest)) : 0n);
      const outer = own === 0n ? 0n : waiting & this.#within(node);
      for (const head of this.#headsOf(outer)) head.pass?.inner.push(position);
      let last = waiting & ~outer;
      for (const next of position.after) last &= ~this.#at(next).passes;
      for (const head of this.#headsOf(last)) head.pass?.ends.push(position);
    }
  }

  /**
   * A pass includes all that the head sets off, except what also listens to a branch outside the cycle. A method with a
   * queue must hear every event, so for its sake the cycle does wait for that branch.
   */
  #setOffBy(position: Position<Method>): bigint {
    let [some, all] = [0n, -1n];
    for (const need of position.before) {
      const { setOffBy, precedes } = this.#at(need);
      some |= setOffBy;
      if (!position.queue && need.setsOff(position)) all &= setOffBy | precedes;
    }
    return some & all;
  }

  /** The cycles, other than its own, that both repeat it and wait for it. */
  #within({ position, passes, own }: Node<Method>): bigint {
    return position.cycles & passes & ~own;
  }

  /** Innermost first. */
  *#headsOf(cycles: bigint): Generator<Position<Method>> {
    for (let left = cycles; left > 0n; ) {
      const digits = left.toString(16);
      const index = (digits.length - 1) * 4 + Math.floor(Math.log2(Number.parseInt(digits.charAt(0), 16)));
      yield* this.heads.slice(index, index + 1);
      left ^= 1n << BigInt(index);
    }
  }

  #at(position: Position<Method>): Node<Method> {
    const node = this.#nodes.get(position);
    if (!node) throw new Error("The methods of one pass follow each other in a circle.");
    return node;
  }
}
