import { AsyncLocalStorage } from "node:async_hooks";
import type { ElicitRequestParams, ElicitResult } from "@modelcontextprotocol/client";

/** A call in flight, as far as its server's questions go. */
export interface Caller {
  readonly tool: string;
  /** `withdrawn` aborts if the server stops waiting for the answer. */
  answer(request: ElicitRequestParams, withdrawn: AbortSignal): Promise<ElicitResult>;
  /** The server has asked something that may be about this call, and gets no answer. */
  confused(): void;
}

interface Standing {
  /** How many questions it is waiting on. */
  waiting: number;
  endTurn?: (() => void) | undefined;
}

/**
 * Finds the call that a server's question is about. The question does not say, and to put it to another run would show
 * it to the wrong people. So it is the call on whose stream it came, or else the only one that is not waiting already.
 * To keep that to one, the calls of tools that are known to ask take turns.
 */
export class Callers {
  readonly #stream = new AsyncLocalStorage<Caller | undefined>();
  readonly #calls = new Map<Caller, Standing>();
  readonly #asking = new Set<string>();
  #unplaced: { place(caller: Caller): void; refuse(error: Error): void }[] = [];
  #lastTurn: Promise<void> | undefined;

  /** With `serial`, every tool is taken to ask. */
  constructor(private readonly serial: boolean) {}

  /** `streams`: the reply to `call` has a stream of its own, which is read in its async context. */
  async during<T>(caller: Caller, streams: boolean, call: () => Promise<T>): Promise<T> {
    const standing: Standing = { waiting: 0, endTurn: await this.#turnOf(caller) };
    this.#calls.set(caller, standing);
    try {
      return await (streams ? this.#stream.run(caller, call) : call());
    } finally {
      this.#calls.delete(caller);
      standing.endTurn?.();
      this.#place();
    }
  }

  ask(request: ElicitRequestParams, withdrawn: AbortSignal): Promise<ElicitResult> {
    return new Promise((resolve, refuse) => {
      // Whatever the run goes on to do from here is not on the call's stream.
      const place = (caller: Caller): void =>
        void this.#stream.run(undefined, () => this.#answer(caller, request, withdrawn)).then(resolve, refuse);
      const known = this.#stream.getStore();
      if (known) return place(known);
      const unplaced = { place, refuse };
      this.#unplaced.push(unplaced);
      withdrawn.addEventListener("abort", () => {
        this.#unplaced = this.#unplaced.filter((other) => other !== unplaced);
      });
      this.#place();
    });
  }

  async #answer(caller: Caller, request: ElicitRequestParams, withdrawn: AbortSignal): Promise<ElicitResult> {
    const standing = this.#calls.get(caller) ?? { waiting: 0 };
    standing.waiting++;
    standing.endTurn?.();
    const result = await caller.answer(request, withdrawn);
    if (standing.waiting === 1) standing.endTurn = await this.#turnOf(caller);
    if (!this.#calls.has(caller)) standing.endTurn?.();
    standing.waiting--;
    return result;
  }

  /** Gives the way to end the turn. */
  async #turnOf({ tool }: Caller): Promise<(() => void) | undefined> {
    if (!this.serial && !this.#asking.has(tool)) return undefined;
    const earlier = this.#lastTurn;
    let end: (() => void) | undefined;
    this.#lastTurn = new Promise((resolve) => (end = resolve));
    await earlier;
    return end;
  }

  #place(): void {
    if (this.#unplaced.length === 0) return;
    const working = [...this.#calls].flatMap(([caller, { waiting }]) => (waiting === 0 ? [caller] : []));
    // Some of them have asked nothing, and will end.
    if (working.length > this.#unplaced.length) return;
    const suspects = working.length > 0 ? working : [...this.#calls.keys()];
    const only = suspects.length === 1 ? suspects[0] : undefined;
    for (const caller of suspects) {
      this.#asking.add(caller.tool);
      if (!only) caller.confused();
    }
    for (const { place, refuse } of this.#unplaced.splice(0)) {
      if (only) place(only);
      else refuse(new Error("The client cannot tell which call this request belongs to."));
    }
  }
}
