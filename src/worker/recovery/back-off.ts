import { hash as digest, randomUUID } from "node:crypto";
import type { BackedOff, SetAside } from "../../kernel/store.js";
import { hasCode } from "../../plumbing/errors.js";
import { Expiring } from "../expiring.js";

/** How long a worker leaves runs to others when it lacks what they need. */
const AFTER_AN_OBSTACLE = 30_000;
/** How long until it looks again at runs that must wait their turn, or at a definition whose runs have made way. */
const SHORTLY = 1000;
/** After this many obstacles in a row in one definition, its other due runs make way for those of other definitions. */
const MAKE_WAY_AFTER = 20;
/** The pause between tries at the runs that made way. */
const BETWEEN_TRIES = 100;
/** Each obstacle in a row among runs that another worker set aside adds this much to the pause. */
const PAUSE_PER_OBSTACLE = 100;

/**
 * What one worker leaves to others for now. A run that it cannot drive is set aside in the store, in a group with the runs
 * that met the same obstacle. The worker remembers only groups and definitions, so the size of a backlog does not matter.
 */
export class BackOff {
  readonly #worker = randomUUID();
  readonly #definitions = new Expiring<string>();
  readonly #groups = new Expiring<number>();
  /** Obstacles in a row among runs that came from the queue, by definition. */
  readonly #queueStreaks = new Map<string, number>();
  /** Obstacles in a row among runs that came from a group. */
  readonly #groupStreaks = new Map<number, number>();

  current(): BackedOff {
    return { definitions: this.#definitions.current(), groups: this.#groups.current() };
  }

  /** `from` is the group that the run came from, if any. */
  succeeded(from: number | undefined): void {
    if (from === undefined) this.#queueStreaks.clear();
    else {
      this.#groupStreaks.delete(from);
      this.#groups.delete(from);
    }
  }

  /** For a run that must wait its turn in this process. */
  later(run: string): SetAside[] {
    const group = groupOf(`later ${this.#worker}`);
    this.#groups.add(group, SHORTLY);
    return [{ group, run }];
  }

  /** Backs off from a run that met an obstacle, and gives what is to be set aside. */
  failed(run: string, definition: string, error: unknown, from: number | undefined): SetAside[] {
    const group = this.#groupFor(error, definition);
    this.#groups.add(group, AFTER_AN_OBSTACLE);
    const streak = from === undefined ? increase(this.#queueStreaks, definition) : increase(this.#groupStreaks, from);
    const untried = groupOf(`untried ${definition}`);
    // Without this pause, two workers that both lack something would pass its runs to and fro at full speed.
    if (from !== undefined)
      this.#groups.add(
        from,
        from === untried ? BETWEEN_TRIES : Math.min(streak * PAUSE_PER_OBSTACLE, AFTER_AN_OBSTACLE),
      );

    const moves: SetAside[] = [{ group, run }];
    if (hasCode(error, "code_missing")) {
      // Code that one run lacks, every run of its definition lacks.
      if (!this.#definitions.has(definition)) moves.push({ group, definition });
      this.#definitions.add(definition, AFTER_AN_OBSTACLE);
    } else if (from === undefined && streak >= MAKE_WAY_AFTER && !this.#definitions.has(definition)) {
      // Some of them may take another branch, or use another model, so each still gets its try.
      moves.push({ group: untried, definition });
      this.#definitions.add(definition, SHORTLY);
    }
    return moves;
  }

  /** An obstacle that is not known to be the same for every worker that meets it counts as this worker's own. */
  #groupFor(error: unknown, definition: string): number {
    if (hasCode(error, "code_missing")) return groupLackingCode(definition);
    return groupOf(hasCode(error, "missing_key") ? `key ${String(error)}` : `own ${this.#worker} ${definition}`);
  }
}

/** The group of the runs of this definition whose code a worker lacks. */
export function groupLackingCode(definition: string): number {
  return groupOf(`code ${definition}`);
}

function increase<Key>(counts: Map<Key, number>, key: Key): number {
  const count = (counts.get(key) ?? 0) + 1;
  counts.set(key, count);
  return count;
}

/** A positive whole number that every worker derives alike. */
function groupOf(name: string): number {
  return 1 + digest("sha256", name, "buffer").readUIntBE(0, 6);
}
