import type { Flight } from "../engine/effect.js";
import type { StateWrite } from "../engine/entries.js";
import type { Frame } from "../engine/frame.js";
import type { Decision } from "../engine/run.js";
import { copyOf, type Json, type JsonObject, own, sameJson, toJson } from "../workflow/json.js";
import type { RunSecrets } from "./secrets.js";
import type { ToolContext } from "./tool.js";

/** When a call last changed each state key. Two that end together do not yet see each other's change in the state. */
const writes = new WeakMap<Frame["execution"], Map<string, number>>();
let moment = 0;

/** A call's `ctx`. The costly parts are made when they are first read. */
export class CallContext implements ToolContext {
  readonly decision: Decision | undefined;
  readonly runId: string;
  readonly user: string | undefined;
  readonly #frame: Frame;
  readonly #secrets: RunSecrets;
  readonly #flight: Flight;
  #state: { readonly before: JsonObject; readonly copy: Record<string, Json>; readonly readAt: number } | undefined;

  constructor(frame: Frame, flight: Flight, secrets: RunSecrets, decision: Decision | undefined) {
    const { id, journal } = frame.execution;
    this.decision = decision && copyOf(decision);
    this.runId = id;
    this.user = journal.started.user;
    this.#frame = frame;
    this.#secrets = secrets;
    this.#flight = flight;
  }

  get key(): string {
    return this.#flight.key;
  }

  get signal(): AbortSignal {
    return this.#flight.signal;
  }

  /** A getter, so that it can be destructured. */
  get secret(): ToolContext["secret"] {
    return (name) => this.#secrets.read(name, this.#frame);
  }

  get state(): Record<string, Json> {
    if (!this.#state) {
      const before = this.#frame.state(Infinity);
      this.#flight.readState(before);
      this.#state = { before, copy: copyOf(before), readAt: moment };
    }
    return this.#state.copy;
  }

  /** The state keys that the call changed. One that it deleted becomes null. */
  changes(): StateWrite | undefined {
    if (!this.#state) return undefined;
    const { before, copy, readAt } = this.#state;
    const { value: limit } = this.#frame.limits;
    const after = Object.keys({ ...before, ...copy }).map(
      (key) => [key, toJson(own(copy, key), `ctx.state.${key}`, { limit })] as const,
    );
    const changed = after.filter(([key, value]) => !sameJson(value, own(before, key)));
    if (changed.length === 0) return undefined;
    const { masker } = this.#secrets;
    for (const [key] of changed) this.#noteWrite(key, own(before, key), readAt);
    return this.#frame.stateWrite(
      Object.fromEntries(changed.map(([key, value]) => [masker.text(key), masker.json(value)])),
    );
  }

  #noteWrite(key: string, before: Json | undefined, readAt: number): void {
    const frame = this.#frame;
    const written = writes.get(frame.execution) ?? new Map<string, number>();
    const place = JSON.stringify([frame.workflow.path, key]);
    const raced = (written.get(place) ?? 0) > readAt || !sameJson(own(frame.state(Infinity), key), before);
    writes.set(frame.execution, written.set(place, ++moment));
    if (!raced) return;
    const fix = 'Return the value and write it with "set", which sees the current state.';
    const name = this.#secrets.masker.text(key);
    frame.warn(
      "state_race",
      `The state key "${name}" changed while this call ran, and the call overwrote that. ${fix}`,
    );
  }
}
