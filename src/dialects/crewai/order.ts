import { Branches } from "./branches.js";
import { alternativesOf, type Condition, keeping, type Listener, runsOnce, sourcesOf } from "./events.js";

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
  /** The heads of the cycles that its events lead back to. */
  readonly returnsTo = new Set<Position<Method>>();
  /** The heads of the cycles that make it run afresh. */
  readonly cycles = new Set<Position<Method>>();
  /** A cycle may go round before this has had its turn. */
  overtaken = false;
  /** At the head of a cycle: what must end before it goes round. */
  pass: Set<Position<Method>> | undefined;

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

/**
 * CrewAI's events, as an order of steps. An event that leads back to an earlier method makes that method the head of a
 * cycle, and the rest is a graph with no cycles. A method with a queue is such a head too: it takes one event a pass.
 */
export class FlowOrder<Method extends Listener> {
  /** The methods that can run. Each comes after those that trigger it within a pass. */
  readonly positions = new Map<Method, Position<Method>>();

  /** `late` opens the flow too, but only once the other starts and their listeners are done. */
  constructor(methods: readonly Method[], conditions: ReadonlyMap<Method, Condition<Method>>, late?: Method) {
    const plain = methods.filter(({ start }) => start === true);
    const starts = new Set(plain.length > 0 ? plain : methods.filter(({ start }) => start !== false));
    for (const [rank, method] of reachable(starts, conditions).entries())
      this.positions.set(method, new Position(method, rank, starts.has(method)));

    const branches = new Branches<Method>();
    const returns = new Map<Position<Method>, Position<Method>[]>();
    for (const position of this.positions.values()) {
      const condition = keeping(conditions.get(position.method), ({ method }) => this.positions.has(method));
      const isEarlier = (method: Method): boolean => !position.opens && this.at(method).rank < position.rank;
      position.condition = condition;
      branches.place(
        position.method,
        keeping(condition, ({ method }) => isEarlier(method)),
      );
      for (const { method, label } of sourcesOf(condition)) {
        const source = this.at(method);
        if (label !== undefined) source.heard.add(label);
        if (isEarlier(method)) {
          link(source, position);
          source.listeners[label === undefined ? "name" : "label"].add(position);
        } else {
          source.returnsTo.add(position);
          if (!returns.get(position)?.push(source)) returns.set(position, [source]);
        }
      }
    }
    for (const position of this.positions.values()) position.queue = this.#queueOf(position, branches);
    this.#dispatchInOrder(methods);
    if (late)
      putAfter(
        [...starts].filter((start) => start !== late).map((start) => this.at(start)),
        [this.at(late)],
      );
    for (const position of this.positions.values())
      if (position.queue || returns.has(position)) closeCycle(position, returns.get(position) ?? []);
  }

  at(method: Method): Position<Method> {
    const position = this.positions.get(method);
    if (!position) throw new Error(`${method.name} can never run, so it has no position.`);
    return position;
  }

  #queueOf(
    { method, condition, opens, rank }: Position<Method>,
    branches: Branches<Method>,
  ): Position<Method>["queue"] {
    if (opens || runsOnce(method)) return undefined;
    const ranked = alternativesOf(condition).map((event) => ({
      event,
      rank: sourcesOf(event).reduce((last, source) => Math.max(last, this.at(source.method).rank), 0),
    }));
    const events = ranked.sort((a, b) => a.rank - b.rank).map(({ event }) => event);
    // What leads back to a method comes only once it has taken what came before.
    const earlier = ranked.filter((event) => event.rank < rank).length;
    return branches.exclusive(events.slice(0, earlier)) && branches.exclusive(events.slice(earlier))
      ? undefined
      : events;
  }

  /**
   * When a method ends, its routers run first, in file order; then its listeners; then the listeners of the labels. The
   * last methods are put in order first, which leaves the fewest edges to add for the others.
   */
  #dispatchInOrder(methods: readonly Method[]): void {
    const written = new Map(methods.map((method, index) => [method, index]));
    for (const position of [...this.positions.values()].reverse()) {
      const listeners = [...position.listeners.name];
      const routers = listeners
        .filter(({ method }) => method.router)
        .sort((a, b) => (written.get(a.method) ?? 0) - (written.get(b.method) ?? 0));
      const plain = listeners.filter(({ method }) => !method.router);
      const prompt = routers.filter(({ method }) => !method.waitsForPerson);
      for (const [index, router] of prompt.entries())
        for (const next of prompt.length > index + 1 ? prompt.slice(index + 1, index + 2) : plain) order(router, next);
      putAfter(
        plain,
        [position, ...routers].flatMap((router) => [...router.listeners.label]),
      );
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

function closure<Method>(from: readonly Position<Method>[], way: "before" | "after"): Set<Position<Method>> {
  const found = new Set(from);
  for (const position of found) for (const next of position[way]) found.add(next);
  return found;
}

/** Puts one after the other, unless events already order them. */
function order<Method>(first: Position<Method>, next: Position<Method>): void {
  if (!first.after.has(next) && !reaches(next, first) && !reaches(first, next)) link(first, next);
}

/** It searches from both ends in turn, and so costs no more than the smaller side. */
function reaches<Method>(from: Position<Method>, to: Position<Method>): boolean {
  const [ahead, behind] = [new Set([from]), new Set([to])];
  const backwards = behind.values();
  for (const position of ahead) {
    const other = backwards.next().value;
    if (!other) return false;
    if (position.after.has(to) || other.before.has(from)) return true;
    for (const next of position.after) ahead.add(next);
    for (const next of other.before) behind.add(next);
  }
  return false;
}

/**
 * Has each of `later` wait for these methods and all that follows them, up to any that waits for a person: such a wait
 * holds up no other branch.
 */
function putAfter<Method extends Listener>(
  firsts: readonly Position<Method>[],
  later: readonly Position<Method>[],
): void {
  if (firsts.length === 0 || later.length === 0) return;
  const behind = closure(later, "after");
  const counts = (position: Position<Method>): boolean => !position.method.waitsForPerson && !behind.has(position);
  const branch = new Set(firsts.filter(counts));
  for (const { after } of branch) for (const other of after) if (counts(other)) branch.add(other);
  const ends = [...branch].filter(({ after }) => ![...after].some((other) => branch.has(other)));
  for (const end of ends) for (const next of later) link(end, next);
}

/**
 * A pass includes all that the head sets off, except what also listens to a branch outside the cycle. A method with a
 * queue must hear every event, so for its sake the cycle does wait for that branch.
 */
function closeCycle<Method>(head: Position<Method>, returning: readonly Position<Method>[]): void {
  const settled = closure([head], "before");
  const pass = new Set([head]);
  const triggersOf = (next: Position<Method>): number =>
    [...next.before].filter((need) => need.setsOff(next) && (need === head || !settled.has(need))).length;
  const unmet = new Map<Position<Method>, number>();
  for (const member of pass) {
    for (const next of member.after) {
      const left = (unmet.get(next) ?? triggersOf(next)) - Number(member.setsOff(next));
      unmet.set(next, left);
      if (left === 0 || next.queue) pass.add(next);
    }
  }
  for (const need of closure(returning, "before")) if (!settled.has(need)) pass.add(need);
  for (const position of closure([head], "after")) {
    position.cycles.add(head);
    position.overtaken ||= !pass.has(position);
  }
  head.pass = pass;
}
