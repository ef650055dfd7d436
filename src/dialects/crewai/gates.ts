import type { Json } from "../../workflow/json.js";
import type { Draft, Names } from "../translation.js";
import { byTime, type Cel, literal } from "../writing.js";
import { type Condition, type Source, sourcesOf } from "./events.js";
import type { Method } from "./method.js";
import type { FlowOrder, Position } from "./order.js";

type Place = Position<Method>;

/** The native keys that make each method run when CrewAI would run it. */
export class Gates {
  /** The steps that hold records of feedback. */
  readonly #reviews: readonly string[];
  readonly #repeats = new Map<Place, string>();
  /** For a method, those that cannot run until it has. */
  readonly #sure = new Map<Method, ReadonlySet<Method>>();

  constructor(
    private readonly order: FlowOrder<Method>,
    names: Names,
  ) {
    this.#reviews = [...order.positions.keys()].flatMap(({ steps }) => steps.record ?? []);
    for (const position of order.positions.values())
      if (position.pass) this.#repeats.set(position, names.claim(`${position.method.steps.result}_again`));
  }

  get cyclic(): boolean {
    return this.#repeats.size > 0;
  }

  /** The keys of a method's first step. */
  keysOf(method: Method): Draft {
    const position = this.order.positions.get(method);
    if (!position) return { if: false };
    const { condition, before, opens } = position;
    if (this.#isPlain(position)) {
      const sources = new Set(sourcesOf(condition).map((source) => source.method));
      const needs = [...before].filter(({ method }) => !sources.has(method)).map(({ method }) => method.steps.done);
      return { after: condition && afterOf(condition), needs: needs.length > 0 ? needs : undefined };
    }
    const due = [...(opens ? [`${since(method)} == 0`] : []), ...(condition ? [unheard(condition, method)] : [])];
    const needs = [...before].map(({ method }) => method.steps.done);
    return { needs, if: due.join(" || "), again: this.#repeats.get(position) };
  }

  /** For the head of a cycle: the step that sends it round again once a pass is over. */
  repeatOf(method: Method): [name: string, keys: Draft] | undefined {
    const position = this.order.positions.get(method);
    const name = position && this.#repeats.get(position);
    if (!position?.pass || !position.condition || name === undefined) return undefined;
    const { pass, condition } = position;
    const ends = [...pass].filter(({ after }) => ![...after].some((next) => pass.has(next)));
    const inner = [...pass].filter((other) => other !== position && other.cycles.has(position));
    const needs = [
      ...ends.map(({ method }) => method.steps.done),
      ...inner.flatMap((head) => this.#repeats.get(head) ?? []),
    ];
    return [name, { needs, if: unheard(condition, method), value: null }];
  }

  /** The result of `other`, if it is sure to have run whenever `method` does. */
  sureResult(other: Method, method: Method): Cel | undefined {
    const position = this.order.positions.get(method);
    const { condition, opens } = position ?? {};
    const direct = condition && !opens && "method" in condition && condition.method === other;
    if (!position || !(direct || this.#ranBefore(other).has(method))) return undefined;
    return `${position.cycles.size > 0 ? "last" : "steps"}.${other.steps.result}`;
  }

  /** What a method is passed: the result or the label that made it run. After any review, a label passes its record. */
  payloadOf(method: Method): Cel {
    const position = this.order.positions.get(method);
    const condition = position?.condition;
    if (!position || !condition) return "null";
    const reviews = this.#reviews;
    const record =
      reviews.length > 1
        ? byTime(
            "latest",
            reviews.map((step) => [`ended.${step}`, `last.${step}`]),
          )
        : `last.${reviews[0]}`;
    const value = ({ method: from, label }: Source<Method>): Cel => {
      if (label === undefined) return this.sureResult(from, method) ?? `last.${from.steps.result}`;
      return reviews.length === 0 ? literal(label) : `${record} == null ? ${literal(label)} : ${record}`;
    };
    if ("method" in condition && !position.opens) return value(condition);
    const timed = sourcesOf(condition).map((source) => [timeOf(source), value(source)] as const);
    return byTime("all" in condition ? "latest" : "earliest", timed, since(method));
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
    if (cycles.size === 0) return true;
    if (pass || overtaken || !condition || JSON.stringify(afterOf(condition)).match(/(?<!"any":)\[/)) return false;
    return sourcesOf(condition).every(({ method }) => this.order.at(method).cycles.size === cycles.size);
  }

  /** The methods that cannot run until `first` has. */
  #ranBefore(first: Method): ReadonlySet<Method> {
    const known = this.#sure.get(first);
    if (known) return known;
    const followers = new Set<Method>();
    const implies = (condition: Condition<Method>): boolean => {
      if ("method" in condition) return condition.method === first || followers.has(condition.method);
      return "all" in condition ? condition.all.some(implies) : condition.any.every(implies);
    };
    const start = this.order.positions.get(first);
    const waiting = [...(start?.after ?? [])];
    for (const { method, condition, opens, after } of waiting) {
      if (opens || !condition || followers.has(method) || !implies(condition)) continue;
      followers.add(method);
      waiting.push(...after);
    }
    this.#sure.set(first, followers);
    return followers;
  }
}

function afterOf(condition: Condition<Method>): Json {
  if ("all" in condition) return condition.all.map(afterOf);
  if ("any" in condition) return { any: condition.any.map(afterOf) };
  const { done } = condition.method.steps;
  return condition.label === undefined ? done : `${done}.${condition.label}`;
}

/** When a method last took in its events. It forgets them each time that it runs. */
function since({ steps }: Method): Cel {
  return `ended.${steps.first}`;
}

function timeOf({ method: { steps }, label }: Source<Method>): Cel {
  return label === undefined
    ? `ended.${steps.done}`
    : `(last.${steps.done} == ${literal(label)} ? ended.${steps.done} : 0)`;
}

/** Whether the condition holds on the events since the listener last ran. */
function unheard(condition: Condition<Method>, listener: Method): Cel {
  if ("method" in condition) return `${timeOf(condition)} > ${since(listener)}`;
  const [parts, operator] = "all" in condition ? [condition.all, " && "] : [condition.any, " || "];
  return `(${parts.map((part) => unheard(part, listener)).join(operator)})`;
}
