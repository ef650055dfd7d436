import { join } from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";
import { pool } from "../lists.js";

/** No engine at all: one row before each effect, in a group commit with synchronous=FULL. Nothing durable is faster. */
export async function open(folder) {
  const database = new DatabaseSync(join(folder, "runs.db"));
  database.exec(
    "PRAGMA page_size = 2048; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE journal (entry)",
  );
  const [begin, insert, commit] = ["BEGIN", "INSERT INTO journal VALUES (?)", "COMMIT"].map((sql) =>
    database.prepare(sql),
  );
  let pending = [];
  let commits = 0;
  const flush = () => {
    const batch = pending;
    pending = [];
    begin.run();
    for (const { value } of batch) insert.run(JSON.stringify(value));
    commit.run();
    // As Holdfast does: a log that is written over syncs faster than one that grows.
    if (++commits % 64 === 0) database.exec("PRAGMA wal_checkpoint(PASSIVE)");
    for (const { value, resolve } of batch) resolve(value);
  };
  const record = (value) => new Promise((resolve) => pending.push({ value, resolve }) === 1 && setImmediate(flush));
  const steps = async (count, first) => {
    let n = await record(first);
    for (let step = 0; step < count; step++) n = await record(n + 1);
    return n;
  };

  return {
    close: () => database.exec("PRAGMA wal_checkpoint(TRUNCATE)"),
    chain: (length) => (n) => steps(length, n),
    fanout: (width) => async (items) =>
      (await pool(await record(items), width, (n) => record(n * 2))).reduce((sum, n) => sum + n, 0),
    agent: (page) => async (rounds) => {
      for (let round = 0; round < rounds; round++) await record(page(await record(round)));
      return record("done");
    },
    skew: (branches, nap) => async () => {
      const ends = branches.map((naps) =>
        naps.reduce((before, time) => before.then(() => nap(time)).then(record), record(0)),
      );
      return (await Promise.all(ends)).reduce((sum, n) => sum + n, 0);
    },
    park: () => ({ start: (n) => steps(1, n), answer: (n) => steps(1, n) }),
  };
}
