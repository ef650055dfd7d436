import type { Cipher } from "../../encryption/cipher.js";
import type { Appended, Value } from "../../kernel/store.js";
import type { Backend, Sql, WithMailRows } from "../backend.js";
import { type Connect, Heartbeat } from "../heartbeat.js";
import type { Holder } from "../holder.js";
import { crash, renewal } from "../leases.js";
import { type AppendRow, takesLease } from "../rows.js";
import { SQLITE_PASS } from "../schema/fence.js";
import { FORMAT } from "../schema/formats.js";
import { Connection, IN_MEMORY } from "./connection.js";
import { type Database, driverPath } from "./driver.js";
import { post } from "./inbox.js";
import { changeThrottles } from "./throttles.js";
import { append, claim, decide, keepContent, keepSignal, migrate, release } from "./writes.js";

const NOW = "CAST(unixepoch('subsec') * 1000 AS INTEGER)";
/** For the heartbeat's own connection. In a store of another format or key it is null, which no lease can end at. */
const nowUnlessFenced = ({ keys }: Holder): string => `(SELECT ${NOW} FROM pragma_user_version
  WHERE user_version = ${FORMAT} AND NOT EXISTS (SELECT 1 FROM encryption WHERE NOT instr('${keys}', key)))`;

/** Opens a SQLite file, which any number of processes on one host may share, or `:memory:`. */
export async function openSqlite(path: string, holder: Holder, cipher: Cipher): Promise<Backend> {
  const connection = await Connection.open(path, holder.keys);
  const all = <Row>(text: string, values: readonly Value[]): Row[] => connection.sql(text).all(...values);
  const sql: Sql = {
    dialect: "sqlite",
    cipher,
    loadExtension: (extension) => connection.loadExtension(extension),
    now: NOW,
    listed: (column) => `${column} IN (SELECT value FROM json_each(?))`,
    read: (text, values) => connection.read(() => all(text, values)),
    write: (text, values) => connection.write(() => all(text, values)),
  };

  const renew = renewal(sql, holder);
  const heartbeat = new Heartbeat(path, holder.beat, () => sql.write(renew.text, renew.values));
  let registeredIn: number | undefined;
  /** Call in the transaction that takes a lease. A store that only reads never becomes a holder. */
  const register = (): void => {
    // It is registered for good unless that transaction was rolled back.
    if (registeredIn === connection.rollbacks) return;
    registeredIn = connection.rollbacks;
    all(renew.text, renew.values);
    if (path === IN_MEMORY) return;
    const settings = { driver: driverPath(), path, timeout: Math.min(holder.beat, 500), pass: SQLITE_PASS };
    const clock = { now: nowUnlessFenced(holder) };
    heartbeat.start(settings, { renewal: renewal(clock, holder), crash: crash(clock, holder) }, connect);
  };

  const appendRow = (row: AppendRow): WithMailRows<Appended> => {
    if (takesLease(row)) register();
    connection.bytes += row.entries?.length ?? 0;
    return append(connection, holder.id, row);
  };

  const compact = async (): Promise<void> => (await import("./compact.js")).compact(connection);

  return {
    ...sql,
    location: path,
    pollInterval: 50,
    heartbeat,
    append: (take) => connection.write(appendRow, take),
    claim: (request, gone) =>
      connection.write(() => {
        const attempt = claim(connection, holder.id, request, gone);
        if (attempt.type === "claimed") register();
        return attempt;
      }),
    release: (run, status) => connection.write(() => release(connection, holder.id, run, status)),
    post: (run, message) => connection.write(() => post(connection, run, message)),
    decide: (decision) => connection.write(() => decide(connection, decision)),
    migrate: (migration) => connection.write(() => migrate(connection, holder.id, migration)),
    keepSignal: (signal) => connection.write(() => keepSignal(connection, signal)),
    keepContent: (run, hash, bytes) => connection.write(() => keepContent(connection, run, hash, bytes)),
    async changeThrottles(plan) {
      // Reads are done at once, so the write still joins the commit of this turn of the event loop.
      await new Promise(process.nextTick);
      const changes = await plan();
      return changes.length === 0 || connection.write(() => changeThrottles(connection, changes));
    },
    collect: (statements) =>
      connection.write(() => {
        for (const text of statements) all(text, []);
      }),
    compact,
    scrub: compact,
    async dispatch(dispatch) {
      const { poll } = await import("./dispatch.js");
      await connection.write(register);
      await poll(sql, holder, dispatch);
    },
    async close() {
      heartbeat.stop();
      // A holder that cannot deregister expires instead.
      if (registeredIn !== undefined) await sql.write("DELETE FROM holders WHERE id = ?", [holder.id]).catch(() => {});
      connection.close();
    },
  };
}

interface HeartbeatSettings {
  readonly driver: string;
  readonly path: string;
  readonly timeout: number;
  readonly pass: string;
}

const connect: Connect<HeartbeatSettings> = async ({ driver, path, timeout, pass }, load) => {
  const database: Database = new (load(driver).DatabaseSync)(path, { timeout });
  database.function(pass, () => null);
  return { run: ({ text, values }) => database.prepare(text).run(...values), close: () => database.close() };
};
