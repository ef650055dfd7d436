import type { Condition, Listener } from "./events.js";

/** Where a method stands in the flow. */
export class Position<Method> {
  /** All that can make it run. */
  condition: Condition<Method> | undefined;
  /** If several events of one pass each make it run: those, in the order in which it takes them. */
  queue: Condition<Method>[] | undefined;
  /** The methods that end before it starts, within one pass of any cycle. */
  readonly before = new Set<Position<Method>>();
  readonly after = new Set<Position<Method>>();
  /** Of those after it, the ones that hear its name, and the ones that hear a label of it. */
  readonly listeners = { name: new Set<Position<Method>>(), label: new Set<Position<Method>>() };
  /** Its labels that any method hears. */
  readonly heard = new Set<string>();
  /** The cycles that make it run afresh, with one bit for each. */
  cycles = 0n;
  /** A cycle may go round before this has had its turn. */
  overtaken = false;
  /** At the head of a cycle: the methods that must end before it goes round, and the heads of the cycles that must. */
  pass: { readonly ends: Position<Method>[]; readonly inner: Position<Method>[] } | undefined;
  /** The heads of outer cycles that go round before this one: its next pass would overwrite a label meant for them. */
  yieldsTo: Position<Method>[] = [];

  constructor(
    readonly method: Method,
    /** It is above that of each method that sets it off within a pass. */
    readonly rank: number,
    /** It runs when the flow begins. */
    readonly opens: boolean,
  ) {}

  setsOff(next: Position<Method>): boolean {
    return this.listeners.name.has(next) || this.listeners.label.has(next);
  }
}

export function link<Method>(first: Position<Method>, next: Position<Method>): void {
  first.after.add(next);
  next.before.add(first);
}

function closure<Method>(
  from: Iterable<Position<Method>>,
  way: "before" | "after",
  passes = (_: Position<Method>) => true,
): Set<Position<Method>> {
  const found = new Set(from);
  for (const position of found) for (const next of position[way]) if (passes(next)) found.add(next);
  return found;
}

/** Puts one listener of `source` after another, unless events already order them. */
export function order<Method>(first: Position<Method>, next: Position<Method>, source: Position<Method>): void {
  if (!first.after.has(next) && !reaches(next, first, source) && !reaches(first, next, source)) link(first, next);
}

/** It searches from both ends in turn, and so costs no more than the smaller side. No way leads through `source`. */
function reaches<Method>(from: Position<Method>, to: Position<Method>, source: Position<Method>): boolean {
  const [ahead, behind] = [new Set([from]), new Set([to])];
  const backwards = behind.values();
  for (const position of ahead) {
    const other = backwards.next().value;
    if (!other) return false;
    if (position.after.has(to) || other.before.has(from)) return true;
    for (const next of position.after) ahead.add(next);
    for (const next of other.before) if (next !== source) behind.add(next);
  }
  return false;
}

/**
 * Has each of `later` wait for these methods and all that follows them, up to any that waits for a person: such a wait
 * holds up no other branch. All of them follow `source`, if there is one.
 */
export function putAfter<Method extends Listener>(
  firsts: readonly Position<Method>[],
  later: readonly Position<Method>[],
  source?: Position<Method>,
): void {
  if (firsts.length === 0 || later.length === 0) return;
  // Of all that follows `later`, which may be the rest of the flow, only what leads into these branches matters.
  const feeding = closure(closure(firsts, "after"), "before", (position) => position !== source);
  const behind = closure(later, "after", (position) => feeding.has(position));
  const counts = (position: Position<Method>): boolean => !position.method.waitsForPerson && !behind.has(position);
  const branch = closure(firsts.filter(counts), "after", counts);
  const ends = [...branch].filter(({ after }) => ![...after].some((other) => branch.has(other)));
  for (const end of ends) for (const next of later) link(end, next);
}
