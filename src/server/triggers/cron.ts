import type { Engine } from "../../client/engine.js";
import { isoTime } from "../../kernel/clock.js";
import type { Version } from "../../loader/programs.js";
import { parseInstant } from "../../plumbing/duration.js";
import { HoldfastError, hasCode, messageOf } from "../../plumbing/errors.js";
import type { CronTrigger } from "../../workflow/check/plan.js";
import type { Log } from "../http/route.js";
import { fire, runIdOf, valuesOf } from "./triggers.js";

/** An instant that is further back than this was missed. */
const GRACE = 60_000;
/** The most runs that `missed: all` makes up for. */
const MOST_MISSED = 100;

interface Position {
  /** The schedule that `next` came from. */
  readonly schedule: string;
  next: number | undefined;
  /** What was last logged, so that a lasting fault is told once. */
  fault?: string;
}

/** The positions of the triggers that this process fires. */
const positionsOf = new WeakMap<Engine, ReadonlyMap<string, Position>>();

/** Why a trigger's run could not be started, for as long as that lasts. Only a process that fires it knows. */
export function scheduleFault(engine: Engine, workflow: string, trigger: CronTrigger): string | null {
  return positionsOf.get(engine)?.get(runIdOf(workflow, trigger, "-"))?.fault ?? null;
}

/** Fires cron triggers. It stores nothing: an instant's run has an id made from it, and the newest says where it got to. */
export class Schedules {
  readonly #positions = new Map<string, Position>();

  constructor(
    private readonly engine: Engine,
    private readonly log: Log,
  ) {
    positionsOf.set(engine, this.#positions);
  }

  async tick(versions: readonly Version[]): Promise<void> {
    const now = this.engine.clock.now();
    const seen = new Set<string>();
    for (const version of versions) {
      const { name, triggers } = version.program.plan;
      for (const trigger of triggers.filter((trigger) => trigger.kind === "cron")) {
        const key = runIdOf(name, trigger, "-");
        const schedule = `${trigger.cron} ${trigger.timezone}`;
        let position = this.#positions.get(key);
        if (position?.schedule !== schedule) {
          // A schedule that is edited under a running server, or has never fired, has missed nothing.
          const from = position ? now : await this.#lastFired(name, trigger);
          position = { schedule, next: trigger.next(from ?? now) };
          this.#positions.set(key, position);
        }
        seen.add(key);
        await this.#advance(version, trigger, position, now);
      }
    }
    for (const key of this.#positions.keys()) if (!seen.has(key)) this.#positions.delete(key);
  }

  async #lastFired(workflow: string, trigger: CronTrigger): Promise<number | undefined> {
    // These ids end in a time, so they sort by it. ":" is the character after the digits.
    const prefix = runIdOf(workflow, trigger, "0").slice(0, -1);
    const last = await this.engine.internal.lastId(`${prefix}0`, `${prefix}:`);
    return last === undefined ? undefined : parseInstant(last.slice(prefix.length));
  }

  /** An instant whose run cannot be started stays next, and is tried again. */
  async #advance(version: Version, trigger: CronTrigger, position: Position, now: number): Promise<void> {
    if (position.next === undefined || position.next > now) return;
    try {
      for (const instant of instantsToRun(trigger, position.next, now)) {
        position.next = instant;
        const time = isoTime(instant).replace(".000", "");
        // The instant has its run even if that differs: another machine may have another version of the file.
        await fire(this.engine, version, trigger, time, valuesOf(this.engine, version, { time })).catch(
          (error: unknown) => {
            const full = hasCode(error, "queue_busy")
              ? "its queue is full"
              : hasCode(error, "session_busy") && "its session is busy";
            if (!full) throw error;
            this.log(`The trigger ${trigger.name} of ${version.program.plan.name} skipped ${time}, as ${full}.`);
          },
        );
      }
      position.next = trigger.next(now);
      delete position.fault;
    } catch (error) {
      const fault = `The trigger ${trigger.name} of ${version.program.plan.name} cannot start its run: ${messageOf(error)}`;
      if (fault === position.fault || hasCode(error, "closed")) return;
      this.log(fault);
      position.fault = fault;
      const code = error instanceof HoldfastError ? error.code : "internal";
      const about = { workflow: version.program.plan.name, trigger: trigger.name, at: position.next ?? now };
      await this.engine.internal.scheduleFailed({ ...about, code, message: messageOf(error) });
    }
  }
}

/** Of the instants from `first` to `now`, those that get a run. */
function instantsToRun(trigger: CronTrigger, first: number, now: number): number[] {
  const timely = between(trigger, Math.max(first - 1, now - GRACE), now);
  const wanted = { skip: 0, last: timely.length > 0 ? 0 : 1, all: MOST_MISSED }[trigger.missed];
  // Looking back over a span that doubles, a year of downtime costs no more than the instants that are wanted.
  let missed: number[] = [];
  for (let span = 1000, from = now - GRACE; missed.length < wanted && from >= first; span *= 2) {
    const until = from;
    from = Math.max(first - 1, until - span);
    missed = [...between(trigger, from, until), ...missed];
  }
  return [...missed.slice(Math.max(0, missed.length - wanted)), ...timely];
}

function between(trigger: CronTrigger, after: number, until: number): number[] {
  const instants: number[] = [];
  for (let next = trigger.next(after); next !== undefined && next <= until; next = trigger.next(next))
    instants.push(next);
  return instants;
}
