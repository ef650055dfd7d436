// With `busy: steer`, a message has a run of its own all the same, which queues. So it is answered whatever becomes of the
// run that it was sent to, or of its sender.
import { steeringOf } from "../../events/steering.js";
import type { Scope } from "../../kernel/program/scope.js";
import { HoldfastError } from "../../plumbing/errors.js";
import type { Json } from "../../plumbing/json.js";

/** For a run whose turn has come. If the run `into` gave its message to an agent, it ends as that did. If not, it does its `work`. */
export async function unlessSteered(root: Scope, into: string, work: () => Promise<Json>): Promise<Json> {
  const { execution } = root;
  const taker = await execution.withStore(async (store) => {
    const taken = (await steeringOf(store, into, "all")).some(
      ({ id, status }) => id === execution.id && status === "delivered",
    );
    return taken ? store.run(into) : undefined;
  });
  if (!taker) return work();
  root.throwIfStopped();
  execution.record({ type: "session.steered", into });
  if (taker.status === "completed") return taker.output;
  const message = `The run ${into} was given this message, and did not complete. ${taker.error?.message ?? ""}`.trim();
  throw new HoldfastError("run_failed", message, { final: true });
}
