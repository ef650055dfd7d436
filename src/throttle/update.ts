// One update of the store: read the lines that a batch of requests concerns, and work out how they change. It is written
// by compare-and-set, so nothing here may change the process until that has succeeded.
import type { Clock } from "../kernel/clock.js";
import { type Answer, type Ask, admit, type Throttle } from "./admission.js";
import { isLate, OVERDUE } from "./lateness.js";
import { Line } from "./line.js";
import { type Refusal, refused, type Verdict } from "./pause.js";
import type { Permits } from "./permits.js";
import type { LineChange, ThrottleStore, Waiter } from "./store.js";

/** Why a line is to be updated. A call's arrival is news only if others wait. */
export type Reason = "arrival" | "change" | "sweep";

export interface Refused extends Refusal {
  readonly credential: Throttle;
}

export interface Batch {
  readonly asks: readonly Ask[];
  readonly refusals: readonly Refused[];
  /** Calls. */
  readonly withdrawn: readonly string[];
  readonly touched: ReadonlyMap<string, Reason>;
}

export interface Update {
  readonly changes: readonly LineChange[];
  /** In the order of the batch. */
  readonly answers: readonly Answer[];
  readonly verdicts: readonly Verdict[];
  readonly lines: readonly Line[];
  /** The lines that have more waiters to call than were read. */
  readonly unfinished: readonly string[];
  /** Call once the changes are stored. */
  confirm(): void;
}

export async function planUpdate(batch: Batch, store: ThrottleStore, permits: Permits, clock: Clock): Promise<Update> {
  const { asks, refusals, withdrawn, touched } = batch;
  const named = [...asks.flatMap(({ throttles }) => throttles), ...refusals.map(({ credential }) => credential)];
  const wanted = new Map(named.map((throttle) => [throttle.name, throttle]));
  const asking = new Set(asks.map(({ call }) => call));
  const rows = await store.read([...wanted.keys(), ...touched.keys()], [...asking, ...withdrawn]);
  const now = clock.now();
  const byName = new Map<string, Line>();
  for (const name of new Set([...wanted.keys(), ...touched.keys(), ...rows.keys()]))
    byName.set(name, new Line(name, rows.get(name), now, wanted.get(name)));
  const lineOf = (name: string): Line => byName.get(name) as Line;
  const isSwept = ({ name }: Line): boolean => touched.get(name) === "sweep";
  const lines = [...byName.values()].filter(
    ({ name, state }) => touched.get(name) !== "arrival" || wanted.has(name) || state.waiting > 0,
  );

  const gone = await store.gone(lines.filter(isSwept).flatMap(({ state }) => Object.keys(state.open)));
  const suspects = lines.flatMap((line) => line.suspects(isSwept(line)));
  const late = suspects.filter((waiter) => isLate(waiter, OVERDUE, now));
  const absent = new Set(suspects.length > 0 ? await store.absent(runsOf(suspects), runsOf(late), now) : []);
  const listed = new Set(asks.flatMap(({ call, throttles }) => throttles.map(({ name }) => call + name)));
  const leaving = new Set(withdrawn);
  const reports = lines.map((line) => {
    for (const holder of gone) line.forget(holder);
    // A call that asks again may do so under another key, or of another service.
    line.withdrawAll((call) => (asking.has(call) ? !listed.has(call + line.name) : leaving.has(call)));
    line.passOver(asking, absent);
    return permits.report(line, store.holder);
  });
  const verdicts = refusals.map((refusal) => {
    const { state } = lineOf(refusal.credential.name);
    const [verdict, pause] = refused(state.pause, refusal, state.waiting, now);
    state.pause = pause;
    return verdict;
  });
  const answers = admit(asks, lineOf, store.holder, now);
  const unfinished = lines.filter((line) => line.callFront()).map(({ name }) => name);
  const changes = lines.flatMap((line) => line.change(isSwept(line)) ?? []);
  const confirm = (): void => {
    for (const report of reports) report();
  };
  return { changes, answers, verdicts, lines, unfinished, confirm };
}

function runsOf(waiters: readonly Waiter[]): string[] {
  return [...new Set(waiters.map(({ run }) => run))];
}
