import type { Client, ClientConfig } from "pg";
import type { Cipher } from "../../encryption/cipher.js";
import type { Appended, Claimed } from "../../kernel/commits.js";
import { peerFolders } from "../../plumbing/peer.js";
import type { Backend, Sql, WithMailRows } from "../backend.js";
import { type Connect, Heartbeat, type Statement } from "../heartbeat.js";
import type { Holder } from "../holder.js";
import { crash, renewal } from "../leases.js";
import type { MailRow } from "../messages.js";
import { takesLease } from "../rows.js";
import { Commits, type Write } from "./commits.js";
import { compact } from "./compact.js";
import { Connection, importPostgres } from "./connection.js";
import { withoutNewReferences } from "./functions.js";
import { sharingLookUps } from "./look-ups.js";
import { Schema } from "./schema.js";
import { scrubResults } from "./scrub.js";

/** How many lease periods a statement waits for a server that is out of reach. */
const OUTAGE_LEASES = 4;

type MailPair = readonly [number: number, message: string];
type AppendedRow = "stale" | "exists" | Extract<Appended, { type: "busy" }> | [released: boolean, mail: MailPair[]];
type ClaimedRow =
  | Exclude<Claimed, { type: "claimed" }>
  | (Omit<Extract<Claimed, { type: "claimed" }>, "mail"> & { readonly mail: readonly MailPair[] });

/** Opens a store in a schema of a PostgreSQL database, which any number of hosts may share. */
export async function openPostgres(url: string, holder: Holder, cipher: Cipher): Promise<Backend> {
  const driver = (await importPostgres("pg", () => import("pg"))).default;
  const connection = new Connection(driver, url, OUTAGE_LEASES * holder.lease, holder.keys);
  const schema = await Schema.open(connection);
  const sql: Sql = {
    dialect: "postgres",
    cipher,
    now: "main.now()",
    listed: (column) => `${column} = ANY (ARRAY(SELECT json_array_elements_text(?)))`,
    read: (text, values) => schema.query(text, values),
    lookUp: sharingLookUps((text, values) => sql.read(text, values)),
    write: (text, values) => schema.current().then(() => schema.query(text, values)),
  };

  // A store that only reads, answers or queues never becomes a holder.
  let holding = false;
  let registered = false;
  const renew = renewal(sql, holder);
  // A full server lets no pool connect anew, and either may still have a connection.
  const heartbeat = new Heartbeat(connection.location, holder.beat, () =>
    commits.query(renew.text, renew.values).catch(() => sql.write(renew.text, renew.values)),
  );
  const startHeartbeat = (): void => {
    registered = true;
    const config = { ...connection.config, connectionTimeoutMillis: holder.lease, query_timeout: holder.grace };
    const translated = ({ text, values }: Statement): Statement => ({ text: connection.translate(text), values });
    const statements = { renewal: translated(renew), crash: translated(crash(sql, holder)) };
    heartbeat.start({ config, paths: peerFolders() }, statements, connect);
  };
  const commits: Commits = new Commits(connection, schema, holder.id, () =>
    holding && !registered ? { holder: JSON.stringify(holder), done: startHeartbeat } : undefined,
  );
  const write = <Result>(op: Write["op"], fields: object, more?: Partial<Write>): Promise<Result> =>
    commits.write(() => ({ op, fields, ...more }));

  return {
    ...sql,
    location: connection.location,
    pollInterval: 200,
    heartbeat,

    append(pending) {
      let bytes = 0;
      const written = commits.write<AppendedRow>(() => {
        const row = pending.take();
        const { create } = row;
        bytes = row.bytes;
        holding ||= takesLease(row);
        const kind = create ? (create.locks ? undefined : "create") : "append";
        return { op: "append", fields: row, kind, run: row.run, defines: create };
      });
      written.then(
        (result) => pending.resolve(appendedOf(result, bytes)),
        (error: unknown) => pending.reject(error),
      );
    },
    async claim({ run, horizon, revive, decision }, gone): Promise<WithMailRows<Claimed>> {
      holding = true;
      const kind = revive ? undefined : "claim";
      const attempt = await write<ClaimedRow>("claim", { run, horizon, revive, gone, decide: decision }, { kind, run });
      return attempt.type === "claimed" ? { ...attempt, mail: attempt.mail.map(mailOf) } : attempt;
    },
    release: async (run, status, held) => void (await write("release", { run, status, held })),
    post: (run, message) => write("post", { run, message }),
    decide: (decision) => write("decide", decision),
    migrate: (row) => write("migrate", row, { defines: row }),
    keepSignal: ({ id, ...signal }) => write("signal", { ...signal, signal: id }),
    keepContent: async (run, hash, bytes) =>
      void (await sql.write("SELECT main.keep_content(?, ?, ?)", [run, hash, bytes])),
    async changeThrottles(plan) {
      const changed = await commits.writeAfter<boolean>(async () => {
        const lines = await plan();
        return lines.length > 0 ? { op: "throttles", fields: { lines } } : undefined;
      });
      return changed ?? true;
    },

    async collect(statements) {
      await sql.write(withoutNewReferences(statements), []);
      await sql.write("DELETE FROM main.writers WHERE at < main.now() - 86400000", []);
      // Jobs that a worker had locked when it died. Others took their place long ago.
      await sql.write("SELECT queue.complete_jobs(ARRAY(SELECT id FROM queue.jobs WHERE attempts > 0))", []);
    },

    compact: () => compact(connection),

    scrub: () => scrubResults(sql),
    dropJobs: async (runs) =>
      void (await sql.write("SELECT main.drop_jobs(ARRAY(SELECT json_array_elements_text(?)))", [
        JSON.stringify(runs),
      ])),

    async dispatch(dispatch) {
      const { serve } = await import("./queue/dispatch.js");
      await schema.upgrade({ queue: true });
      await sql.write("SELECT main.register(?)", [JSON.stringify(holder)]);
      startHeartbeat();
      await serve(connection, sql, holder, dispatch);
    },

    onSetAside: async (runs, group) =>
      void (await sql.write("SELECT main.join_group(?, ?)", [JSON.stringify(runs), group])),

    async close() {
      connection.stopRetrying();
      heartbeat.stop();
      await commits.close();
      // A holder that cannot deregister expires instead.
      if (commits.used || registered) await sql.write(DEREGISTER, [holder.id]).catch(() => {});
      await connection.close();
    },
  };
}

const DEREGISTER = `WITH me AS (SELECT ?::text AS id),
    writer AS (DELETE FROM main.writers USING me WHERE writers.id = me.id)
  DELETE FROM main.holders USING me WHERE holders.id = me.id`;

function appendedOf(result: AppendedRow, bytes: number): WithMailRows<Appended> {
  if (typeof result === "string") return { type: result };
  if (!Array.isArray(result)) return result;
  return { type: "appended", released: result[0], bytes, mail: result[1].map(mailOf) };
}

function mailOf([number, message]: MailPair): MailRow {
  return { number, message };
}

const connect: Connect<{ config: ClientConfig; paths: string[] }> = async ({ config, paths }, load) => {
  const client: Client = new (load(load.resolve("pg", { paths })).Client)(config);
  await client.on("error", () => {}).connect();
  return { run: ({ text, values }) => client.query(text, values), close: () => client.end() };
};
