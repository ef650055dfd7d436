import { describe } from "../../plumbing/json.js";
import { areApart, currentBranch } from "./branch.js";
import type { Call } from "./call.js";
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

interface Use {
  readonly path: string;
  /** Until the code has been given its result. */
  call: Call | undefined;
  readonly count: number;
  /** The branch that last came to the name after an await that is not the flow's. */
  readonly branch: readonly string[] | undefined;
}

/** The names that one function has given to its calls. A name that is used again becomes `name@2`. */
export class Names {
  /** The newest use of each. */
  readonly #uses = new Map<string, Use>();
  #loops: Set<string> | undefined;

  /** `late` says that no result of the flow led to this call. A race's loser that has the name is withdrawn. */
  use(name: string, late: boolean, make: (segment: string) => Call): Call {
    const last = this.#uses.get(name);
    if (!last) checkName(name);
    if (this.#loops?.has(name)) throw nameOfLoop(name);
    const branch = late || last?.branch ? currentBranch() : undefined;
    if (last?.branch && branch && areApart(last.branch, branch)) {
      const { path } = last;
      const message = `The name of the step "${path}" is used in another branch too, after an await that is not the flow's. Replay could swap the two. ${FIX}`;
      throw fault("duplicate_step", message, path);
    }
    if (last?.call?.state === "pending") {
      const { frame, promise } = last.call;
      const message = `The step "${frame.path}" is still under way, and its name is used again. Replay could not tell the two apart. ${FIX}`;
      if (!promise.lost) throw fault("duplicate_step", message, frame.path);
      last.call.drop({ replaced: true });
    }
    const count = (last?.count ?? 0) + 1;
    const call = make(count === 1 ? name : `${name}@${count}`);
    this.#uses.set(name, { path: call.frame.path, call, count, branch: late ? branch : undefined });
    return call;
  }

  /** Lets go of a call that is no longer pending, and with it of its arguments and its result. */
  release(call: Call): void {
    const use = this.#uses.get(call.name);
    if (use?.call === call) use.call = undefined;
  }

  /** Keeps a name for the loops of the AI SDK, which number themselves. */
  reserve(name: string): void {
    checkName(name);
    if (this.#uses.has(name)) throw nameOfLoop(name);
    this.#loops ??= new Set();
    this.#loops.add(name);
  }
}

function nameOfLoop(name: string): Error {
  return new Error(
    `"${name}" names both a step and a loop of flow.model. Rename the step, or give flow.model a "step".`,
  );
}
