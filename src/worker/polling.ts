// What other processes have written is found only by looking.
import type { Store } from "../kernel/store.js";
import type { Lease } from "./lease.js";
import type { WorkerServices } from "./services.js";

/** Has each held run read its inbox when a message is there. Its timer keeps the process alive while a lease is held. */
export class InboxPoller {
  #timer: NodeJS.Timeout | undefined;
  #polling = false;

  constructor(
    private readonly store: Store,
    private readonly held: Pick<ReadonlyMap<string, { readonly lease: Lease }>, "size" | "get">,
  ) {}

  /** It stops by itself once no run is held. */
  start(): void {
    this.#timer ??= setInterval(() => void this.#poll(), this.store.pollInterval);
  }

  stop(): void {
    clearInterval(this.#timer);
    this.#timer = undefined;
  }

  async #poll(): Promise<void> {
    if (this.held.size === 0) return this.stop();
    if (this.#polling) return;
    this.#polling = true;
    // A store that is down says so at the run's next commit.
    for (const id of await this.store.unread().catch(() => [])) this.held.get(id)?.lease.flush();
    this.#polling = false;
  }
}

/** Tells listeners what another process has committed since `after`, and gives the number of the run's last entry. */
export async function relay(
  id: string,
  after: number | undefined,
  { store, listeners }: WorkerServices,
): Promise<number | undefined> {
  if (listeners.empty) return undefined;
  const batches = await store.journal(id, after ?? 0, undefined, after === undefined ? undefined : "all");
  if (after !== undefined) for (const batch of batches) listeners.tell(id, batch);
  const last = batches.at(-1);
  return last ? last.seq + last.entries.length - 1 : after;
}
