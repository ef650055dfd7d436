import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import fc from "fast-check";
import { strFromU8, strToU8, unzipSync, zipSync } from "fflate";
import { expect, test } from "vitest";
import { bench } from "../tools/support.js";

const fixture = (name) => readFileSync(new URL(`fixtures/${name}.xlsx`, import.meta.url));

async function read(bytes, args = {}, path = "a.xlsx") {
  const run = await (await bench({ [path]: bytes })).call("read_table", { path, ...args });
  return run.error ?? run.output;
}

/** A real workbook, with one of its parts changed. */
function changed(part, change) {
  const parts = unzipSync(fixture("libreoffice"));
  return Buffer.from(zipSync({ ...parts, [part]: strToU8(change(strFromU8(parts[part]))) }));
}

const INVOICES = "xl/worksheets/sheet2.xml";
const columns = ["Region", "Postcode", "Net", "Gross", "Paid", "Due", "Sent", "Took", "Rate"];
const ROWS = [
  ["North", "00501", 1250.5, 1500.6, true, "2024-01-31", "2024-01-02T10:30:00", "36:00:00", 0.2],
  ["North", "10115", 1.234, 1.4808, false, "2024-02-01", "2024-01-03T00:00:00", "01:30:00", 0.2],
  ["Süd & co", "80331", -3, -3.6, true, null, null, null, 0.075],
].map((row) => Object.fromEntries(columns.map((name, index) => [name, row[index]])));

test("a workbook with a title, notes, merged cells, formulas and the 1904 date system reads like a clean one", async () => {
  expect(await read(fixture("libreoffice"))).toEqual(ROWS);
  expect(await read(fixture("libreoffice"), { sheet: "invoices", decimal: "," })).toEqual(ROWS);
});

test("numbers that are stored as text are read beside those that are not, and a date needs no format", async () => {
  expect(await read(fixture("xlsxwriter"), { columns: { serial: "date" } })).toEqual([
    { id: "007", name: "Lee, Ann", amount: 0.3, due: "2024-01-31", serial: "2024-01-31" },
    { id: "9", name: "two\nlines", amount: 1250.5, due: "1999-12-31", serial: "2024-02-01" },
  ]);
});

test("of two tables, the one with the declared columns is read, and otherwise neither", async () => {
  const two = changed("xl/workbook.xml", (xml) => xml.replace('state="hidden"', ""));
  expect((await read(two)).message).toMatch(/could be in "Notes" or "Invoices" or "Broken". Give "sheet"/);
  expect(await read(two, { columns: { Net: "number" } })).toEqual(ROWS);
});

test.each([
  ["a failed formula", fixture("libreoffice"), { sheet: "Broken" }, /row 3 has "#DIV\/0!" under share/],
  ["a formula with no result", fixture("openpyxl"), {}, /cell E4 has a formula that was never calculated/],
  ["a formula whose result is a stand-in", fixture("xlsxwriter"), { sheet: "Sums" }, /cell B2 has a formula/],
  [
    "options that only a text file needs",
    fixture("libreoffice"),
    { delimiter: ";", encoding: "latin1", date_system: 1900 },
    /is a workbook.* Remove "delimiter" and "encoding" and "date_system"/,
  ],
  ["a misspelt sheet", fixture("libreoffice"), { sheet: "Invoice" }, /Did you mean "Invoices"/],
  ["half a file", fixture("libreoffice").subarray(0, 3000), {}, /is damaged/],
  ["half a sheet", changed(INVOICES, (xml) => xml.slice(0, xml.indexOf('<row r="6"'))), {}, /is damaged/],
  ["a password", Buffer.from("d0cf11e0a1b11ae1", "hex"), {}, /has a password/],
])("%s is refused", async (_name, bytes, args, message) => {
  expect((await read(bytes, args)).message).toMatch(message);
});

test("a small file that claims hundreds of megabytes is refused before it is unpacked", async () => {
  const bytes = Buffer.from(zipSync({ "a.xml": randomBytes(600_000) }));
  bytes.writeUInt32LE(6e8, bytes.indexOf("PK\x01\x02") + 24);
  expect(await read(bytes)).toMatchObject({ code: "limit_value" });
});

test("a heading over a group of columns is not taken for the header", async () => {
  const grouped = "Who,Sales,,Note\nName,January,February,Text\nAnn,1,2,x\n";
  expect((await read(grouped, {}, "a.csv")).message).toMatch(/header could be row 1 or row 2/);
});

test("a sheet that is damaged anywhere gives rows or an error of ours", async () => {
  const { call, write } = await bench();
  const damage = fc.tuple(fc.nat(3000), fc.nat(40), fc.constantFrom("", '"', "<", "-1", "1e999", "ZZZZ9999999999"));
  const outcomes = new Set();
  for (const [at, length, text] of fc.sample(damage, { seed: 23, numRuns: 40 })) {
    const rowsOn = (xml, from = xml.indexOf("<sheetData") + at) => xml.slice(0, from) + text + xml.slice(from + length);
    write({ "a.xlsx": changed(INVOICES, rowsOn) });
    const { error } = await call("read_table", { path: "a.xlsx" });
    outcomes.add(error?.code ?? "rows");
  }
  expect(["rows", "bad_table", "ambiguous_table", "bad_document"]).toEqual(expect.arrayContaining([...outcomes]));
  expect(outcomes).toContain("rows");
});
