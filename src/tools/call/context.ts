import type { StateWrite } from "../../kernel/journal/entries.js";
import { type Attempt, type Performed, Uncertain } from "../../kernel/program/attempt.js";
import type { Decision } from "../../kernel/run.js";
import { messageOf } from "../../plumbing/errors.js";
import { copyOf, type Json, type JsonObject, own, sameJson, toJson } from "../../plumbing/json.js";
import type { Frame } from "../../workflow/run/frame.js";
import type { RunSecrets } from "../secrets/secrets.js";
import type { ToolContext } from "../tool.js";
import { Reports } from "./progress.js";

/** A call's `ctx`. The costly parts are made when they are first read. */
export class CallContext implements ToolContext {
  readonly decision: Decision | undefined;
  readonly user: string | undefined;
  readonly #frame: Frame;
  readonly #secrets: RunSecrets;
  readonly #attempt: Attempt;
  #state: { readonly before: JsonObject; readonly copy: Record<string, Json> } | undefined;
  #reports: Reports | undefined;
  #ended = false;
  #updates: [key: string, change: (value: never) => unknown][] | undefined;

  constructor(frame: Frame, attempt: Attempt, secrets: RunSecrets, decision: Decision | undefined) {
    const { journal } = frame.execution;
    this.decision = decision && copyOf(decision);
    this.user = journal.started.user;
    this.#frame = frame;
    this.#secrets = secrets;
    this.#attempt = attempt;
  }

  get key(): string {
    return this.#attempt.key;
  }

  get runId(): string {
    this.#attempt.sawRunId = true;
    return this.#frame.execution.id;
  }

  get signal(): AbortSignal {
    return this.#attempt.signal;
  }

  /** A getter, so that it can be destructured. */
  get secret(): ToolContext["secret"] {
    return (name) => this.#secrets.read(name, this.#frame);
  }

  get state(): Record<string, Json> {
    if (!this.#state) {
      const before = this.#frame.state(Infinity);
      this.#attempt.sawState = this.#frame.stateDigest();
      this.#state = { before, copy: copyOf(before) };
    }
    return this.#state.copy;
  }

  get update(): ToolContext["update"] {
    return (key, change) => {
      this.#updates ??= [];
      this.#updates.push([key, change]);
    };
  }

  get progress(): ToolContext["progress"] {
    return (value) => {
      // A lookup by `reconcile` has no start for its reports to follow.
      if (this.#ended || !this.#attempt.started) return;
      this.#reports ??= new Reports(this.#frame, this.#attempt, this.#secrets.masker);
      this.#reports.add(value);
    };
  }

  /** The tool's code has returned or thrown. Whatever it left running reports nothing more. */
  end(): void {
    this.#ended = true;
    this.#reports?.end();
  }

  /** Stands for the run. Unlike `runId`, reading it is not noted. */
  get run(): object {
    return this.#frame.execution;
  }

  /** The value that an update of this key would start from, if the call committed now. */
  upcoming(key: string): Json {
    const { before, copy } = this.#state ?? {};
    const written = !sameJson(own(copy, key), own(before, key));
    return (written ? own(copy, key) : this.#frame.stateValue(key, Infinity)) ?? null;
  }

  /** Takes what the call has changed, as it returns. A key that it deleted becomes null. */
  changes(tool: string): Performed["changes"] {
    if (!this.#state && !this.#updates) return undefined;
    const { before = {}, copy = {} } = this.#state ?? {};
    const values = new Map<string, Json>();
    for (const key of Object.keys({ ...before, ...copy })) {
      const value = this.#stored(key, own(copy, key));
      if (!sameJson(value, own(before, key))) values.set(key, value);
    }
    if (values.size === 0 && !this.#updates) return undefined;
    return () => this.#write(tool, before, values);
  }

  /** All of the changes, or none. The call has happened by now, so a fault here must not lead anyone to repeat it. */
  #write(tool: string, before: JsonObject, values: Map<string, Json>): StateWrite {
    const frame = this.#frame;
    const { masker } = this.#secrets;
    const fault = (code: string, cause: string) => new Uncertain(code, masker.message(`${tool} ran, but ${cause}`));
    const current = (key: string): Json | undefined => frame.stateValue(key, Infinity);
    const raced = [...values.keys()].find((key) => !sameJson(current(key), own(before, key)));
    if (raced !== undefined) {
      const fix = `Change it with ctx.update(${JSON.stringify(raced)}, (value) => …), which sees the current value.`;
      throw fault("state_race", `the state key "${raced}" changed meanwhile, so it wrote nothing to the state. ${fix}`);
    }
    if (this.#updates) this.#attempt.sawState = frame.stateDigest();
    for (const [key, change] of this.#updates ?? []) {
      try {
        values.set(key, this.#stored(key, change(copyOf(values.has(key) ? values.get(key) : current(key)) as never)));
      } catch (error) {
        throw fault("bad_result", `its update of the state key "${key}" failed: ${messageOf(error)}`);
      }
    }
    const masked = (pairs: [string, Json][]): JsonObject =>
      Object.fromEntries(pairs.map(([key, value]) => [masker.text(key), masker.json(value)]));
    const written = frame.execution.journal.state.get(frame.workflow.path);
    const first = [...values.keys()].filter((key) => !written?.has(key));
    if (first.length > 0) this.#attempt.initial = masked(first.map((key) => [key, current(key) ?? null]));
    return frame.stateWrite(masked([...values]));
  }

  #stored(key: string, value: unknown): Json {
    return toJson(value, `ctx.state.${key}`, { limit: this.#frame.limits.value });
  }
}
