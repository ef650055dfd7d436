import { PIECE_LIFETIME, READER_LIFETIME, type ReplyStore } from "../events/relay/pieces.js";
import type { Value } from "../kernel/store.js";
import type { Sql } from "./backend.js";
import { isUpgraded } from "./schema/current.js";

/** In place of a run's key: the reader may come to read any run. */
const ANY_RUN = 0;

interface PieceRow {
  readonly key: number;
  readonly id: string;
  readonly seq: number;
  readonly body: string;
}

/** `me` is the id of the store's holder. To watch a store of an older format does not upgrade it, so that relays nothing. */
export function repliesOn(sql: Sql, me: string): ReplyStore {
  const { cipher, now } = sql;
  const read = async <Row>(text: string, ...values: Value[]): Promise<Row[]> =>
    (await isUpgraded(sql)) ? sql.read(text, values) : [];
  const write = async (text: string, ...values: Value[]): Promise<void> =>
    void ((await isUpgraded(sql)) && (await sql.write(text, values)));
  const [items, members] =
    sql.dialect === "sqlite" ? ["json_each(?)", "json_each(?)"] : ["json_array_elements(?)", "json_each_text(?)"];
  const keys = (later: boolean): string =>
    `SELECT key FROM main.runs WHERE ${sql.listed("id")}${later ? ` UNION ALL SELECT ${ANY_RUN}` : ""}`;
  const others = `main.reply_readers WHERE reader <> ? AND expires_at > ${now}`;

  return {
    holds: async (run) => (await read("SELECT 1 FROM main.runs WHERE id = ? AND holder = ?", run, me)).length > 0,
    subscribe: (runs, later) =>
      write(
        `INSERT INTO main.reply_readers (run, reader, expires_at)
         SELECT key, ?, ${now} + ${READER_LIFETIME} FROM (${keys(later)}) AS chosen WHERE true
         ON CONFLICT (run, reader) DO UPDATE SET expires_at = excluded.expires_at`,
        me,
        JSON.stringify(runs),
      ),
    unsubscribe: (runs, later) =>
      write(`DELETE FROM main.reply_readers WHERE reader = ? AND run IN (${keys(later)})`, me, JSON.stringify(runs)),
    hasReaders: async () => (await read(`SELECT 1 FROM ${others} LIMIT 1`, me)).length > 0,
    async watched(runs) {
      const text = `SELECT id FROM main.runs WHERE ${sql.listed("id")} AND EXISTS (SELECT 1 FROM ${others} AND run = runs.key)`;
      return (await read<{ id: string }>(text, JSON.stringify(runs), me)).map(({ id }) => id);
    },
    write: (pieces) =>
      cipher.whenCurrent(() => {
        const rows = pieces.map(({ run, seq, ...body }) => [
          run,
          seq,
          cipher.seal("reply_pieces.body", [run, seq], JSON.stringify(body)),
        ]);
        return write(
          `INSERT INTO main.reply_pieces (run, seq, writer, at, body)
           SELECT runs.key, CAST(piece.value ->> 1 AS bigint), runs.holder, ${now}, piece.value ->> 2
           FROM ${items} AS piece CROSS JOIN main.runs WHERE runs.id = piece.value ->> 0 AND runs.holder || '' = ?`,
          JSON.stringify(rows),
          me,
        );
      }),
    async read(cursors) {
      const rows = await read<PieceRow>(
        `SELECT piece.key, runs.id, piece.seq, piece.body
         FROM ${members} AS followed CROSS JOIN main.runs CROSS JOIN main.reply_pieces AS piece
         WHERE runs.id = followed.key AND piece.run = runs.key AND piece.key > CAST(followed.value AS bigint)
           AND piece.writer <> ? ORDER BY piece.key`,
        JSON.stringify(Object.fromEntries(cursors)),
        me,
      );
      return rows.map(({ key, id: run, seq, body }) => ({
        key,
        piece: { ...JSON.parse(cipher.open("reply_pieces.body", [run, seq], body)), run, seq },
      }));
    },
    async sweep() {
      // A holder counts on its recent pieces being there for the next reader.
      const spent = `main.reply_pieces WHERE (run, seq) IN (
        SELECT run, seq FROM main.reply_pieces AS piece GROUP BY run, seq HAVING max(at) < ${now} - ${PIECE_LIFETIME}
          OR NOT EXISTS (SELECT 1 FROM main.runs WHERE key = piece.run AND holder IS NOT NULL)
            AND NOT EXISTS (SELECT 1 FROM main.reply_readers WHERE run = piece.run))`;
      for (const rows of [`main.reply_readers WHERE expires_at <= ${now}`, spent])
        if ((await read(`SELECT 1 FROM ${rows} LIMIT 1`)).length > 0) await write(`DELETE FROM ${rows}`);
    },
  };
}
