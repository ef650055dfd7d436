import type { Append, Appended, PendingWrite } from "../kernel/commits.js";
import type { Backend, PendingAppend, WithMailRows } from "./backend.js";
import type { Holder } from "./holder.js";
import { mailOf } from "./messages.js";
import { type AppendRow, appendRow } from "./rows.js";

/**
 * An append on its way to a backend and back.
 *
 * Effects begin on the word that their start is committed. After a pause or an outage that word may be older than the
 * lease, and another holder may be asking whether to repeat them, so late word is checked before it is passed on.
 */
export class StoredAppend implements PendingAppend {
  #run = "";
  // The wall clock can be set back, and the monotonic one stands still while the host is suspended. So it asks both.
  #wall = 0;
  #monotonic = 0;

  constructor(
    private readonly backend: Backend,
    private readonly holder: Holder,
    private readonly pending: PendingWrite<Append, Appended>,
  ) {}

  take(): AppendRow {
    const row = appendRow(this.backend.cipher, this.pending.take());
    this.#run = row.run;
    this.#asking();
    return row;
  }

  resolve(stored: WithMailRows<Appended>): void {
    const isSure = stored.type !== "appended" || stored.released || this.#waited <= this.holder.grace;
    if (isSure) this.#pass(stored);
    else this.#stillHolds().then((held) => this.#pass(held ? stored : { type: "stale" }), this.reject.bind(this));
  }

  reject(error: unknown): void {
    this.pending.reject(error);
  }

  #pass(stored: WithMailRows<Appended>): void {
    let result = stored as Appended;
    try {
      if (stored.type === "appended" && stored.mail.length > 0)
        result = { ...stored, mail: stored.mail.map(mailOf.bind(undefined, this.backend.cipher)) };
    } catch (error) {
      this.reject(error);
      return;
    }
    this.pending.resolve(result);
  }

  #asking(): void {
    this.#wall = Date.now();
    this.#monotonic = performance.now();
  }

  get #waited(): number {
    return Math.max(Date.now() - this.#wall, performance.now() - this.#monotonic);
  }

  async #stillHolds(): Promise<boolean> {
    const { backend, holder } = this;
    for (;;) {
      this.#asking();
      const held = await backend.read("SELECT 1 FROM main.runs WHERE id = ? AND holder = ?", [this.#run, holder.id]);
      // This word may be too old as well. A database that is merely slow must not keep a run here for ever.
      if (held.length === 0 || this.#waited < holder.lease) return held.length > 0;
    }
  }
}
