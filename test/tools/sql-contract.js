import { expect, test } from "vitest";
import { bench } from "./support.js";

/** What `sql` does on every database. `location` gives a new, empty one, and `mark` the nth parameter. */
export function sqlContract({ location, mark }) {
  async function shop() {
    const database = await location();
    const tools = await bench({ "holdfast.yaml": { tools: { sql: { database } } } });
    const write = (query, params = []) => tools.result("sql", { query, params, write: true });
    await write("CREATE TABLE orders (id BIGINT, name TEXT, total NUMERIC, day DATE)");
    await write("INSERT INTO orders VALUES (1, 'Ann', 12.5, '2024-01-31'), (9007199254740993, NULL, 3, NULL)");
    const count = async () => (await tools.result("sql", { query: "SELECT count(*) AS n FROM orders" })).rows[0].n;
    return { ...tools, write, count };
  }

  test("values are bound, never read as SQL, and come back exact", async () => {
    const { write, result } = await shop();
    const name = "'); DROP TABLE orders; --";
    expect(await write(`UPDATE orders SET name = ${mark(1)} WHERE id > ${mark(2)}`, [name, 1])).toEqual({
      rows: [],
      changed: 1,
    });
    expect((await result("sql", { query: "SELECT * FROM orders ORDER BY id; -- all" })).rows).toEqual([
      { id: 1, name: "Ann", total: 12.5, day: "2024-01-31" },
      { id: "9007199254740993", name, total: 3, day: null },
    ]);
  });

  test("the database refuses every write unless it is allowed, a writing CTE too", async () => {
    const { error, count } = await shop();
    const writes = [
      "WITH gone AS (SELECT 1 AS id) DELETE FROM orders WHERE id IN (SELECT id FROM gone) RETURNING id",
      "DROP TABLE orders",
    ];
    for (const query of writes) expect(await error("sql", { query }), query).toMatchObject({ code: "read_only" });
    for (const query of ["SELECT 1; DELETE FROM orders", "COMMIT; DELETE FROM orders"])
      expect(await error("sql", { query }), query).toMatchObject({ code: "sql_failed" });
    expect(await count()).toBe(2);
  });

  test("a model cannot allow itself to write, or choose the database", async () => {
    const { agent, count } = await shop();
    const query = "DELETE FROM orders";
    const { output } = await agent(
      ["sql"],
      ["sql", { query, write: true }],
      ["sql", { query, database: "b.db" }],
      ["sql", { query }],
    );
    expect(output).toMatch(/do not fit.*\n.*do not fit.*\n.*reading only/);
    expect(await count()).toBe(2);
  });

  test("a missing parameter or a repeated column name is an error, not a wrong answer", async () => {
    const { error } = await shop();
    expect(await error("sql", { query: `SELECT * FROM orders WHERE id = ${mark(1)}` })).toMatchObject({
      code: "sql_failed",
    });
    expect((await error("sql", { query: "SELECT 1 AS a, 2 AS a" })).message).toContain("Rename one");
  });

  test("an endless query is stopped by its timeout or its limit", async () => {
    const { error, result } = await shop();
    const endless = "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c)";
    expect(await error("sql", { query: `${endless} SELECT max(n) FROM c`, timeout: "300ms" })).toMatchObject({
      code: "timeout",
    });
    expect((await result("sql", { query: `${endless} SELECT n FROM c`, limit: 2 })).rows).toEqual([{ n: 1 }, { n: 2 }]);
  });

  return shop;
}
