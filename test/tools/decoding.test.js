import { expect, test } from "vitest";
import { project } from "../support/project.js";
import { bench, serve } from "./support.js";

const ONE_STEP = { steps: { a: { value: 1 } } };

test.each([
  ["a line of spaces", "SHOP=Tea\n   \n"],
  ["an indented comment", "SHOP=Tea\n  # the store\n"],
  ["a byte-order mark and CRLF", "\uFEFFSHOP=Tea\r\n\t\r\n"],
  ["a line that sets nothing", "SHOP=Tea\nsee the wiki\n"],
])("%s in .env loses no variable", async (_, start) => {
  const here = project({
    ".env": `${start}HOLDFAST_DATABASE_URL=named.db\n`,
    "tools.mjs": "export const shop = () => process.env.SHOP;",
    "w.yaml": { steps: { a: { call: "shop" } } },
  });
  expect((await here.json("run", "w.yaml")).json.output).toBe("Tea");
  expect(here.exists("named.db")).toBe(true);
});

test("a store that .env names is the same from every folder of the project", async () => {
  const here = project({ "holdfast.yaml": {}, ".env": "HOLDFAST_DATABASE_URL=runs.db", "workflows/w.yaml": ONE_STEP });
  await here.holdfast("run", "w", "--id", "first");
  const { json } = await here.start(["runs", "--json"], { cwd: here.path("workflows") }).done;
  expect(json).toMatchObject([{ id: "first" }]);
});

// The bytes are what iconv gives for each text.
test.each([
  ["windows-1252", "93546561942096208035", "“Tea” – €5"],
  ["iso-8859-1", "8035e9", "€5é"],
  ["euc-kr", "8c63b9e6", "똠방"],
  ["shift_jis", "87409283", "①茶"],
  ["utf-16le", "fffeac20e900", "€é"],
])("%s is read rightly from a file, a table and a response", async (encoding, hex, text) => {
  const bytes = Buffer.from(hex, "hex");
  const { url } = await serve((_, response) =>
    response.setHeader("content-type", `text/plain; charset=${encoding}`).end(bytes),
  );
  const { result } = await bench({ "a.csv": bytes });
  expect(await result("read_file", { path: "a.csv", encoding })).toBe(text);
  expect(await result("read_table", { path: "a.csv", encoding, header: false })).toEqual([{ column_1: text }]);
  expect((await result("http", { url })).body).toBe(text);
  expect((await result("fetch_page", { url })).text).toBe(text);
});

test("a response's byte-order mark says what it is, and a set that does not exist is UTF-8", async () => {
  const { url } = await serve(({ url }, response) =>
    url === "/marked"
      ? response.setHeader("content-type", "text/csv").end(Buffer.from("\uFEFF€5", "utf16le"))
      : response.setHeader("content-type", "text/csv; charset=binary").end("€5"),
  );
  const { result } = await bench();
  for (const path of ["/marked", "/"]) expect((await result("http", { url: url + path })).body).toBe("€5");
});

test.each([
  ['{"steps": {"a": {"value": 1}', undefined],
  ['{"steps": {\n"a": {"value": 1}\n"b": {"value": 2}}}', undefined],
  ['{"steps": {"a": {"value":\n[1 2]}}}', 2],
  ['{"steps": {"a": {"value":\n\nNone}}}', 3],
  ['{\n// steps\n"steps": {"a": {"value": 1}}}', 2],
])("a broken .json file is refused as JSON: %j", async (text, line) => {
  const here = project({ "w.json": text, "w.yaml": ONE_STEP });
  const [problem] = (await here.json("check", "w.json")).json.problems;
  expect(problem).toMatchObject({ code: "bad_json", ...(line && { line }) });
  const { code, stderr } = await here.holdfast("run", "w.yaml", "--inputs", "@w.json");
  expect([code, stderr]).toEqual([2, expect.stringContaining("not valid JSON")]);
});

test("whatever JSON.parse reads from a .json file keeps its value", async () => {
  const value = '[1E3, -0.5e-2, 0, "\\u00e9\\/\\ud83d\\ude00", true, null, {"": [], "a: b": {}}]';
  const here = project({ "w.json": `\t{\n\t"steps": {\n\t\t"a":{"value"\n:${value}}}\n}` });
  expect((await here.json("run", "w.json")).json.output).toEqual(JSON.parse(value));
});

test("serial dates can be counted from 1904, and the doubt names both dates", async () => {
  const { result, error } = await bench({ "a.csv": "id,due\na,43860\n" });
  expect((await error("read_table", { path: "a.csv" })).message).toMatch(/2020-01-30.*2024-01-31.*date_system/);
  expect(await result("read_table", { path: "a.csv", columns: { due: "date" }, date_system: 1904 })).toEqual([
    { id: "a", due: "2024-01-31" },
  ]);
});
