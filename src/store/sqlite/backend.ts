import type { Cipher } from "../../encryption/cipher.js";
import type { Backend, PendingAppend, Sql } from "../backend.js";
import { type Connect, Heartbeat } from "../heartbeat.js";
import type { Holder } from "../holder.js";
import { crash, renewal } from "../leases.js";
import { takesLease } from "../rows.js";
import { SQLITE_PASS } from "../schema/fence.js";
import { FORMAT } from "../schema/formats.js";
import { Connection, IN_MEMORY } from "./connection.js";
import { type Database, driverPath } from "./driver.js";
import { Writer } from "./writer.js";

const NOW = "CAST(unixepoch('subsec') * 1000 AS INTEGER)";
/** For the heartbeat's own connection. In a store of another format or key it is null, which no lease can end at. */
const nowUnlessFenced = ({ keys }: Holder): string => `(SELECT ${NOW} FROM pragma_user_version
  WHERE user_version = ${FORMAT} AND NOT EXISTS (SELECT 1 FROM encryption WHERE NOT instr('${keys}', key)))`;

/** Opens a SQLite file, which any number of processes on one host may share, or `:memory:`. */
export async function openSqlite(path: string, holder: Holder, cipher: Cipher): Promise<Backend> {
  const connection = await Connection.open(path, holder.keys);
  const renew = renewal({ now: NOW }, holder);
  const writer = new Writer(connection, { id: holder.id, renewal: renew });
  const upgrade = (): Promise<void> => writer.write("script", []);
  const sql: Sql = {
    dialect: "sqlite",
    cipher,
    loadExtension: (extension) => connection.loadExtension(extension),
    now: NOW,
    listed: (column) => `${column} IN (SELECT value FROM json_each(?))`,
    read: (text, values) => connection.read(() => connection.sql(text).all(...values), upgrade),
    lookUp: (text, values) => sql.read(text, values),
    write: (text, values) => writer.write("sql", { text, values }) as Promise<never>,
  };

  const heartbeat = new Heartbeat(path, holder.beat, () => sql.write(renew.text, renew.values));
  let holding = false;
  const hold = (): void => {
    if (holding) return;
    holding = true;
    if (path === IN_MEMORY) return;
    const settings = { driver: driverPath(), path, timeout: Math.min(holder.beat, 500), pass: SQLITE_PASS };
    const clock = { now: nowUnlessFenced(holder) };
    heartbeat.start(settings, { renewal: renewal(clock, holder), crash: crash(clock, holder) }, connect);
  };
  const holdingIfNeeded = (pending: PendingAppend): PendingAppend => ({
    take() {
      const row = pending.take();
      if (takesLease(row)) hold();
      return row;
    },
    resolve: (result) => pending.resolve(result),
    reject: (error) => pending.reject(error),
  });
  const compact = async (): Promise<void> => (await import("./compact.js")).compact(path, writer);

  return {
    ...sql,
    location: path,
    pollInterval: 50,
    heartbeat,
    append: (pending) => writer.queue("append", holding ? pending : holdingIfNeeded(pending)),
    async claim(request, gone) {
      const attempt = await writer.write("claim", { request, gone });
      if (attempt.type === "claimed") hold();
      return attempt;
    },
    release: (run, status, held) => writer.write("release", { run, status, held }),
    post: (run, message) => writer.write("post", { run, message }),
    decide: (decision) => writer.write("decide", decision),
    migrate: (migration) => writer.write("migrate", migration),
    keepSignal: (signal) => writer.write("keepSignal", signal),
    keepContent: (run, hash, bytes) => writer.write("keepContent", { run, hash, bytes }),
    async changeThrottles(plan) {
      // Reads are done at once, so the write still joins the commit of this turn of the event loop.
      await new Promise(process.nextTick);
      const changes = await plan();
      return changes.length === 0 || writer.write("changeThrottles", changes);
    },
    collect: (statements) => writer.write("script", statements),
    compact,
    scrub: compact,
    async dispatch(dispatch) {
      const { poll } = await import("./dispatch.js");
      await writer.write("register", undefined);
      hold();
      await poll(sql, holder, dispatch);
    },
    async close() {
      heartbeat.stop();
      // A holder that cannot deregister expires instead.
      if (holding) await sql.write("DELETE FROM holders WHERE id = ?", [holder.id]).catch(() => {});
      await writer.close();
      connection.close({ emptyLog: writer.wrote });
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
