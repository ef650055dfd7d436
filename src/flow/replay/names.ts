import { describe } from "../../plumbing/json.js";
import { areApart, currentBranch } from "./branch.js";
import { fault } from "./faults.js";

/** The paths of undos and of `finally` blocks begin with their names in brackets. */
const NAME = /^(?!\((?:undo|finally)\))[^/[\]@#$\p{C}]{1,200}$/u;
const FIX = "Use flow.each, with the flow that it gives each item, or give each step a name of its own.";

function checkName(name: unknown): void {
  if (typeof name !== "string") throw new Error("Give it the step's name first, as text.");
  if (!NAME.test(name))
    throw new Error(
      `${describe(name)} cannot name a step. Use up to 200 characters, with none of / [ ] @ # $, and no (undo) or (finally).`,
    );
}

/** What has to be known of a call to tell whether another may take its name. */
interface Named {
  readonly state: string;
  readonly promise: { readonly lost: boolean };
  drop(how: { replaced: true }): void;
}

export interface Use<Call> {
  readonly name: string;
  readonly count: number;
  /** The branch that came to the name after an await that is not the flow's. */
  readonly branch: readonly string[] | undefined;
  path: string;
  /** Until the code has been given its result. */
  call: Call | undefined;
}

/** The names that one function has given to its calls. A name that is used again becomes `name@2`. */
export class Names<Call extends Named> {
  /** The newest use of all. Most items make only one call, and never need the map. */
  #newest: Use<Call> | undefined;
  /** The newest use of each other name. */
  #uses: Map<string, Use<Call>> | undefined;
  #loops: Set<string> | undefined;

  /** `late` says that no result of the flow led to this call. A race's loser that has the name is withdrawn. */
  use(name: string, late: boolean): Use<Call> {
    const last = this.#lastUse(name);
    if (!last) checkName(name);
    if (this.#loops?.has(name)) throw nameOfLoop(name);
    const branch = late || last?.branch ? currentBranch() : undefined;
    if (last) takeOver(last, branch);
    const newest = this.#newest;
    if (newest && newest !== last) this.#uses = (this.#uses ?? new Map()).set(newest.name, newest);
    this.#newest = {
      name,
      count: (last?.count ?? 0) + 1,
      branch: late ? branch : undefined,
      path: "",
      call: undefined,
    };
    return this.#newest;
  }

  #lastUse(name: string): Use<Call> | undefined {
    return this.#newest && this.#newest.name === name ? this.#newest : this.#uses?.get(name);
  }

  /** Keeps a name for the loops of the AI SDK, which number themselves. */
  reserve(name: string): void {
    checkName(name);
    if (this.#lastUse(name)) throw nameOfLoop(name);
    this.#loops ??= new Set();
    this.#loops.add(name);
  }
}

function takeOver({ path, call, branch: before }: Use<Named>, branch: readonly string[] | undefined): void {
  if (before && branch && areApart(before, branch)) {
    const message = `The name of the step "${path}" is used in another branch too, after an await that is not the flow's. Replay could swap the two. ${FIX}`;
    throw fault("duplicate_step", message, path);
  }
  if (call?.state !== "pending") return;
  const message = `The step "${path}" is still under way, and its name is used again. Replay could not tell the two apart. ${FIX}`;
  if (!call.promise.lost) throw fault("duplicate_step", message, path);
  call.drop({ replaced: true });
}

function nameOfLoop(name: string): Error {
  return new Error(
    `"${name}" names both a step and a loop of flow.model. Rename the step, or give flow.model a "step".`,
  );
}
