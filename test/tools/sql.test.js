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

test("a value that is spliced into quotes is refused by the checker", async () => {
  const { engine } = await shop();
  const codes = async (query) =>
    (await engine.check({ inputs: { a: "string" }, steps: { it: { call: "sql", with: { query } } } })).problems.map(
      ({ code }) => code,
    );
  expect(await codes("SELECT * FROM orders WHERE day = '2024' AND name LIKE '%${inputs.a}%'")).toEqual(["bad_tool"]);
  expect(await codes("SELECT 'a' FROM ${inputs.a} WHERE name = 'b'")).toEqual([]);
  expect(await codes("SELECT '$.a' FROM ${inputs.a} WHERE name = 'b'")).toEqual([]);
});
