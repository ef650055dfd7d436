import { type Holder, hasDied, LEASE_PERIOD, newHolder } from "../holder.js";
import { type Connection, IN_MEMORY } from "./connection.js";
import { RENEW, startHeartbeat } from "./heartbeat.js";

/** This store as a holder, and its view of the others. */
export class Leases {
  readonly holder: Holder = newHolder();
  #stopHeartbeat: (() => void) | undefined;

  constructor(private readonly connection: Connection) {}

  /** Call in the transaction that takes a lease. A store that only reads never becomes a holder. */
  enlist(): string {
    const { connection, holder } = this;
    if (!this.#stopHeartbeat || !this.isAlive(holder.id)) {
      connection.sql(RENEW).run(holder.id, holder.host, holder.pid, Date.now() + LEASE_PERIOD);
      connection.sql("DELETE FROM holders WHERE expires_at < ?").run(Date.now());
    }
    this.#stopHeartbeat ??= connection.location === IN_MEMORY ? () => {} : startHeartbeat(connection.location, holder);
    return holder.id;
  }

  isAlive(id: string): boolean {
    const row = this.connection.sql("SELECT host, pid, expires_at FROM holders WHERE id = ?").get(id);
    return row !== undefined && row.expires_at > Date.now() && (id === this.holder.id || !hasDied(row));
  }

  async resign(): Promise<void> {
    if (!this.#stopHeartbeat) return;
    this.#stopHeartbeat();
    await this.connection.write(() => this.connection.sql("DELETE FROM holders WHERE id = ?").run(this.holder.id));
  }
}
