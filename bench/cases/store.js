// Stores that hold many runs. One run is real, and SQL copies its rows.
import { DatabaseSync } from "@photostructure/sqlite";
import { echo, tools } from "./library.js";

export const DONE = { steps: { one: echo(1) } };
export const PARKED = { steps: { one: echo(1), gate: { ask: "Go on from ${steps.one}?" } } };

/** Makes a store of `count` runs of the workflow. */
export async function plant(open, workflow, count) {
  const engine = await open({ tools });
  const { id, questions } = await engine.run(workflow);
  const database = new DatabaseSync(await engine.internal.location());
  await engine.close();
  const copies = `WITH RECURSIVE copies (n) AS (SELECT 2 UNION ALL SELECT n + 1 FROM copies WHERE n < ${count})`;
  const suffix = "format('-%07d', n)";
  const renamed = (column) =>
    [id, ...questions.map(({ id }) => id)].reduce(
      (text, name) => `replace(${text}, '${name}', '${name}' || ${suffix})`,
      column,
    );
  database.exec(`
    PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;
    ${copies} INSERT INTO runs (key, id, epoch, status, workflow, hash, started_at, updated_at, error, output)
      SELECT n, id || ${suffix}, epoch, status, workflow, hash, started_at, updated_at, error, output
      FROM copies CROSS JOIN runs WHERE key = 1;
    ${copies} INSERT INTO journal SELECT n, seq, at, ${renamed("entries")} FROM copies CROSS JOIN journal WHERE run = 1;
    ${copies} INSERT INTO questions (id, run, question, terms)
      SELECT id || ${suffix}, n, ${renamed("question")}, terms FROM copies CROSS JOIN questions WHERE key = 1;
    PRAGMA journal_mode = WAL`);
  database.close();
}

/** Times `use` on a store of runs of the workflow, in an engine that has just answered or run one. */
const among = (size, workflow, use) => ({
  size,
  async prepare(size, open) {
    await plant(open, workflow, size);
    const engine = await open({ tools });
    const [first] = await engine.questions({ limit: 1 });
    await (first ? engine.answer(first.id, { action: "approve" }) : engine.run(workflow));
    return () => use(engine, size);
  },
});

export const CASES = {
  "among parked runs, one answer": among(10_000, PARKED, async (engine) => {
    const [{ id }] = await engine.questions({ limit: 1 });
    return (await engine.answer(id, { action: "approve" })).status === "completed";
  }),
  "among parked runs, a page of questions": among(
    10_000,
    PARKED,
    async (engine) => (await engine.questions({ limit: 100 })).length === 100,
  ),
  "among ended runs, five filtered pages": among(100_000, DONE, async (engine) => {
    const [{ workflow }] = await engine.list({ limit: 1 });
    const filters = [
      {},
      { status: "failed" },
      { workflow },
      { workflow, status: "waiting" },
      { workflow: "other", status: "completed" },
    ];
    const pages = await Promise.all(filters.map((filter) => engine.list(filter)));
    return pages.map(({ length }) => length).join() === "100,0,100,0,0";
  }),
  "among parked runs, the pages of the backlog": among(10_000, PARKED, async (engine) => {
    const pages = await Promise.all(["worker", "queue", "throttle"].map((waitsFor) => engine.list({ waitsFor })));
    return pages.flat().length === 0;
  }),
  prune: among(10_000, DONE, async (engine, size) => (await engine.prune({ olderThan: "1ms" })).completed >= size),
};
