import { Bits } from "../../plumbing/bits.js";
import { cached } from "../../plumbing/maps.js";
import type { StepDraft } from "./draft.js";
import type { Condition } from "./plan.js";

const MOST_GUARDS = 64;
const LONGEST_CYCLE_SHOWN = 12;

/** The outcomes that must have happened for a step to run. */
type Guards = ReadonlyMap<string, string>;

/** The positions of the steps that never run, and of those that each outcome of each step guards. */
interface Branches {
  readonly never: Bits;
  readonly byOutcome: Map<string, Map<string, Bits>>;
}

const UNGUARDED: Guards = new Map();

/** What can be known of the order of one block's steps before it runs. */
export class Order<Run> {
  /** Each step after all that it needs. Steps in a cycle, or behind one, come last. */
  readonly sorted: StepDraft<Run>[];
  readonly dependants: StepDraft<Run>[][];
  readonly #guards = new Map<StepDraft<Run>, Guards | "never">();
  readonly #all: readonly StepDraft<Run>[];
  #ancestors: Bits[] | undefined;
  #guarded: Branches | undefined;

  constructor(private readonly steps: ReadonlyMap<string, StepDraft<Run>>) {
    const all = [...steps.values()];
    this.#all = all;
    this.dependants = all.map(() => []);
    for (const step of all) for (const need of step.needs) this.dependants[need.position]?.push(step);
    const unmet = all.map((step) => step.needs.size);
    this.sorted = all.filter((step) => step.needs.size === 0);
    for (const step of this.sorted) {
      for (const dependant of this.dependants[step.position] ?? []) {
        unmet[dependant.position] = (unmet[dependant.position] ?? 0) - 1;
        if (unmet[dependant.position] === 0) this.sorted.push(dependant);
      }
    }
    const stuck = new Set(all.filter((step) => unmet[step.position] !== 0));
    reportCycles(stuck);
    for (const step of stuck) this.sorted.push(step);
    for (const step of this.sorted) this.#guards.set(step, this.#guardsOf(step));
  }

  /** Whether `step` needs `earlier`, directly or not. */
  follows(step: StepDraft<Run>, earlier: StepDraft<Run>): boolean {
    return this.#ancestorsOf(step).has(earlier.position);
  }

  /** Of the steps at these positions, the first `most` that may run along with `step`, and that neither it nor any of `others` follows. */
  rivals(step: StepDraft<Run>, among: Bits, most: number, others: readonly StepDraft<Run>[] = []): StepDraft<Run>[] {
    const guards = this.#guards.get(step) ?? UNGUARDED;
    if (guards === "never" || among.without([], 1).length === 0) return [];
    const apart = [step, ...others].map((one) => this.#ancestorsOf(one));
    if (among.without(apart, 1).length === 0) return [];
    const { never, byOutcome } = this.#branches();
    apart.push(never);
    for (const [name, taken] of guards)
      for (const [outcome, branch] of byOutcome.get(name) ?? []) if (outcome !== taken) apart.push(branch);
    return among.without(apart, most).map((position) => this.#all[position] as StepDraft<Run>);
  }

  neverRuns(step: StepDraft<Run>): boolean {
    return this.#guards.get(step) === "never";
  }

  /** Whether the two are on branches of which at most one is taken. */
  exclusive(one: StepDraft<Run>, other: StepDraft<Run>): boolean {
    return both(this.#guards.get(one) ?? UNGUARDED, this.#guards.get(other) ?? UNGUARDED) === "never";
  }

  #ancestorsOf(step: StepDraft<Run>): Bits {
    if (!this.#ancestors) {
      const ancestors = this.#all.map(() => new Bits());
      for (const { position, needs } of this.sorted)
        for (const need of needs) {
          ancestors[position]?.addAll(ancestors[need.position] as Bits);
          ancestors[position]?.add(need.position);
        }
      this.#ancestors = ancestors;
    }
    return this.#ancestors[step.position] as Bits;
  }

  #branches(): Branches {
    if (this.#guarded) return this.#guarded;
    const branches: Branches = { never: new Bits(), byOutcome: new Map() };
    // From the last, so that each set grows once.
    for (const step of this.#all.toReversed()) {
      const guards = this.#guards.get(step) ?? UNGUARDED;
      if (guards === "never") branches.never.add(step.position);
      else
        for (const [name, outcome] of guards) {
          const outcomes = cached(branches.byOutcome, name, () => new Map<string, Bits>());
          cached(outcomes, outcome, () => new Bits()).add(step.position);
        }
    }
    this.#guarded = branches;
    return branches;
  }

  #guardsOf(step: StepDraft<Run>): Guards | "never" {
    if (step.if?.constant === false) return "never";
    if (step.after) return this.#conditionGuards(step.after);
    // With no `after`, a step runs if any step that it reads did.
    return step.reads.size === 0 ? UNGUARDED : either([...step.reads].map((name) => this.#guardsNamed(name)));
  }

  #guardsNamed(name: string): Guards | "never" {
    const step = this.steps.get(name);
    return (step && this.#guards.get(step)) ?? UNGUARDED;
  }

  #conditionGuards(condition: Condition): Guards | "never" {
    if ("all" in condition) return condition.all.map((inner) => this.#conditionGuards(inner)).reduce(both, UNGUARDED);
    if ("any" in condition) return either(condition.any.map((inner) => this.#conditionGuards(inner)));
    const inherited = this.#guardsNamed(condition.step);
    return condition.outcome === undefined
      ? inherited
      : both(inherited, new Map([[condition.step, condition.outcome]]));
  }
}

function both(left: Guards | "never", right: Guards | "never"): Guards | "never" {
  if (left === "never" || right === "never") return "never";
  if (left === right || right.size === 0) return left;
  for (const [step, outcome] of right) if ((left.get(step) ?? outcome) !== outcome) return "never";
  return new Map([...left, ...right].slice(-MOST_GUARDS));
}

function either(choices: readonly (Guards | "never")[]): Guards | "never" {
  const [first, ...rest] = choices.filter((choice) => choice !== "never");
  if (!first || first.size === 0 || rest.length === 0) return first ?? "never";
  return new Map([...first].filter(([step, outcome]) => rest.every((other) => other.get(step) === outcome)));
}

/** Every stuck step needs another stuck step, so following needs from any of them runs into a cycle. */
function reportCycles<Run>(stuck: ReadonlySet<StepDraft<Run>>): void {
  const seen = new Set<StepDraft<Run>>();
  for (const start of stuck) {
    const walk: StepDraft<Run>[] = [];
    let step: StepDraft<Run> | undefined = start;
    for (; step && !seen.has(step); step = [...step.needs].find((need) => stuck.has(need))) {
      seen.add(step);
      walk.push(step);
    }
    if (!step || !walk.includes(step)) continue;
    const names = walk.slice(walk.indexOf(step)).map(({ name }) => name);
    const shown = names.length > LONGEST_CYCLE_SHOWN ? [...names.slice(0, LONGEST_CYCLE_SHOWN), "…"] : names;
    const message =
      names.length === 1
        ? `"${step.name}" needs itself.`
        : `These steps need each other: ${[...shown, step.name].join(" → ")}.`;
    const hint = 'To go round, use "again". An earlier pass is under "last", and in "set" the step\'s own is "result".';
    step.reporter.error("cycle", { trail: [], key: true }, message, hint);
  }
}
