import { type Condition, conditionsOf, keeping, type Listener, sourcesOf } from "./events.js";

/** Where a method stands in the flow. */
export interface Position<Method> {
  readonly method: Method;
  /** It runs when the flow begins. */
  readonly opens: boolean;
  /** All that can make it run. */
  condition: Condition<Method> | undefined;
  /** The methods that end before it starts, within one pass of any cycle. */
  readonly before: Set<Position<Method>>;
  readonly after: Set<Position<Method>>;
  /** The heads of the cycles that its events lead back to. */
  readonly returnsTo: Position<Method>[];
  /** The heads of the cycles that make it run afresh. */
  readonly cycles: Set<Position<Method>>;
  /** A cycle may go round before this has had its turn. */
  overtaken: boolean;
  /** At the head of a cycle: what must end before it goes round. */
  pass: Set<Position<Method>> | undefined;
}

/**
 * CrewAI's events, as an order of steps. An event that leads back to an earlier method makes that method the head of a
 * cycle, and the rest is a graph with no cycles.
 */
export class FlowOrder<Method extends Listener> {
  /** The methods that can run. Each comes after those that trigger it within a pass. */
  readonly positions = new Map<Method, Position<Method>>();

  /** `late` opens the flow too, but only once the other starts and their listeners are done. */
  constructor(methods: readonly Method[], late?: Method) {
    const conditions = conditionsOf(methods);
    const plain = methods.filter(({ start }) => start === true);
    const starts = new Set(plain.length > 0 ? plain : methods.filter(({ start }) => start !== false));
    for (const method of reachable(starts, conditions)) {
      const [before, after, cycles] = [
        new Set<Position<Method>>(),
        new Set<Position<Method>>(),
        new Set<Position<Method>>(),
      ];
      const opens = starts.has(method);
      this.positions.set(method, {
        method,
        opens,
        condition: undefined,
        before,
        after,
        returnsTo: [],
        cycles,
        overtaken: false,
        pass: undefined,
      });
    }

    const earlier = new Set<Position<Method>>();
    const returns = new Map<Position<Method>, Position<Method>[]>();
    for (const position of this.positions.values()) {
      position.condition = keeping(conditions.get(position.method), ({ method }) => this.positions.has(method));
      const sources = sourcesOf(position.condition).map(({ method }) => this.at(method));
      const back = sources.filter((source) => position.opens || !earlier.has(source));
      for (const source of sources) if (!back.includes(source)) link(source, position);
      for (const source of back) source.returnsTo.push(position);
      if (back.length > 0) returns.set(position, back);
      earlier.add(position);
    }
    this.#dispatchInOrder(methods);
    if (late)
      for (const start of starts)
        for (const other of branch(this.at(start), start === late)) order(other, this.at(late));
    for (const [head, back] of returns) closeCycle(head, back);
  }

  at(method: Method): Position<Method> {
    const position = this.positions.get(method);
    if (!position) throw new Error(`${method.name} can never run, so it has no position.`);
    return position;
  }

  /** When a method ends, its routers run first, in file order; then its listeners; then the listeners of the labels. */
  #dispatchInOrder(methods: readonly Method[]): void {
    const rank = new Map(methods.map((method, index) => [method, index]));
    const hearing = ({ method, after }: Position<Method>, labels: boolean): Position<Method>[] =>
      [...after].filter(({ condition }) =>
        sourcesOf(condition).some((source) => source.method === method && (source.label !== undefined) === labels),
      );
    for (const position of this.positions.values()) {
      const listeners = hearing(position, false);
      const routers = listeners
        .filter(({ method }) => method.router)
        .sort((a, b) => (rank.get(a.method) ?? 0) - (rank.get(b.method) ?? 0));
      const plain = listeners.filter(({ method }) => !method.router);
      const prompt = routers.filter(({ method }) => !method.waitsForPerson);
      for (const [index, router] of prompt.entries())
        for (const next of prompt.length > index + 1 ? prompt.slice(index + 1, index + 2) : plain) order(router, next);
      const labelled = [position, ...routers].flatMap((router) => hearing(router, true));
      if (labelled.length === 0) continue;
      for (const first of plain.flatMap((listener) => [...branch(listener)]))
        for (const next of labelled) order(first, next);
    }
  }
}

/** Reverse post-order from the starts, without recursion: a flow may be one long chain. */
function reachable<Method>(starts: ReadonlySet<Method>, conditions: ReadonlyMap<Method, Condition<Method>>): Method[] {
  const listeners = new Map<Method, Method[]>();
  for (const [listener, condition] of conditions)
    for (const { method } of starts.has(listener) ? [] : sourcesOf(condition))
      if (!listeners.get(method)?.push(listener)) listeners.set(method, [listener]);
  const finished: Method[] = [];
  const seen = new Set<Method>();
  const stack: { method?: Method; next: Method[] }[] = [{ next: [...starts] }];
  for (let top = stack.at(-1); top; top = stack.at(-1)) {
    const method = top.next.pop();
    if (method === undefined) {
      if (top.method) finished.push(top.method);
      stack.pop();
    } else if (!seen.has(method)) {
      seen.add(method);
      stack.push({ method, next: listeners.get(method) ?? [] });
    }
  }
  return finished.reverse();
}

function link<Method>(first: Position<Method>, next: Position<Method>): void {
  first.after.add(next);
  next.before.add(first);
}

function closure<Method>(from: Position<Method>, way: "before" | "after"): Set<Position<Method>> {
  const found = new Set([from]);
  for (const position of found) for (const next of position[way]) found.add(next);
  return found;
}

/** Puts one after the other, unless events already order them. */
function order<Method>(first: Position<Method>, next: Position<Method>): void {
  if (!closure(next, "after").has(first) && !closure(first, "after").has(next)) link(first, next);
}

/** A method and what follows it, up to any that waits for a person: such a wait holds up no other branch. */
function branch<Method extends Listener>(from: Position<Method>, none = false): Set<Position<Method>> {
  const found = new Set(none || from.method.waitsForPerson ? [] : [from]);
  for (const { after } of found) for (const next of after) if (!next.method.waitsForPerson) found.add(next);
  return found;
}

/** A pass includes all that the head sets off, except what also waits for a branch outside the cycle. */
function closeCycle<Method>(head: Position<Method>, returning: readonly Position<Method>[]): void {
  const settled = closure(head, "before");
  const pass = new Set([head]);
  for (const { after } of pass)
    for (const next of after) if ([...next.before].every((need) => pass.has(need) || settled.has(need))) pass.add(next);
  for (const source of returning) for (const need of closure(source, "before")) if (!settled.has(need)) pass.add(need);
  for (const position of closure(head, "after")) {
    position.cycles.add(head);
    position.overtaken ||= !pass.has(position);
  }
  head.pass = pass;
}
