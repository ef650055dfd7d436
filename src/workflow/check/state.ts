import { Bits } from "../../plumbing/bits.js";
import { cached } from "../../plumbing/maps.js";
import type { Mention, StepDraft } from "./draft.js";
import type { Order } from "./order.js";

/** A read of the whole state is reported with no more writers than this. */
const MOST_RIVALS = 10;

/** The newest uses of one state key, in the block's order. A later use must follow them all. */
interface Frontier<Run> {
  writers: StepDraft<Run>[];
  readers: StepDraft<Run>[];
}

/** Refuses a state key that one step writes and another uses, when timing would decide which goes first. */
export function checkStateRaces<Run>(order: Order<Run>): void {
  const uses = new Uses(order);
  for (const step of order.sorted) uses.add(step);
}

/** The uses of state so far. A step that reads all of it is in no key's frontier, since there may be thousands of both. */
class Uses<Run> {
  readonly #frontiers = new Map<string, Frontier<Run>>();
  /** The positions of the steps that read the whole state, and of the writers that are in some frontier. */
  readonly #readersOfAll = new Bits();
  readonly #writers = new Bits();
  /** The keys in whose frontiers each writer is. */
  readonly #keys = new Map<StepDraft<Run>, Set<string>>();

  constructor(private readonly order: Order<Run>) {
    for (const step of order.sorted)
      for (const key of step.stateWrites.keys()) this.#frontiers.set(key, { writers: [], readers: [] });
  }

  add(step: StepDraft<Run>): void {
    if (this.#frontiers.size === 0) return;
    const everything = step.stateReads.get("*");
    if (everything) this.#readAll(step, everything);
    else for (const [key, mention] of step.stateReads) if (!step.stateWrites.has(key)) this.#read(step, key, mention);
    for (const [key, mention] of step.stateWrites) this.#write(step, key, mention);
    if (everything) this.#readersOfAll.add(step.position);
  }

  #readAll(step: StepDraft<Run>, mention: Mention): void {
    const reported = new Set<string>();
    for (const rival of this.order.rivals(step, this.#writers, MOST_RIVALS))
      for (const key of this.#keys.get(rival) ?? []) {
        if (step.stateWrites.has(key) || reported.has(key)) continue;
        reported.add(key);
        report(mention, key, step, rival, false);
      }
  }

  #read(step: StepDraft<Run>, key: string, mention: Mention): void {
    const frontier = this.#frontiers.get(key);
    const rival = frontier && this.#rivalIn(frontier.writers, step);
    if (rival) report(mention, key, step, rival, false);
    else frontier?.readers.push(step);
  }

  #write(step: StepDraft<Run>, key: string, mention: Mention): void {
    const { order } = this;
    const frontier = this.#frontiers.get(key) as Frontier<Run>;
    const { writers, readers } = frontier;
    const rival =
      this.#rivalIn([...writers, ...readers], step) ?? order.rivals(step, this.#readersOfAll, 1, writers)[0];
    if (rival) {
      report(mention, key, step, rival, true);
      return;
    }
    frontier.readers = readers.filter((reader) => !order.follows(step, reader));
    frontier.writers = [step];
    for (const writer of writers) {
      const keys = this.#keys.get(writer);
      if (!order.follows(step, writer)) frontier.writers.splice(-1, 0, writer);
      else if (keys?.delete(key) && keys.size === 0) this.#writers.delete(writer.position);
    }
    cached(this.#keys, step, () => new Set<string>()).add(key);
    this.#writers.add(step.position);
  }

  #rivalIn(others: readonly StepDraft<Run>[], step: StepDraft<Run>): StepDraft<Run> | undefined {
    return others.find((other) => !this.order.follows(step, other) && !this.order.exclusive(step, other));
  }
}

function report<Run>(
  mention: Mention,
  key: string,
  step: StepDraft<Run>,
  rival: StepDraft<Run>,
  writes: boolean,
): void {
  const [writer, user] = writes ? [step, rival] : [rival, step];
  const message = `"${writer.name}" writes state.${key} and "${user.name}" uses it, with no order between them.`;
  mention.reporter.error(
    "state_race",
    mention.spot,
    message,
    `Add "after: ${rival.name}" to ${step.name}, or the reverse.`,
  );
}
