import type { Json } from "../../../plumbing/json.js";
import type { Draft, Names } from "../../translation.js";
import { byTime, type Cel, joined, listOf, literal, unlessEmpty, wrap } from "../../writing.js";
import type { Method } from "../method.js";
import { alternativesOf, type Condition, type Source, sourcesOf } from "./events.js";
import type { FlowOrder } from "./order.js";
import type { Position } from "./position.js";

type Place = Position<Method>;

const MOST_LISTED_NEEDS = 8;

/** The native keys that make each method run when CrewAI would run it. */
export class Gates {
  /** The steps that hold records of feedback. */
  readonly #reviews: readonly string[];
  readonly #repeats = new Map<Place, string>();
  /** The steps that list the events which a method has yet to run for. */
  readonly #queues = new Map<Place, string>();
  /** For a method, those that are sure to have run before it: one bit for each rank. */
  readonly #sure = new Map<Method, bigint>();
  /** Steps that stand for long lists of needs, by those lists. Two wide fans would else be joined pair by pair. */
  readonly #joins = new Map<string, [name: string, keys: Draft]>();

  constructor(
    private readonly order: FlowOrder<Method>,
    private readonly names: Names,
  ) {
    this.#reviews = [...order.positions.keys()].flatMap(({ steps }) => steps.record ?? []);
    for (const position of order.positions.values()) {
      const { method, opens, condition, queue, pass } = position;
      if (queue) this.#queues.set(position, names.claim(`${method.steps.result}_events`));
      if (pass) this.#repeats.set(position, names.claim(`${method.steps.result}_again`));
      if (condition && !opens) this.#sure.set(method, this.#impliedBy(condition));
    }
  }

  get cyclic(): boolean {
    return this.#repeats.size > 0;
  }

  /** The steps that the keys given so far have come to need. */
  get joins(): [name: string, keys: Draft][] {
    return [...this.#joins.values()];
  }

  /** The keys of a method's first step. */
  keysOf(method: Method): Draft {
    const position = this.order.positions.get(method);
    if (!position) return { if: false };
    const queue = this.#queues.get(position);
    if (queue !== undefined) return { after: queue };
    if (!this.#isPlain(position)) return this.#timedKeys(position);
    const { condition } = position;
    return { after: condition && afterOf(condition), needs: unlessEmpty(this.#turnAfter(position)) };
  }

  /** The step before a method with a queue. It gives the numbers of the events to run for, of which the first is due. */
  queueOf(method: Method): [name: string, keys: Draft] | undefined {
    const position = this.order.positions.get(method);
    const name = position && this.#queues.get(position);
    if (!position?.queue || name === undefined) return undefined;
    const fresh = position.queue.map((event, index) => `${unheard(event, this.#since(position))} ? ${index} : -1`);
    const value = `${waitingIn(name, method)} + ${listOf(fresh)}.filter(event, event >= 0)`;
    return [name, { ...this.#timedKeys(position), value: wrap(value) }];
  }

  /** For the head of a cycle: the step that sends it round again once a pass is over. */
  repeatOf(method: Method): [name: string, keys: Draft] | undefined {
    const position = this.order.positions.get(method);
    const name = position && this.#repeats.get(position);
    if (!position?.pass || name === undefined) return undefined;
    const { ends, inner } = position.pass;
    const needs = [
      ...inner.flatMap((head) => this.#repeats.get(head) ?? []),
      ...ends.map(({ method }) => method.steps.done),
    ];
    const tests = [this.#due(position), ...position.yieldsTo.map((head) => `!(${this.#heard(head)})`)];
    return [
      name,
      {
        needs,
        if:
          tests.length > 1
            ? joined(
                tests.map((test) => `(${test})`),
                "&&",
              )
            : tests[0],
        value: null,
      },
    ];
  }

  /** The result of `other`, if it is sure to have run whenever `method` does. */
  sureResult(other: Method, method: Method): Cel | undefined {
    const position = this.order.positions.get(method);
    const rank = this.order.positions.get(other)?.rank;
    if (!position || rank === undefined || !(((this.#sure.get(method) ?? 0n) >> BigInt(rank)) & 1n)) return undefined;
    return `${position.cycles !== 0n ? "last" : "steps"}.${other.steps.result}`;
  }

  /** What a method is passed: the result or the label that made it run. */
  payloadOf(method: Method): Cel {
    const position = this.order.positions.get(method);
    const condition = position?.condition;
    if (!position || !condition) return "null";
    const of = (event: Condition<Method>, since: Cel): Cel => {
      if ("method" in event && !position.opens) return this.#passed(event, method);
      const timed = (part: Condition<Method>): (readonly [Cel, Cel])[] => {
        if ("method" in part) return [[timeOf(part), this.#passed(part, method)]];
        if ("any" in part || part === event) return ("any" in part ? part.any : part.all).flatMap(timed);
        // An `and` inside an `or` happens with the last of its events.
        const time = `max(${listOf(sourcesOf(part).map(timeOf))})`;
        return [[`(${unheard(part, since)} ? ${time} : 0)`, of(part, since)]];
      };
      return byTime("all" in event ? "latest" : "earliest", timed(event), since);
    };
    if (!position.queue) return of(condition, this.#since(position));
    return `get(${listOf(position.queue.map((event) => of(event, "0")))}, get(steps.${this.#queues.get(position)}, 0))`;
  }

  /** The result that was recorded last. A method that always has a listener after it cannot be the one. */
  output(): Cel {
    const followed = new Set<Method>();
    for (const { condition, opens } of this.order.positions.values())
      if (condition && "method" in condition && condition.label === undefined && !opens) followed.add(condition.method);
    const ends = [...this.order.positions.keys()].filter((method) => !followed.has(method)).map(({ steps }) => steps);
    if (ends.length < 2) return ends[0] ? `last.${ends[0].result}` : "null";
    return byTime(
      "latest",
      ends.map(({ done, result }) => [`ended.${done}`, `last.${result}`]),
    );
  }

  /** `after` sees only this pass. It will do unless an event of another pass could be missed, or heard twice. */
  #isPlain({ condition, cycles, overtaken, pass }: Place): boolean {
    if (cycles === 0n) return true;
    if (pass || overtaken || !condition || alternativesOf(condition).some((event) => "all" in event)) return false;
    return sourcesOf(condition).every(({ method }) => this.order.at(method).cycles === cycles);
  }

  /** The keys of a step that goes by when events happened, and not by this pass alone. */
  #timedKeys(position: Place): Draft {
    const { before, opens, method } = position;
    const due = [...(opens ? [`ended.${method.steps.first} == 0`] : []), this.#due(position)];
    const triggers = [...before].filter((need) => need.setsOff(position));
    const needs = [...triggers.map(({ method }) => method.steps.done), ...this.#turnAfter(position)];
    return { needs, if: due.join(" || "), again: this.#repeats.get(position) };
  }

  /** The steps that a method waits for, though it does not listen to them. */
  #turnAfter(position: Place): string[] {
    const needs = [...position.before].filter((need) => !need.setsOff(position)).map(({ method }) => method.steps.done);
    if (needs.length <= MOST_LISTED_NEEDS) return needs;
    const join = this.#joins.get(needs.join()) ?? [this.names.claim("listeners_done"), { needs, value: null }];
    this.#joins.set(needs.join(), join);
    return [join[0]];
  }

  /** Whether the method has an event to run for. */
  #due(position: Place): Cel {
    const queue = this.#queues.get(position);
    const heard = this.#heard(position);
    return queue === undefined ? heard : `size(${waitingIn(queue, position.method)}) > 0 || ${heard}`;
  }

  #heard(position: Place): Cel {
    return position.condition ? unheard(position.condition, this.#since(position)) : "false";
  }

  /** When a method last took in its events. It forgets them each time that it does. */
  #since(position: Place): Cel {
    return `ended.${this.#queues.get(position) ?? position.method.steps.first}`;
  }

  /** What one event passes to a method. After any review, a label passes the newest record. */
  #passed({ method: from, label }: Source<Method>, method: Method): Cel {
    if (label === undefined) return this.sureResult(from, method) ?? `last.${from.steps.result}`;
    if (from.steps.record !== undefined) return `last.${from.steps.record}`;
    if (this.#reviews.length === 0) return literal(label);
    const reviews = this.#reviews.map((step) => [`ended.${step}`, `last.${step}`] as const);
    return byTime("latest", [["0", literal(label)], ...reviews], "-1");
  }

  #impliedBy(condition: Condition<Method>): bigint {
    if ("all" in condition) return condition.all.reduce((bits, part) => bits | this.#impliedBy(part), 0n);
    if ("any" in condition) return condition.any.reduce((bits, part) => bits & this.#impliedBy(part), -1n);
    return (this.#sure.get(condition.method) ?? 0n) | (1n << BigInt(this.order.at(condition.method).rank));
  }
}

function afterOf(condition: Condition<Method>): Json {
  if ("all" in condition) return condition.all.map(afterOf);
  if ("any" in condition) return { any: condition.any.map(afterOf) };
  const { done } = condition.method.steps;
  return condition.label === undefined ? done : `${done}.${condition.label}`;
}

/** The events of a queue that its method has not run for. */
function waitingIn(queue: string, { steps }: Method): Cel {
  return `slice(ended.${queue} == 0 ? [] : last.${queue}, ended.${steps.first} > ended.${queue} ? 1 : 0)`;
}

function timeOf({ method: { steps }, label }: Source<Method>): Cel {
  return label === undefined
    ? `ended.${steps.done}`
    : `(last.${steps.done} == ${literal(label)} ? ended.${steps.done} : 0)`;
}

/** Whether the condition holds on the events after `since`. */
function unheard(condition: Condition<Method>, since: Cel): Cel {
  if ("method" in condition) return `${timeOf(condition)} > ${since}`;
  const tests = ("all" in condition ? condition.all : condition.any).map((part) => unheard(part, since));
  return `(${joined(tests, "all" in condition ? "&&" : "||")})`;
}
