import type { Owed } from "../kernel/journal/cleanups.js";
import { requestOf } from "../kernel/journal/digest.js";
import type { Batch, Entry, Observed, StateWrite } from "../kernel/journal/entries.js";
import { keyPrefix } from "../kernel/journal/generations.js";
import { isInCleanup, isWithin } from "../kernel/journal/paths.js";
import { applyWrite, type State, writtenBy } from "../kernel/journal/state.js";
import { valueBefore } from "../kernel/journal/versions.js";
import { type Json, own } from "../plumbing/json.js";
import { RecordedUndos } from "./recorded-undos.js";

/** A call that a run has started, and that may have changed the world. */
export interface RecordedCall {
  readonly run: string;
  readonly path: string;
  /** The entry that began it. */
  readonly seq: number;
  readonly name: string;
  readonly input: Json;
  /** The same for calls that are exact repeats of each other. */
  readonly request: string;
  /** The `ctx.key` that it had. */
  readonly key: string;
  readonly idempotent: boolean;
  /** The run made no call, but took the result of a sibling's. */
  readonly taken: boolean;
  /** Undefined if it is in flight, threw or was cut off. */
  output?: Json;
  /** Its undo has begun. Its service may still report it as done. */
  undoing?: true;
  /** What it wrote to the state. */
  changes?: (() => readonly StateChange[]) | undefined;
}

/** What a call did to one key of the state. */
export interface StateChange {
  readonly name: string;
  /** Undefined if the journal does not say. */
  readonly before: Json | undefined;
  readonly after: Json;
}

/** Whether a call's arguments hold a run's id anywhere. */
export function mentions(input: Json | undefined, run: string): boolean {
  return JSON.stringify(input ?? null).includes(JSON.stringify(run).slice(1, -1));
}

/** The calls of one generation of a run, folded from its journal. An idempotent call that never read its key is safe under any key, so it is none. */
export class RecordedCalls {
  /** The last entry that has been read. */
  seq = 0;
  /** It has been read to the end of a generation that the run has left. */
  continued = false;
  readonly byPath = new Map<string, RecordedCall>();
  readonly byKey = new Map<string, RecordedCall>();
  /** By path: the idempotent calls that read no key, but may have used the run's id as one. A sibling's id differs. */
  readonly byRunId = new Map<string, RecordedCall & { readonly sawRunId: boolean }>();
  readonly undos: RecordedUndos;
  readonly #byRequest = new Map<string, Set<RecordedCall>>();
  /** What stood at a path before its newest attempt, and stands again if that comes to nothing. */
  readonly #earlier = new Map<string, RecordedCall | undefined>();
  /** The requests that a person was asked whether to repeat, by path. */
  readonly #doubted = new Map<string, string>();
  readonly #state: State = new Map();

  /** `onChange` is told of each call that comes or goes. */
  constructor(
    readonly run: string,
    private readonly generation: number,
    private readonly onChange: (call: RecordedCall) => void,
  ) {
    this.undos = new RecordedUndos(run);
  }

  /** Entries that it has already read are passed by. */
  read(batches: readonly Batch[]): void {
    for (const { seq, entries } of batches)
      for (const [index, entry] of entries.entries())
        if (seq + index > this.seq) {
          this.seq = seq + index;
          this.#apply(entry, this.seq);
        }
  }

  of(request: string): ReadonlySet<RecordedCall> {
    return this.#byRequest.get(request) ?? new Set();
  }

  #wrote(write: StateWrite, { initial }: Observed, seq: number): () => StateChange[] {
    applyWrite(this.#state, write, seq);
    return () =>
      Object.entries(writtenBy(this.#state, write, seq)).map(([name, after]) => {
        const before = valueBefore(this.#state.get(write.scope ?? ""), name, seq);
        return { name, before: before === undefined ? own(initial, name) : before, after };
      });
  }

  #apply(entry: Entry, seq: number): void {
    this.continued ||= entry.type === "run.continued";
    const observed = entry.type === "effect.finished" ? entry : {};
    const changes = "set" in entry && entry.set ? this.#wrote(entry.set, observed, seq) : undefined;
    if ((entry.type === "question.raised" || entry.type === "tool.reconciled") && entry.terms?.repeat)
      this.#doubted.set(entry.path, entry.terms.repeat.request);
    this.#forget(this.undos.apply(entry, seq), entry.type === "step.finished");
    if (!("name" in entry && "kind" in entry) || entry.kind !== "tool") return;
    const { run } = this;
    const { path, name } = entry;
    const call = this.byPath.get(path);
    const request = this.#doubted.get(path);
    const base = {
      run,
      path,
      seq,
      name,
      input: null,
      key: `${keyPrefix(run, this.generation)}/${path}`,
      idempotent: false,
      taken: true,
    };
    if (entry.type === "effect.started") {
      const { input = null, key = base.key, idempotent = false, reused: taken = false } = entry;
      this.#earlier.set(path, call);
      this.#put(path, { ...base, input, request: requestOf(entry), key, idempotent, taken });
    } else if (entry.type === "effect.abandoned") this.#put(path, this.#earlier.get(path));
    else if (call?.idempotent && !entry.keyed) {
      const { sawRunId = false, output } = entry;
      if (sawRunId || mentions(call.input, run))
        this.byRunId.set(path, {
          ...call,
          idempotent: false,
          sawRunId,
          changes,
          ...(output !== undefined && { output }),
        });
      this.#put(path, this.#earlier.get(path));
    } else if (entry.type === "effect.finished" && call) Object.assign(call, { output: entry.output, changes });
    else if (entry.type === "effect.failed" && call && entry.output !== undefined) call.output = entry.output;
    else if (entry.type === "effect.finished" && request) this.#put(path, { ...base, request });
  }

  /** A call that is being undone has no result to offer, and one that has been undone is no longer repeated. */
  #forget(undo: Owed | undefined, undone: boolean): void {
    if (!undo) return;
    const within = (path: string): boolean => isWithin(path, undo.plan.path) && !isInCleanup(path);
    for (const path of undo.callPath
      ? [undo.callPath]
      : [...this.byPath.keys(), ...this.byRunId.keys()].filter(within)) {
      const call = this.byPath.get(path);
      this.byRunId.delete(path);
      if (undone) this.#put(path, undefined);
      else if (call) Object.assign(call, { output: undefined, changes: undefined, undoing: true });
    }
  }

  #put(path: string, call: RecordedCall | undefined): void {
    const old = this.byPath.get(path);
    if (old) {
      this.byPath.delete(path);
      this.byKey.delete(old.key);
      this.#byRequest.get(old.request)?.delete(old);
      this.onChange(old);
    }
    if (!call) return;
    this.byPath.set(path, call);
    this.byKey.set(call.key, call);
    this.#byRequest.set(call.request, (this.#byRequest.get(call.request) ?? new Set<RecordedCall>()).add(call));
    this.onChange(call);
  }
}
