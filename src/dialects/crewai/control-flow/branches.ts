import { cached } from "../../../plumbing/maps.js";
import type { Condition } from "./events.js";

/** The part of a flow that runs only if a router gives one label. The whole flow is the outermost. */
interface Branch<Method> {
  readonly depth: number;
  readonly router?: Method;
  readonly outer?: Branch<Method>;
}

/** Tells which events cannot happen in the same pass, because a router chooses between them. */
export class Branches<Method> {
  readonly #whole: Branch<Method> = { depth: 0 };
  readonly #ofMethod = new Map<Method, Branch<Method>>();
  readonly #ofLabel = new Map<Method, Map<string, Branch<Method>>>();

  /** Call it for each method after those that set it off. */
  place(method: Method, condition: Condition<Method> | undefined): void {
    if (condition) this.#ofMethod.set(method, this.#of(condition));
  }

  /** Whether at most one of these can hold: on the way out from any two, they meet at one router. */
  exclusive(conditions: readonly Condition<Method>[]): boolean {
    /** Null for a branch that one of the conditions is on. */
    const splitBy = new Map<Branch<Method>, Method | null | undefined>();
    const branches = conditions.map((condition) => this.#of(condition));
    const outermost = branches.reduce(around, branches[0] ?? this.#whole);
    return branches.every((innermost) => {
      let branch = innermost;
      if (splitBy.has(branch)) return false;
      splitBy.set(branch, null);
      for (; branch.outer && branch !== outermost; branch = branch.outer) {
        if (splitBy.has(branch.outer)) return splitBy.get(branch.outer) === branch.router;
        splitBy.set(branch.outer, branch.router);
      }
      return true;
    });
  }

  #of(condition: Condition<Method>): Branch<Method> {
    if ("all" in condition) return condition.all.map((part) => this.#of(part)).reduce(deeper);
    if ("any" in condition) return condition.any.map((part) => this.#of(part)).reduce(around);
    const { method, label } = condition;
    const outer = this.#ofMethod.get(method) ?? this.#whole;
    if (label === undefined) return outer;
    const labels = cached(this.#ofLabel, method, () => new Map());
    return cached(labels, label, () => ({ depth: outer.depth + 1, router: method, outer }));
  }
}

function deeper<Method>(one: Branch<Method>, other: Branch<Method>): Branch<Method> {
  return other.depth > one.depth ? other : one;
}

/** The innermost branch that holds both. */
function around<Method>(one: Branch<Method>, other: Branch<Method>): Branch<Method> {
  let [a, b] = [one, other];
  while (a !== b) [a, b] = a.depth > b.depth ? [a.outer ?? b, b] : [a, b.outer ?? a];
  return a;
}
