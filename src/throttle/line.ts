// One key of one throttle: what has been spent, who holds permits, and who waits. It does no I/O and reads no clock.
import { randomId } from "../kernel/ids.js";
import { type Arrivals, transitOf } from "./arrival.js";
import { isLate, isNoShow, OVERDUE, type RollCall, rollCallOf } from "./lateness.js";
import type { Limits } from "./limits.js";
import { forgottenAt, LONGEST_PAUSE, type Pause, roomIn, type Streak, started } from "./pause.js";
import { FRONT_ROWS, HELD, type LineChange, type StoredLine, type Waiter } from "./store.js";
import { fallsTo, refund, type Spent, spend, timeToSpend, unexpired } from "./window.js";

/** The most waiters that are given a time. The others sleep until they come this near to the front. */
const MOST_CALLED = FRONT_ROWS / 2;
/** How soon to look for dead holders again: at the next sweep while calls wait, and seldom while none do. */
const WATCH = { waiting: 900, idle: 60_000 };

/** The permits that one process holds. */
export interface Open {
  readonly running: number;
  /** Those of calls that may not have arrived yet. They count in every window until they have. */
  readonly calls: number;
  readonly tokens: number;
}

const NONE_OPEN: Open = { running: 0, calls: 0, tokens: 0 };

interface State {
  limits: Limits;
  /** The highest so far. */
  ticket: number;
  waiting: number;
  calls: Spent;
  tokens: Spent;
  /** By holder. */
  open: Record<string, Open>;
  arrivals?: Arrivals | undefined;
  pause?: Pause | undefined;
  rollCall?: RollCall | undefined;
}

const inOrder = (a: Waiter, b: Waiter): number => a.ticket - b.ticket || (a.call < b.call ? -1 : +(a.call > b.call));

export class Line {
  readonly state: State;
  readonly label: string;
  readonly #before: string;
  readonly #read: ReadonlyMap<string, Waiter>;
  readonly #waiters: Map<string, Waiter>;
  /** The last waiter that was read from the front, if there may be more behind it. */
  readonly #edge: Waiter | undefined;
  readonly #woken = new Map<string, Waiter>();
  #turns: Map<string, number> | undefined;

  constructor(
    readonly name: string,
    private readonly stored: StoredLine | undefined,
    private readonly now: number,
    /** What a call that uses the line says of it. That replaces what is stored, so an edited limit takes effect. */
    given?: { readonly label: string; readonly limits: Limits },
  ) {
    const empty: State = { limits: {}, ticket: 0, waiting: 0, calls: [], tokens: [], open: {} };
    const state: State = stored ? JSON.parse(stored.state) : empty;
    state.calls = unexpired(state.calls, state.limits.rate, now);
    state.tokens = unexpired(state.tokens, state.limits.tokens, now);
    if (state.pause) state.pause = { ...state.pause, until: Math.min(state.pause.until, now + LONGEST_PAUSE) };
    if (state.pause && state.waiting === 0 && forgottenAt(state.pause) <= now) state.pause = undefined;
    this.state = state;
    this.label = given?.label ?? stored?.label ?? "";
    this.#before = substanceOf(state);
    if (given) state.limits = given.limits;
    const waiters = stored?.waiters.toSorted(inOrder) ?? [];
    this.#edge = waiters.length < state.waiting ? waiters[FRONT_ROWS - 1] : undefined;
    this.#read = new Map(waiters.map(({ orphaned: _, ...waiter }) => [waiter.call, waiter]));
    this.#waiters = new Map(this.#read);
    for (const { call, orphaned } of waiters) if (orphaned) this.#remove(call);
  }

  waiter(call: string): Waiter | undefined {
    return this.#waiters.get(call);
  }

  /** Tickets follow the clock, so that a call's ticket is as good in one line as in another. */
  nextTicket(): number {
    return Math.max(this.state.ticket + 1, Math.floor(this.now) * 1000);
  }

  join(waiter: Omit<Waiter, "due">): void {
    const known = this.#waiters.get(waiter.call);
    if (!known) this.state.waiting++;
    this.state.ticket = Math.max(this.state.ticket, waiter.ticket);
    this.#waiters.set(waiter.call, { ...waiter, due: known?.due ?? null });
    this.#turns = undefined;
  }

  /** A run that is told of it joins again if it still wants to, so no process can strand a run that it has lost. */
  withdraw(call: string): void {
    const waiter = this.#read.get(call);
    if (this.#remove(call) && waiter) this.#woken.set(call, waiter);
  }

  #remove(call: string): boolean {
    this.#turns = undefined;
    if (!this.#waiters.delete(call)) return false;
    this.state.waiting--;
    return true;
  }

  withdrawAll(leaves: (call: string) => boolean): void {
    for (const call of this.#waiters.keys()) if (leaves(call)) this.withdraw(call);
  }

  /** The waiters whose runs are worth looking up, because the line may be standing still for them. */
  suspects(swept: boolean): Waiter[] {
    const { rollCall } = this.state;
    if (!swept && rollCall?.calls.length !== 0) return [];
    const front = this.#front();
    return rollCall || front.some((waiter) => isLate(waiter, OVERDUE, this.now)) ? front : [];
  }

  /** Withdraws the waiters that have not come and those of `absent` runs, and holds a roll call of the ones behind them. */
  passOver(asking: ReadonlySet<string>, absent: ReadonlySet<string>): void {
    const { state, now } = this;
    const { rollCall, waiting } = state;
    for (const waiter of this.#waiters.values())
      if (!asking.has(waiter.call) && (absent.has(waiter.run) || isNoShow(waiter, rollCall, now)))
        this.withdraw(waiter.call);
    const unheard = rollCall?.calls.filter((call) => this.#waiters.has(call) && !asking.has(call)) ?? [];
    if (rollCall && unheard.length > 0) state.rollCall = rollCallOf(unheard, rollCall.last, now, rollCall.until);
    else if (state.waiting < waiting || rollCall?.calls.length === 0) this.#callRoll(rollCall?.last ?? 0, asking);
    else state.rollCall = undefined;
  }

  #callRoll(after: number, asking: ReadonlySet<string>): void {
    const front = this.#front().slice(0, MOST_CALLED);
    const called = front.filter(({ call, ticket, due }) => ticket > after && due !== HELD && !asking.has(call));
    for (const waiter of called) this.#woken.set(waiter.call, waiter);
    const calls = called.map(({ call }) => call);
    const goesOn = calls.length > 0 || (front.length === 0 && this.#edge !== undefined);
    this.state.rollCall = goesOn ? rollCallOf(calls, called.at(-1)?.ticket ?? after, this.now) : undefined;
  }

  /** The time from which a waiter may start. There is none while that depends on calls that have yet to start or end. */
  turnOf(call: string): number | undefined {
    this.#turns ??= this.#schedule();
    return this.#turns.get(call);
  }

  #schedule(): Map<string, number> {
    const { limits, calls: spentCalls, tokens: spentTokens, pause } = this.state;
    const { rate, tokens: tokenRate, concurrency = Infinity } = limits;
    const calls = this.#open("calls");
    const room = Math.min(concurrency - this.#open("running"), (rate?.amount ?? Infinity) - calls);
    const turns = new Map<string, number>();
    let tokens = this.#open("tokens");
    let time = pause?.until ?? 0;
    for (const waiter of this.#front().slice(0, Math.max(0, Math.min(room, pause ? roomIn(pause) : Infinity)))) {
      if (rate) time = Math.max(time, fallsTo(spentCalls, rate.amount - calls - turns.size - 1));
      if (tokenRate) {
        // A call that is larger than the limit has a window to itself.
        tokens += Math.min(waiter.tokens, tokenRate.amount);
        if (tokens > tokenRate.amount) break;
        time = Math.max(time, fallsTo(spentTokens, tokenRate.amount - tokens));
      }
      turns.set(waiter.call, time);
    }
    return turns;
  }

  /** The waiters that are known to have no unread one before them, in order. */
  #front(): Waiter[] {
    const edge = this.#edge;
    return [...this.#waiters.values()].filter((waiter) => !edge || inOrder(waiter, edge) <= 0).sort(inOrder);
  }

  /** Gives a waiter its permit. If it is the first after a pause, this gives the refusals that it is to end. */
  start(call: string, holder: string): Streak | undefined {
    const { state } = this;
    const { running, calls, tokens } = state.open[holder] ?? NONE_OPEN;
    const reserved = this.#waiters.get(call)?.tokens ?? 0;
    this.setOpen(holder, { running: running + 1, calls: calls + 1, tokens: tokens + reserved });
    if (this.#read.get(call)?.due === null) this.withdraw(call);
    else this.#remove(call);
    if (!state.pause) return undefined;
    const [streak, pause] = started(state.pause, this.now);
    state.pause = pause;
    return streak;
  }

  /** Only what a limit needs is kept, so the end of a call that changes nothing else is no change. */
  setOpen(holder: string, { running, calls, tokens }: Open): void {
    const { limits, open } = this.state;
    open[holder] = {
      running: limits.concurrency ? running : 0,
      calls: limits.rate ? calls : 0,
      tokens: limits.tokens ? tokens : 0,
    };
    if (Object.values(open[holder]).every((count) => count === 0)) delete open[holder];
  }

  /** The calls of a dead process may have arrived at any time until now. */
  forget(holder: string): void {
    const { calls, tokens } = this.state.open[holder] ?? NONE_OPEN;
    this.#spend(this.now, calls, tokens);
    delete this.state.open[holder];
  }

  /** Counts a call that had surely arrived `elapsed` milliseconds after its start. It gives its tokens' expiry. */
  count(start: number, elapsed: number, tokens: number): number {
    const { state } = this;
    if (!state.limits.rate && !state.limits.tokens) return 0;
    const [transit, arrivals] = transitOf(state.arrivals, state.limits, elapsed, tokens);
    state.arrivals = arrivals;
    return this.#spend(start + transit, 1, tokens);
  }

  /** Corrects a counted call's tokens by what it used beyond them. */
  correct(expires: number, tokens: number): void {
    if (tokens < 0) refund(this.state.tokens, expires, -tokens);
    else this.#spend(this.now, 0, tokens);
  }

  #spend(time: number, calls: number, tokens: number): number {
    const { limits, calls: spentCalls, tokens: spentTokens } = this.state;
    if (limits.rate && calls > 0) spend(spentCalls, limits.rate, time, calls);
    return limits.tokens && tokens > 0 ? spend(spentTokens, limits.tokens, time, tokens) : 0;
  }

  /** Notes what a waiter that is asking has been told. */
  tell(call: string, due: number | null): void {
    const waiter = this.#waiters.get(call);
    if (waiter) this.#waiters.set(call, { ...waiter, due });
  }

  /** The places that are known, from 1: those at the front, and those of calls that have just joined at the back. */
  places(): Map<string, number> {
    const all = [...this.#waiters.values()].sort(inOrder);
    const front = this.#front().length;
    const places = new Map<string, number>();
    for (const [index, { call }] of all.entries()) {
      if (index < front) places.set(call, index + 1);
      else if (!this.#read.has(call)) places.set(call, this.state.waiting - all.length + index + 1);
    }
    return places;
  }

  /** About how long a call at this place has to wait, going by the rates alone. */
  backlog(place: number, tokensEach: number): number {
    const { limits, calls, tokens, pause } = this.state;
    const { now } = this;
    const forCalls = timeToSpend(calls, limits.rate, this.#open("calls") + place, now);
    const forTokens = timeToSpend(tokens, limits.tokens, this.#open("tokens") + place * tokensEach, now);
    return Math.max(forCalls, forTokens, (pause?.until ?? 0) - now);
  }

  /** What all processes hold together. */
  #open(field: keyof Open): number {
    return Object.values(this.state.open).reduce((sum, open) => sum + open[field], 0);
  }

  /** Gives times to the waiters at the front, and wakes those whose time is new or sooner. True if more could have one. */
  callFront(): boolean {
    const { now } = this;
    const front = this.#front();
    const next = front.find(({ call, due }) => due !== HELD && (this.turnOf(call) ?? Infinity) > now);
    for (const [index, waiter] of front.entries()) {
      const { call, due } = waiter;
      const turn = this.turnOf(call);
      if (due === HELD || (due === null && index >= MOST_CALLED)) continue;
      const time = turn === undefined ? null : Math.max(turn, now);
      if (time !== null && due !== null) {
        // One that is already due stays so, and its lateness goes on counting.
        if (time === now && due <= now) continue;
        // Every refund of tokens moves all times forward. Only those who can go now, and the next, need to hear of it.
        if (now < time && time < due && waiter !== next) continue;
      }
      if (time !== null && time < (due ?? Infinity)) this.#woken.set(call, waiter);
      this.tell(call, time);
    }
    const allCalled = front.every(({ call }) => this.turnOf(call) !== undefined);
    return this.#edge !== undefined && front.length < MOST_CALLED && allCalled;
  }

  /** What to write, if anything. A line that is being swept is always written, to put off its next sweep. */
  change(swept: boolean): LineChange | undefined {
    const { name, label, state, stored } = this;
    const removed = [...this.#read.keys()].filter((call) => !this.#waiters.has(call));
    const put = [...this.#waiters.values()].filter((waiter) => !sameWaiter(waiter, this.#read.get(waiter.call)));
    const sweepAt = this.#sweepAt(swept);
    const same = removed.length + put.length + this.#woken.size === 0 && substanceOf(state) === this.#before;
    if (sweepAt === undefined ? !stored : same && !swept) return undefined;
    const [text, paused] = [JSON.stringify(state), state.pause !== undefined];
    const row = sweepAt === undefined ? null : { version: randomId(), label, state: text, paused, sweepAt };
    const woken = [...this.#woken.values()].map(({ call, run }) => ({ call, run }));
    return { name, read: stored?.version ?? null, row, removed, put, woken };
  }

  /** Undefined if there is nothing to remember. */
  #sweepAt(swept: boolean): number | undefined {
    const { now } = this;
    const { waiting, calls, tokens, open, pause, rollCall } = this.state;
    const busy = Object.keys(open).length > 0;
    // Only a sweep puts the next one off. If every change did, a line in steady use would never be rid of a dead holder.
    const atLatest = swept ? Infinity : (this.stored?.sweepAt ?? Infinity);
    if (waiting > 0) {
      const dues = [...this.#waiters.values()].flatMap(({ due }) => (due === null || due === HELD ? [] : due));
      const overdueAt = busy || rollCall || dues.length === 0 ? now : Math.min(...dues) + OVERDUE;
      return Math.min(Math.ceil(Math.max(overdueAt, now + WATCH.waiting)), atLatest);
    }
    if (busy) return Math.min(Math.ceil(now + WATCH.idle), atLatest);
    const last = Math.max(calls.at(-1)?.[0] ?? 0, tokens.at(-1)?.[0] ?? 0, pause ? forgottenAt(pause) : 0);
    return last > now ? Math.ceil(last) : undefined;
  }
}

/**
 * A ticket that no waiter keeps is not worth a write, since later ones follow the clock. So a permit that passes from one
 * call of a process to its next changes nothing.
 */
function substanceOf(state: State): string {
  return JSON.stringify({ ...state, ticket: 0 });
}

function sameWaiter(one: Waiter, other: Waiter | undefined): boolean {
  return one.ticket === other?.ticket && one.tokens === other.tokens && one.due === other.due;
}
