import type { Store } from "../../engine/store.js";
import { Connection } from "./connection.js";
import { Leases } from "./leases.js";
import { settleNotice, takeNotices } from "./outbox.js";
import { changeQuestion, openQuestions, readQuestion } from "./questions.js";
import { append, claim, dueRuns, listRuns, post, readJournal, release } from "./runs.js";

/** Opens a store in a SQLite file, which any number of processes on one host may share, or in `:memory:`. */
export async function openSqlite(path: string): Promise<Store> {
  const connection = await Connection.open(path);
  const leases = new Leases(connection);
  return {
    location: path,

    append: (take) => connection.write(() => append(connection, leases, take())),
    claim: (request) => connection.write(() => claim(connection, leases, request)),
    release: (run, epoch, status) => connection.write(() => release(connection, run, epoch, status)),
    post: (run, message) => connection.write(() => post(connection, run, message)),
    decide: (decision) =>
      connection.write(() => {
        const run = changeQuestion(connection, decision);
        return run !== undefined && post(connection, run, decision.message);
      }),

    run: (id) => connection.read(() => listRuns(connection, { id })[0]),
    runs: (filter) => connection.read(() => listRuns(connection, filter)),
    journal: (run, after, limit) => connection.read(() => readJournal(connection, run, after, limit)),
    definition: (hash) =>
      connection.read(() => {
        const row = connection.sql("SELECT body FROM definitions WHERE hash = ?").get(hash);
        return row && JSON.parse(row.body);
      }),
    question: (id) => connection.read(() => readQuestion(connection, id)),
    questions: (filter) => connection.read(() => openQuestions(connection, filter)),
    unread: () =>
      connection.read(() => {
        const query = "SELECT id FROM runs WHERE holder = ? AND EXISTS (SELECT 1 FROM inbox WHERE run = key)";
        return connection
          .sql(query)
          .all(leases.holder.id)
          .map(({ id }) => id);
      }),
    due: (now, limit) => connection.read(() => dueRuns(connection, leases, now, limit)),

    keepSignal: ({ id, correlation, body }) =>
      connection.write(() => {
        connection
          .sql("INSERT OR IGNORE INTO signals (id, correlation, body) VALUES (?, ?, ?)")
          .run(id, correlation, JSON.stringify(body));
      }),
    signals: (correlation) =>
      connection.read(() => {
        const rows = connection.sql("SELECT id, body FROM signals WHERE correlation = ? ORDER BY key").all(correlation);
        return rows.map(({ id, body }) => ({ id, correlation, body: JSON.parse(body) }));
      }),
    takeNotices: (take) => connection.write(() => takeNotices(connection, take)),
    settleNotice: (id, retryAt) => connection.write(() => settleNotice(connection, id, retryAt)),

    async close() {
      // A holder that cannot resign expires instead.
      await leases.resign().catch(() => {});
      connection.close();
    },
  };
}
