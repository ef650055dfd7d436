import { turnPath, withoutReplans, withoutVisits } from "../events/paths.js";
import { HALTED } from "../kernel/journal/failure.js";
import { isWithin, outwards } from "../kernel/journal/paths.js";
import type { SteerRecord } from "../kernel/journal/steering.js";
import { hashOf } from "../plumbing/hash.js";
import type { Binding } from "../tools/call/binding.js";
import type { Frame } from "../workflow/run/frame.js";
import type { Agent } from "./agent.js";
import type { Conversation } from "./context/conversation.js";
import { beforeRun } from "./hooks.js";
import type { Steer } from "./round.js";
import type { Mailbox } from "./turn.js";

const NONE: readonly never[] = [];

/** Picks out of a run's steering messages those that one agent has yet to be given. */
export class Steering implements Mailbox {
  /** What the agent's `before_run` made of each message. Null if it threw. */
  #screened: Map<string, string | null> | undefined;

  constructor(
    private readonly frame: Frame,
    private readonly agent: Agent,
    private readonly conversation: Conversation,
  ) {}

  waits(): boolean {
    return this.#waiting().length > 0;
  }

  ready(): readonly Steer[] {
    return this.#waiting().flatMap(({ message: { id, text: sent } }) => {
      const text = this.agent.beforeRun ? this.#screened?.get(id) : sent;
      return typeof text === "string" ? { id, text } : [];
    });
  }

  delivered(messages: readonly Steer[], { execution, path }: Frame): void {
    for (const { id } of messages) execution.record({ type: "steer.delivered", path, id });
  }

  /** The hook that guards an agent's prompt sees each message too. One that it throws on is kept from this agent. */
  async screen(hook: Binding, turn: number): Promise<void> {
    const { execution, driver, path } = this.frame;
    // A replay makes no new call on its way back to where the agent waits.
    if (execution.journal.effects.get(turnPath(path, turn))?.entry.type === "effect.finished") return;
    for (const { message } of driver.source ? this.#waiting(driver.source.steering) : this.#waiting()) {
      if (this.#screened?.has(message.id)) continue;
      const frame = this.frame.child(`/steer-${hashOf(message.id, 8)}`);
      const call = `${frame.path}/before_run`;
      // A dry run would wait for good at a call that the old run did not make.
      if (driver.source && !driver.source.effects.has(call)) continue;
      const text = await beforeRun(frame, this.agent, hook, { prompt: message.text }, { handled: true }).catch(
        (thrown: unknown) => {
          const end = execution.journal.effects.get(call)?.entry;
          if (thrown === HALTED || end?.type !== "effect.failed" || !end.handled) throw thrown;
          return null;
        },
      );
      this.#screened = (this.#screened ?? new Map<string, string | null>()).set(message.id, text);
    }
  }

  /** With the records of a dry run's old journal, it gives all of those that the agent lacks. */
  #waiting(old?: ReadonlyMap<string, SteerRecord>): readonly SteerRecord[] {
    const records = old ?? this.frame.execution.journal.steering;
    if (!records) return NONE;
    return [...records.values()].filter(
      (record) =>
        !this.conversation.has(record.message) &&
        this.#screened?.get(record.message.id) !== null &&
        (old || this.#isFor(record)),
    );
  }

  #isFor({ message, seq, deliveredAt = Infinity }: SteerRecord): boolean {
    const { path } = this.frame;
    const { steps, effects, resumed } = this.frame.execution.journal;
    const { under } = message;
    if (under !== undefined) return [path, withoutReplans(withoutVisits(path))].some((at) => isWithin(at, under));
    if (message.agents) return message.agents.includes(path);
    // A user speaks only to the agents of their conversation. If the run fails first, the message gets a run of its own.
    if (message.session && (!effects.has(`${path}/history`) || seq < resumed)) return false;
    const began = [...outwards(path)].map((outer) => steps.get(outer)?.start).find(Boolean) ?? 0;
    return began < deliveredAt;
  }
}
