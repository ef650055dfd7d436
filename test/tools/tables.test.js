import fc from "fast-check";
import { expect, test } from "vitest";
import { bench } from "./support.js";

const CLEAN = `id,name,amount,paid,due
007,"Lee, Ann",1250.5,true,2024-01-31
12345678901234567890,"Say ""hi""
twice",-3,false,2024-02-01
9,Zoë,,true,
`;
const ROWS = [
  { id: "007", name: "Lee, Ann", amount: 1250.5, paid: true, due: "2024-01-31" },
  { id: "12345678901234567890", name: 'Say "hi"\ntwice', amount: -3, paid: false, due: "2024-02-01" },
  { id: "9", name: "Zoë", amount: null, paid: true, due: null },
];
const separated = (mark) => CLEAN.replace(/,(?! )/g, mark);

async function read(content, args = {}, path = "a.csv") {
  const run = await (await bench({ [path]: content })).call("read_table", { path, ...args });
  return run.error ?? run.output;
}

test.each([
  ["as it is", CLEAN],
  ["semicolons", separated(";")],
  ["tabs", separated("\t")],
  ["bars", separated("|")],
  ["CRLF", CLEAN.replaceAll("\n", "\r\n")],
  ["a byte-order mark", `\uFEFF${CLEAN}`],
  ["empty rows", `\n${CLEAN.replace("\n9", "\n\n,,,,\n  \n9")},,,,\n\n`],
  ["a long gap at the top", "\n".repeat(500) + CLEAN],
  ["wide digits", CLEAN.replace("1250.5", "１２５０．５")],
  ["a title", `Invoices, January\n\n${CLEAN}`],
  ["a title that a spreadsheet padded", `Invoices,,,,\nMade,2024-02-02,,,\n,,,,\n${CLEAN}`],
  ["Excel's separator line", `sep=;\n${separated(";")}`],
  ["empty columns", CLEAN.replace(/(due|-31|-01|true,)\n/g, "$1,,\n")],
  ["a repeated header", CLEAN.replace("\n9", "\nid,name,amount,paid,due\n9")],
  [
    "American spelling",
    CLEAN.replace("1250.5", '"1,250.50"').replace("2024-01-31", "1/31/2024").replace("2024-02-01", "2/1/2024"),
  ],
  [
    "an accountant's numbers",
    CLEAN.replace("1250.5", '"$1,250.50"').replace(",-3", ",($3.00)").replace("Zoë,", "Zoë,n/a"),
  ],
  [
    "named months",
    CLEAN.replace("2024-01-31", "31-Jan-2024").replace("2024-02-01", '"February 1, 2024"').replace("false", "FALSE"),
  ],
  [
    "all that German Excel does",
    `\uFEFFRechnungen;;;;\n;;;;\n${separated(";").replace("1250.5", "1.250,50").replace("2024-02-01", "01.02.2024")}`.replaceAll(
      "\n",
      "\r\n",
    ),
  ],
])("a table gives the same rows with %s", async (_name, content) => {
  expect(await read(content)).toEqual(ROWS);
});

test("JSON and JSON Lines give the same rows, and long ids keep their digits", async () => {
  const lines = ROWS.map((row) => JSON.stringify(row).replace(/"(\d{20})"/, "$1"));
  expect(await read(`\uFEFF[${lines}]`, {}, "a.json")).toEqual(ROWS);
  expect(await read(`{"count": 3, "items": [${lines}]}`, {}, "a.JSON")).toEqual(ROWS);
  for (const path of ["a.jsonl", "a.ndjson", "a.json"])
    expect(await read(`${lines.join("\r\n\r\n")}\r\n`, {}, path)).toEqual(ROWS);
  expect((await read('{"a": 1}\n{"a": }', {}, "a.jsonl")).message).toContain("In a.jsonl, line 2");
});

test.each([
  ["a;n\nx;1,234", /row 2 has 1,234 under n, which could be 1234 or 1.234/, { decimal: "," }, [{ a: "x", n: 1.234 }]],
  ["a,d\nx,01/02/2024", /could be 2024-02-01 or 2024-01-02/, { dates: "mdy" }, [{ a: "x", d: "2024-01-02" }]],
  ["a,b;c\nx,y;z", /"," or ";"/, { delimiter: ";" }, [{ "a,b": "x,y", c: "z" }]],
  [
    "x,1\ny,2",
    /may not be a header/,
    { header: false },
    [
      { column_1: "x", column_2: 1 },
      { column_1: "y", column_2: 2 },
    ],
  ],
  ["a,n\nx,1\nTotal,1", /row 3 looks like a total/, { total_row: "skip" }, [{ a: "x", n: 1 }]],
  ["Guests\n\nname\nAnn", /row 1 or row 3/, { columns: { name: "text" } }, [{ name: "Ann" }]],
  ["Report,May,\nid,name,city\n1,Ann,Rome", /row 1 or row 2/, { header: 2 }, [{ id: 1, name: "Ann", city: "Rome" }]],
])("what is ambiguous in %j is named, and an option settles it", async (content, message, option, rows) => {
  expect(await read(content)).toMatchObject({ code: "ambiguous_table", message: expect.stringMatching(message) });
  expect(await read(content, option)).toEqual(rows);
});

test.each([
  ["a,b\nx,y\nx,y,z\nx,y", "row 3 (x,y,z) has 3 cells"],
  ["a,b,c\nx,y,z\nx,y,z\nx,y", "row 4 (x,y) has 2 cells"],
  ['a,b\nx,"y\nx,y', "row 2 has a quote"],
  ["a,a\nx,y", 'two columns are named "a"'],
])("the broken table %j is refused, and no row is dropped in silence", async (content, message) => {
  expect((await read(content)).message).toContain(message);
});

test("codes stay text, and small or sparse tables read as they look", async () => {
  expect(await read('phone,code,mangled,zip\n+4420,12E3,1.23457E+15,"=""00501"""')).toEqual([
    { phone: "+4420", code: "12E3", mangled: "1.23457E+15", zip: "00501" },
  ]);
  expect(await read("name\nAnn\nLee, Bo\n")).toEqual([{ name: "Ann" }, { name: "Lee, Bo" }]);
  expect(await read("price\n1,5\n2,25\n")).toEqual([{ price: 1.5 }, { price: 2.25 }]);
  expect(await read("price,land\n$1,NA\n€1,NA")).toEqual([
    { price: "$1", land: "NA" },
    { price: "€1", land: "NA" },
  ]);
  expect(await read(",n\nx,1\n")).toEqual([{ column_1: "x", n: 1 }]);
  expect(await read("land,2023,2024\nx,1,2\n")).toEqual([{ land: "x", 2023: 1, 2024: 2 }]);
  expect([await read(""), await read("a,b\n"), await read("Title\n\na,b\n")]).toEqual([[], [], []]);
});

test("declared columns are found in any spelling, and must be of their type", async () => {
  const columns = { order_id: "text", total: "number" };
  const rows = [
    { order_id: "1", total: 1200.5 },
    { order_id: "2", total: -5 },
  ];
  expect(await read('Order ID,TOTAL\n1,"$1,200.50"\n2,(5.00)', { columns })).toEqual(rows);
  expect(
    await read(
      [
        { orderId: 1, Total: 1200.5 },
        { orderId: 2, Total: "-5" },
      ],
      { columns },
      "a.json",
    ),
  ).toEqual(rows);
  expect((await read("order_id,total\n1,5\n2,#DIV/0!", { columns })).message).toContain(
    'row 3 has "#DIV/0!" under total',
  );
  expect((await read("order_id,totl\n1,5", { columns })).message).toContain('Did you mean "totl"?');
});

test("no cell or column name that is written can become a formula", async () => {
  const { result, read } = await bench();
  const texts = ["=1+1", "+A1", "-A1", "@SUM(1)", " =1", "\t=1", "a;=1"];
  await result("write_table", { path: "a.csv", rows: [...texts, -5].map((cell) => ({ "=name": cell })) });
  expect(read("a.csv")).toBe(`'=name\n'=1+1\n'+A1\n'-A1\n'@SUM(1)\n' =1\n"'\t=1"\n"a;=1"\n-5\n`);
});

test("what write_table writes, read_table gives back", async () => {
  const { engine } = await bench();
  const workflow = {
    inputs: { rows: "array", path: "string" },
    steps: {
      wrote: { call: "write_table", with: { path: "${inputs.path}", rows: "${inputs.rows}" } },
      read: { call: "read_table", with: { path: "${steps.wrote.path}" } },
    },
  };
  const text = fc.string({ unit: fc.constantFrom(...`ab1 ,;|"'=+-@é\n\t`), maxLength: 8 }).map((it) => `${it}z`.trim());
  const rows = fc.array(
    fc.record({ "-name": text, note: fc.option(text), count: fc.integer() }, { noNullPrototype: true }),
    { maxLength: 6 },
  );
  const property = fc.asyncProperty(rows, fc.constantFrom("csv", "tsv", "json", "jsonl"), async (rows, format) => {
    const run = await engine.run(workflow, { rows, path: `a.${format}` });
    expect(run.error ?? run.output).toEqual(rows);
  });
  await fc.assert(property, { seed: 6, numRuns: 200 });
});

test("a row of units is asked about, not read as data", async () => {
  const file = "item,weight,price\n,kg,EUR\nbolt,1.5,3\nnut,2,4\n";
  expect(await read(file)).toMatchObject({
    code: "ambiguous_table",
    message: expect.stringMatching(/row 2.*units_row/),
  });
  expect(await read(file.replace("\n,", "\n(name),"), { units_row: "skip" })).toEqual([
    { item: "bolt", weight: 1.5, price: 3 },
    { item: "nut", weight: 2, price: 4 },
  ]);
  expect(await read(file, { units_row: "keep" })).toHaveLength(3);
  expect(await read("item,price\nbolt,unknown\nnut,4\n")).toHaveLength(2);
  expect(await read("version\nbeta\n1\n2\n", { columns: { version: "text" } })).toHaveLength(3);
});

test.each(["#DIV/0!", "#REF!", "#NAME?", "#####"])("%s does not turn a column of numbers into text", async (cell) => {
  const file = `id,total\na,${cell}\nb,5\n`;
  expect((await read(file)).message).toContain(`row 2 has "${cell}" under total`);
  expect(await read(file, { columns: { total: "text" } })).toHaveLength(2);
  expect(await read(file.replace("5\n", "five\n"))).toHaveLength(2);
});

test("a date that a spreadsheet saved as its serial number is read if declared, and else asked about", async () => {
  const file = "id,Due Date,count\na,45322,45322\nb,45351.00,1\nc,,2\n";
  expect(await read(file)).toMatchObject({
    code: "ambiguous_table",
    message: expect.stringMatching(/row 2 has "45322" under Due Date.*2024-01-31.*"columns"/),
  });
  const due = async (content, type, path) => {
    const rows = await read(content, { columns: { due_date: type } }, path);
    return rows.message ?? rows.map(({ due_date }) => due_date);
  };
  expect(await due(file, "date")).toEqual(["2024-01-31", "2024-02-29", null]);
  expect(await due(file, "number")).toEqual([45322, 45351, null]);
  expect(await due([{ dueDate: 45322 }, { dueDate: "1 Feb 2024" }], "date", "a.json")).toEqual([
    "2024-01-31",
    "2024-02-01",
  ]);
  for (const cell of ["2024", "45322.5", "240131", "2023-02-29", "2024-04-31"])
    expect(await due(`due_date,id\n2024-02-29,a\n${cell},b\n`, "date")).toContain(`row 3 has "${cell}"`);
  expect(await read("updates\n45322\n")).toEqual([{ updates: 45322 }]);
});

test("a header, or a fault, far down a file is found at its own row", async () => {
  expect(await read(`${"note\n".repeat(300)}a,b\nx,1\n`, { header: 301 })).toEqual([{ a: "x", b: 1 }]);
  expect((await read(`a,b\n${"x,1\n".repeat(300)}x,"1\n`)).message).toContain("row 302 has a quote");
  expect(await read("x,1\ny,2,z\n", { header: false, delimiter: "," })).toEqual([
    { column_1: "x", column_2: 1, column_3: null },
    { column_1: "y", column_2: 2, column_3: "z" },
  ]);
});

test("a TSV file is split at its tabs, however many commas its cells have", async () => {
  const file = "Name (last, first)\tTown, country\nLee, Ann\tOslo, Norway\n";
  const rows = [{ "Name (last, first)": "Lee, Ann", "Town, country": "Oslo, Norway" }];
  expect(await read(file, {}, "a.tsv")).toEqual(rows);
  expect(await read(file, { format: "tsv" }, "a.txt")).toEqual(rows);
  expect(await read(CLEAN, {}, "misnamed.tsv")).toEqual(ROWS);
});

test.each([
  [
    "a.json",
    { header: 1, total_row: "skip" },
    'is JSON, whose rows are objects with their own keys. Remove "header" and "total_row".',
  ],
  ["a.jsonl", { delimiter: ";" }, 'Remove "delimiter".'],
  ["a.txt", { format: "json", units_row: "keep" }, 'Remove "units_row".'],
  ["a.json", { decimal: ",", columns: { a: "date" } }, 'unless "columns" declares it as number. Remove "decimal".'],
  ["a.json", { dates: "dmy" }, 'unless "columns" declares it as date. Remove "dates".'],
  ["a.json", { sheet: "One", header: false }, /Remove "sheet"\. .* Remove "header"\./],
  ["a.csv", { date_system: 1904 }, 'Remove "date_system".'],
  ["a.csv", { header: false, units_row: "skip" }, 'Remove "units_row".'],
])("an option that would do nothing is refused: %s with %j", async (path, args, words) => {
  const { code, message } = await read(path === "a.csv" ? "a\n1\n" : '[{"a": "1"}]', args, path);
  expect(code).toBe("bad_table");
  expect(message).toMatch(words);
});

test("JSON's declared columns are read with the options that are given for them", async () => {
  const args = { columns: { n: "number", day: "date", serial: "date" }, decimal: ",", dates: "mdy", date_system: 1904 };
  expect(await read('[{"n": "1,234", "day": "01/02/2024", "serial": 43860}]', args, "a.json")).toEqual([
    { n: 1.234, day: "2024-01-02", serial: "2024-01-31" },
  ]);
});

test("write_table refuses a delimiter for JSON", async () => {
  const { error } = await (await bench({})).call("write_table", { path: "a.json", rows: [{ a: 1 }], delimiter: ";" });
  expect(error).toMatchObject({ code: "bad_table", message: expect.stringContaining('Remove "delimiter".') });
});
