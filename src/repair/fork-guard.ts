import { sharedWork } from "../cleanup/code.js";
import type { Execution } from "../kernel/execution.js";
import type { WakeUp } from "../kernel/journal/entries.js";
import { isInCleanup, outwards } from "../kernel/journal/paths.js";
import type { Attempt } from "../kernel/program/attempt.js";
import type { Extension, Scope } from "../kernel/program/scope.js";
import type { Settled } from "../kernel/seams.js";
import type { ForkMember } from "./fork-member.js";

/** Keeps a run from doing unasked what another run of its fork group has done. It is idle until the run joins one. */
export class ForkGuard implements Extension {
  #joined = false;
  #member: ForkMember | undefined;
  /** The paths of the undos that a sibling could make too. */
  #sharedUndos: Set<string> | undefined;

  constructor(private readonly execution: Execution) {}

  wakeUp({ type }: WakeUp): void {
    if (type !== "family.joined" || this.#joined) return;
    this.#joined = true;
    this.execution.local(sharedWork).check = (scope, undo) =>
      this.#asMember((member) => member.objectionTo(scope, undo));
  }

  enter(scope: Scope, attempt: Attempt): Promise<Settled | undefined> | undefined {
    return this.#joined ? this.#enter(scope, attempt) : undefined;
  }

  #enter(scope: Scope, attempt: Attempt): Promise<Settled | undefined> | undefined {
    if (this.#guards(attempt)) return this.#asMember((member) => member.clear(scope, attempt));
    return this.#member ? undefined : this.#asMember(async () => undefined);
  }

  /** An attempt that entered just before the run joined, and has a key to borrow, enters again. */
  admit(_: Scope, attempt: Attempt): boolean {
    return this.#member?.borrowKey(attempt) ?? (!this.#joined || attempt.inheritedKey === undefined);
  }

  confirm(scope: Scope, attempt: Attempt): Promise<boolean> | undefined {
    if (!this.#joined || !this.#guards(attempt)) return undefined;
    return this.#asMember((member) => member.isFirst(scope, attempt));
  }

  /** Each run has its own `finally`, and the undos of its own work. */
  #guards({ effect, path }: Attempt): boolean {
    if (effect.kind !== "tool") return false;
    return !isInCleanup(path) || [...outwards(path)].some((outer) => this.#sharedUndos?.has(outer));
  }

  /** A member's code loads on first use. To the run that is one more wait for the store, which all its work has. */
  async #asMember<Result>(work: (member: ForkMember) => Promise<Result>): Promise<Result> {
    if (!this.#member) {
      const { id, journal } = this.execution;
      const { ForkMember } = await this.execution.inFlight(import("./fork-member.js"));
      this.#sharedUndos ??= new Set();
      this.#member ??= new ForkMember(id, journal.started.generation ?? 0, this.#sharedUndos);
    }
    return work(this.#member);
  }
}
