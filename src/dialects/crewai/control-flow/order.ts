import { cached } from "../../../plumbing/maps.js";
import { Branches } from "./branches.js";
import { Cycles } from "./cycles.js";
import { alternativesOf, type Condition, keeping, type Listener, runsOnce, type Source, sourcesOf } from "./events.js";
import { link, order, Position, putAfter } from "./position.js";

/**
 * CrewAI's events, as an order of steps. An event that leads back to an earlier method makes that method the head of a
 * cycle, and the rest is a graph with no cycles. A method with a queue is such a head too: it takes one event a pass.
 */
export class FlowOrder<Method extends Listener> {
  /** The methods that can run. Each comes after those that trigger it within a pass. */
  readonly positions = new Map<Method, Position<Method>>();
  readonly #branches = new Branches<Method>();

  /** `late` opens the flow too, but only once the other starts and their listeners are done. */
  constructor(methods: readonly Method[], conditions: ReadonlyMap<Method, Condition<Method>>, late?: Method) {
    const plain = methods.filter(({ start }) => start === true);
    const starts = new Set(plain.length > 0 ? plain : methods.filter(({ start }) => start !== false));
    for (const [rank, method] of reachable(starts, conditions).entries())
      this.positions.set(method, new Position(method, rank, starts.has(method)));

    const returns = new Map<Position<Method>, Source<Method>[]>();
    for (const position of this.positions.values()) {
      const condition = keeping(conditions.get(position.method), ({ method }) => this.positions.has(method));
      const isEarlier = (method: Method): boolean => !position.opens && this.at(method).rank < position.rank;
      position.condition = condition;
      this.#branches.place(
        position.method,
        keeping(condition, ({ method }) => isEarlier(method)),
      );
      for (const event of sourcesOf(condition)) {
        const { method, label } = event;
        const source = this.at(method);
        if (label !== undefined) source.heard.add(label);
        if (isEarlier(method)) {
          link(source, position);
          source.listeners[label === undefined ? "name" : "label"].add(position);
        } else if (!returns.get(position)?.push(event)) returns.set(position, [event]);
      }
    }
    this.#dispatchInOrder(methods);
    if (late)
      putAfter(
        [...starts].filter((start) => start !== late).map((start) => this.at(start)),
        [this.at(late)],
      );
    this.#closeCycles(returns);
  }

  at(method: Method): Position<Method> {
    const position = this.positions.get(method);
    if (!position) throw new Error(`${method.name} can never run, so it has no position.`);
    return position;
  }

  /**
   * A method on an `or` that several events of one pass may satisfy, where methods may run more than once. CrewAI
   * goes by the order in which those events come, which passes do not follow.
   */
  contested(): Method | undefined {
    const positions = [...this.positions.values()];
    const repeats = positions.some(({ pass }) => pass);
    const heard = new Map<Method, Map<string | undefined, Set<Position<Method>>>>();
    const hearers = ({ method, label }: Source<Method>): Set<Position<Method>> => {
      const byLabel = cached(heard, method, () => new Map());
      return cached(byLabel, label, () => new Set());
    };
    for (const position of positions) for (const source of sourcesOf(position.condition)) hearers(source).add(position);
    return positions.find((position) => {
      const events = alternativesOf(position.condition);
      // There, a label lets a listener on an `or` run again.
      if (!repeats && sourcesOf(position.condition).every(({ label }) => label === undefined)) return false;
      const leadsBack = (event: Condition<Method>): boolean =>
        sourcesOf(event).some(({ method }) => position.opens || this.at(method).rank >= position.rank);
      const [back, onward] = [events.filter(leadsBack), events.filter((event) => !leadsBack(event))];
      const shared = back.flatMap(sourcesOf).some((source) => hearers(source).size > 1);
      return shared || ![back, onward].every((some) => this.#branches.exclusive(some));
    })?.method;
  }

  #closeCycles(returns: ReadonlyMap<Position<Method>, readonly Source<Method>[]>): void {
    const positions = [...this.positions.values()];
    for (const position of positions) position.queue = this.#queueOf(position, false);
    const returning = Array.from(returns, ([head, own]) => [head, own.map(({ method }) => this.at(method))] as const);
    const cycles = new Cycles(positions, new Map(returning));
    for (const head of cycles.heads) {
      const own = returns.get(head) ?? [];
      const contends = (event: Source<Method>): boolean =>
        cycles.repeats(head, this.at(event.method)) &&
        (head.queue !== undefined || own.some((other) => !this.#branches.exclusive([event, other])));
      head.yieldsTo = cycles.around(head).filter((outer) => returns.get(outer)?.some(contends));
      // What it has yet to run for must then outlast the outer cycle's next pass.
      if (head.yieldsTo.length > 0) head.queue = this.#queueOf(head, true);
    }
    cycles.close();
  }

  #queueOf({ method, condition, opens, rank }: Position<Method>, needed: boolean): Position<Method>["queue"] {
    if (opens || runsOnce(method)) return undefined;
    const ranked = alternativesOf(condition).map((event) => ({
      event,
      rank: sourcesOf(event).reduce((last, source) => Math.max(last, this.at(source.method).rank), 0),
    }));
    const events = ranked.sort((a, b) => a.rank - b.rank).map(({ event }) => event);
    // What leads back to a method comes only once it has taken what came before.
    const earlier = ranked.filter((event) => event.rank < rank).length;
    const singly = [events.slice(0, earlier), events.slice(earlier)].every((some) => this.#branches.exclusive(some));
    return singly && !needed ? undefined : events;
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
        for (const next of prompt.length > index + 1 ? prompt.slice(index + 1, index + 2) : plain)
          order(router, next, position);
      putAfter(
        plain,
        [position, ...routers].flatMap((router) => [...router.listeners.label]),
        position,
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
