import { DatabaseSync } from "@photostructure/sqlite";
import { expect, test } from "vitest";
import { sqlContract } from "./sql-contract.js";

const shop = sqlContract({ location: () => "shop.db", mark: () => "?" });

test("SQLite cannot be made to open or write another file", async () => {
  const { error, exists } = await shop();
  for (const query of ["VACUUM INTO 'copy.db'", "ATTACH 'copy.db' AS other"])
    for (const write of [false, true])
      expect(await error("sql", { query, write }), query).toMatchObject({ code: "sql_failed" });
  expect(exists("copy.db")).toBe(false);
});

test("a semicolon in text, a comment or a trigger does not end a statement", async () => {
  const { write, count } = await shop();
  await write(
    "CREATE TRIGGER t AFTER INSERT ON orders BEGIN DELETE FROM orders WHERE id = 1; DELETE FROM orders WHERE total = 3; END;",
  );
  await write("/* a; b? */ INSERT INTO orders (name) -- it's; ?\n VALUES ('a;''?');");
  expect(await count()).toBe(1);
});

test("SQLite takes named parameters and booleans, and a missing file is not made by a read", async () => {
  const { result, error, exists } = await shop();
  expect(
    (await result("sql", { query: "SELECT :a AS a, :b / 2 AS b, ':c' AS c", params: { a: true, b: 5 } })).rows,
  ).toEqual([{ a: 1, b: 2, c: ":c" }]);
  expect(await error("sql", { query: "SELECT 1", database: "typo.db" })).toMatchObject({ code: "no_file" });
  expect(exists("typo.db")).toBe(false);
});

test("a value that is spliced into the statement is refused by the checker", async () => {
  const { engine } = await shop();
  const codes = async (query) =>
    (await engine.check({ inputs: { a: "string" }, steps: { it: { call: "sql", with: { query } } } })).problems.map(
      ({ code }) => code,
    );
  expect(await codes("SELECT * FROM orders WHERE day = '2024' AND name LIKE '%${inputs.a}%'")).toEqual(["bad_tool"]);
  for (const place of [
    "id = ${inputs.a}",
    "id>=${inputs.a}",
    "name like ${inputs.a}",
    'name = "${inputs.a}"',
    "id IN (1, ${inputs.a})",
    "id BETWEEN 1 AND ${inputs.a}",
    "1 LIMIT ${inputs.a}",
  ])
    expect(await codes(`SELECT * FROM orders WHERE ${place}`), place).toEqual(["bad_tool"]);
  expect(await codes("INSERT INTO orders VALUES (1, ${inputs.a})")).toEqual(["bad_tool"]);
  expect(await codes("SELECT 1 WHERE 1 IN (SELECT id FROM ${inputs.a})")).toEqual([]);
  expect(await codes("SELECT 'a' FROM ${inputs.a} WHERE name = 'b'")).toEqual([]);
  expect(await codes("SELECT '$.a' FROM ${inputs.a} WHERE name = 'b'")).toEqual([]);
});

test("one statement leaves nothing to the next, and one that is stopped takes no other with it", async () => {
  const { engine, result, write, error } = await shop();
  await write("CREATE TEMP TABLE orders (id)");
  await result("sql", { query: "PRAGMA hard_heap_limit = 300000" });
  const endless = "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c) SELECT max(n) FROM c";
  const each = {
    call: "sql",
    with: { query: "SELECT count(*) + ? AS n, length(hex(zeroblob(999999))) AS size FROM orders", params: ["${item}"] },
  };
  const numbers = Array.from({ length: 40 }, (_, n) => n);
  const [stopped, run] = await Promise.all([
    error("sql", { query: endless, timeout: "300ms" }),
    engine.run(
      { inputs: { numbers: "array" }, steps: { all: { each: "inputs.numbers", steps: { each } } } },
      { numbers },
    ),
  ]);
  expect([stopped.code, run.output.map(({ rows }) => rows[0].n - 2)]).toEqual(["timeout", numbers]);
});

test("an infinite number comes back as text, not as null", async () => {
  expect((await (await shop()).result("sql", { query: "SELECT 9e999 AS a" })).rows).toEqual([{ a: "Infinity" }]);
});

test.each(["DELETE", "WAL"])("a call that has ended holds nothing of a file in journal mode %s", async (mode) => {
  const { result, write, path, exists } = await shop();
  const exec = (statement) => {
    const other = new DatabaseSync(path("shop.db"));
    other.exec(statement);
    other.close();
  };
  exec(`PRAGMA journal_mode = ${mode}`);
  await result("sql", { query: "SELECT * FROM orders" });
  await result("sql", { query: "SELECT id FROM orders, (SELECT 1 UNION SELECT 2)", limit: 1 });
  exec("BEGIN EXCLUSIVE; COMMIT");
  await write("DELETE FROM orders");
  expect(exists("shop.db-wal")).toBe(false);
});
