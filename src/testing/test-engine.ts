import { createEngine, type Engine } from "../client/engine.js";
import { ENGINE_KEYS } from "../client/option-keys.js";
import type { EngineOptions, ToolsByName } from "../client/options.js";
import type { RunEvent } from "../events/event.js";
import type { Question } from "../kernel/run.js";
import type { MemoryStubs } from "../memory/stores.js";
import { HoldfastError } from "../plumbing/errors.js";
import { checkOptions, type OptionKeys } from "../plumbing/options.js";
import type { ToolStubs } from "../tools/project.js";
import { type Follower, followers, type ManualClock, manualClock } from "./manual-clock.js";
import { isAmong } from "./placement.js";
import { scriptedModel } from "./scripted-model.js";

export interface TestEngineOptions<Tools = ToolsByName> extends EngineOptions<Tools> {
  readonly clock?: ManualClock | undefined;
  /** The tools that really run, besides those in `tools`. `server.*` is all of an MCP server's. */
  readonly allow?: readonly string[] | undefined;
}

const TEST_ENGINE_KEYS: OptionKeys<TestEngineOptions> = { allow: true, ...ENGINE_KEYS };

export type TestEngine<Tools = unknown> = Engine<Tools> & { readonly clock: ManualClock };

/**
 * An engine that leaves no trace: its runs are in memory, its clock is manual, and it announces and exports nothing.
 * Unless it is given a model, every model call fails, and so does a call of any tool that it is neither given nor allowed.
 */
export async function testEngine<Tools extends ToolsByName = ToolsByName>(
  options: TestEngineOptions<Tools> = {},
): Promise<TestEngine<Tools>> {
  checkOptions("testEngine", options, TEST_ENGINE_KEYS);
  const { allow = [], ...given } = options;
  const { clock = manualClock(), store = ":memory:", model = scriptedModel([]), announce = [] } = options;
  const telemetry = { exporters: [], ...options.telemetry };
  const { stubs = onlyThese([...Object.keys(options.tools ?? {}), ...allow]) } = options;
  const engine = await createEngine({ ...given, clock, store, model, announce, telemetry, stubs });
  const dueTimes = new DueTimes(engine);
  followers.get(clock)?.add(dueTimes);
  const close = engine.close.bind(engine);
  engine.close = () => {
    followers.get(clock)?.delete(dueTimes);
    return close();
  };
  // An engine gives back the clock that it was given.
  return engine as TestEngine<Tools>;
}

function onlyThese(names: readonly string[]): ToolStubs & MemoryStubs {
  return {
    names,
    real: (name) => isAmong(names, name),
    recalled: () => undefined,
    run(name) {
      const message = `${name} does not run in a test engine. Pass another under "tools", or name it under "allow".`;
      throw new HoldfastError("not_stubbed", message, { final: true });
    },
  };
}

/** The times at which an engine's runs may have something to do. */
class DueTimes implements Follower {
  readonly #times = new Set<number>();
  readonly #reminding = new Map<string, Question>();

  constructor(private readonly engine: Engine) {
    engine.on((event) => this.#hear(event));
  }

  next(now: number): number {
    let next = Infinity;
    for (const time of this.#times) {
      if (time > now) next = Math.min(next, time);
      else this.#times.delete(time);
    }
    return next;
  }

  async catchUp(): Promise<void> {
    const { engine } = this;
    // One at a time, so that a test sees the same order every time.
    for (const id of await engine.internal.due()) await engine.resume(id, { failed: false });
  }

  #hear(event: RunEvent): void {
    if (event.type === "timer.set") this.#times.add(event.until);
    if (event.type === "question.reminded") this.#remind(this.#reminding.get(event.id), event.count + 1);
    if (event.type !== "question.raised") return;
    const { question } = event;
    if (question.expiresAt !== null) this.#times.add(Date.parse(question.expiresAt));
    if (question.remind) this.#reminding.set(question.id, question);
    this.#remind(question, 1);
  }

  #remind(question: Question | undefined, count: number): void {
    if (question?.remind) this.#times.add(Date.parse(question.askedAt) + count * question.remind);
  }
}
