import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { open } from "../support/engine.js";
import { globalCommand } from "../support/global.js";
import { project } from "../support/project.js";
import { onTerminal } from "../support/terminal.js";
import { bench, serve } from "../tools/support.js";

const fixture = (name) => readFileSync(new URL(`fixtures/${name}`, import.meta.url));
const kb = { collection: "kb" };

const PARTS = `| Part | Price | Stock | Note |
| Lid | 12.50 | 40 | Fits every model that was made after the spring of 2019 |
| Filter of woven steel for very hard water areas |  | 7 | New |
| Base | 30.00 |  | Ask first |`;

const HTML = `<html><head><meta charset="windows-1252"><title>Kettle K2 handbook</title></head><body><nav>Menu</nav>
<h2>Care</h2><p>Rinse it before the next café crème.<pre># no heading</pre>
<h3>Spare <em>parts</em></h3><table><thead><tr><th>Part<th>Price<th>Stock<th>Note<tbody>
<tr><td><p>Lid</p><td>12.50<td>40<td>Fits every model<br>that was made after the spring of 2019
<tr><td>Filter of woven steel for very hard water areas<td><td>7<td>New<tr><td colspan=1>Base<td colspan=2>30.00<td>Ask first</table>
<p>Parts are sent by courier on working days.<h2>Returns</h2><aside>It can be returned within 45 days.</aside>`;

const MARKDOWN =
  `\ufeff--- \ntitle: "Kettle K2 handbook"\n--- \nCare\n----\nRinse it before the next café crème.\n\n### Spare parts\n${PARTS}

Parts are sent by courier on working days.\n## Returns\nIt can be returned within 45 days.`.replaceAll("\n", "\r\n");

const HANDBOOKS = [
  ["a.pdf", fixture("handbook.pdf"), { page: 2 }],
  ["a.DOCX", fixture("handbook.docx"), {}],
  ["a.html", Buffer.from(HTML, "latin1"), {}],
  ["a.md", MARKDOWN, { line: 15 }],
];

test.each(HANDBOOKS)("%s gives chunks with its title, headings and cells", async (source, content, place) => {
  const { engine, result } = await bench({ [source]: content });
  await engine.memory.ingest(source, kb);
  const best = async (query) => (await engine.memory.search(query, kb))[0];
  const { id, at, text, ...about } = await best("return the K2");
  expect(about).toEqual({ source, title: "Kettle K2 handbook", headings: ["Returns"], ...place, tags: [], ...kb });
  expect((await best("courier")).headings).toEqual(["Care", "Spare parts"]);
  expect((await best("woven filter")).text).toContain(PARTS);
  expect((await best("creme")).text).toContain("café crème");
  expect((await result("read_file", { path: source, tags: false })).replaceAll("\r", "")).toContain(PARTS);
});

test("read_file gives a PDF by its pages, and HTML as it is unless asked", async () => {
  const { result, error } = await bench({
    "a.pdf": fixture("handbook.pdf"),
    "scan.pdf": fixture("scan.pdf"),
    "a.html": "<p>Hi",
  });
  expect(await result("read_file", { path: "a.pdf", page: 2 })).toMatch(/^\[Page 2 of 2]\nParts are sent.*45 days.$/s);
  expect(await result("read_file", { path: "a.html" })).toBe("<p>Hi");
  expect((await error("read_file", { path: "a.pdf", page: 3 })).message).toBe("a.pdf ends at page 2.");
  expect(await error("read_file", { path: "a.html", page: 1 })).toMatchObject({ code: "bad_arguments" });
  expect((await error("read_file", { path: "a.pdf", encoding: "latin1" })).message).toContain('Remove "encoding"');
  expect(await error("read_file", { path: "scan.pdf" })).toMatchObject({ code: "no_text" });
});

test("fetch_page reads a PDF as read_file does", async () => {
  const server = await serve((_request, response) =>
    response.setHeader("content-type", "application/pdf").end(fixture("handbook.pdf")),
  );
  const { result } = await bench({ "a.pdf": fixture("handbook.pdf") });
  expect(await result("fetch_page", { url: server.url })).toMatchObject({
    title: "Kettle K2 handbook",
    text: await result("read_file", { path: "a.pdf" }),
  });
});

test("a cell that spans rows shifts no column, and each chunk of a long table has its header", async () => {
  const rows = Array.from({ length: 200 }, (_, row) => `<tr><td rowspan=2>Shop ${row}<td>a|b<tr><td>tin ${row}`);
  const { engine } = await bench({ "a.html": `<table><tr><th>Shop<th>Sells${rows.join("")}</table>` });
  await engine.memory.ingest("a.html", kb);
  const chunks = (await engine.memory.list(kb)).reverse().map(({ text }) => text.split("\n"));
  expect(chunks.length).toBeGreaterThan(4);
  expect(new Set(chunks.map(([first]) => first))).toEqual(new Set(["| Shop | Sells |"]));
  expect(chunks.flatMap((lines) => lines.slice(1))).toEqual(
    rows.flatMap((_, row) => [`| Shop ${row} | a\\|b |`, `| Shop ${row} | tin ${row} |`]),
  );
});

test("memory add names each file that it cannot read, stores the rest, and keeps what it had", async () => {
  const here = project({
    "holdfast.yaml": "{}",
    "docs/good.pdf": fixture("handbook.pdf"),
    "docs/later.docx": fixture("handbook.docx"),
    "docs/~$later.docx": "x",
  });
  const add = () => here.holdfast("memory", "add", "docs", "--collection", "kb");
  expect(await add()).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("Added 2 documents to the collection kb."),
  });
  here.write({
    "docs/later.docx": fixture("handbook.docx").subarray(0, 5000),
    "docs/locked.pdf": fixture("locked.pdf"),
    "docs/new.txt": "zebra",
    "docs/old.doc": Buffer.from("d0cf11e0a1b11ae1", "hex"),
    "docs/scan.pdf": fixture("scan.pdf"),
    "docs/text.pdf": "no PDF",
  });
  const { code, stdout, stderr } = await add();
  expect([code, stdout]).toEqual([
    1,
    "docs/new.txt: 1 chunk\nAdded 1 document to the collection kb. 1 had not changed. 5 could not be read.\n",
  ]);
  expect(stderr).toMatch(
    /later.docx is damaged.*\n.*locked.pdf has a password.*\n.*old.doc .* Office 2003.*\n.*scan.pdf has no text.*\n.*text.pdf is damaged/,
  );
  const found = await here.holdfast("memory", "search", "45 days", "--collection", "kb", "--limit", "2");
  expect(found.stdout).toContain("docs/good.pdf, page 2  Kettle K2 handbook › Returns");
  expect(found.stdout).toContain("docs/later.docx  Kettle K2 handbook › Returns");
  expect((await here.holdfast("memory", "search", "lid", "--collection", "kbb")).stderr).toContain(
    'Did you mean "kb"?',
  );
});

test("without the optional packages, each PDF and Word file says what to install", async () => {
  const here = project({ "docs/a.pdf": fixture("handbook.pdf"), "docs/b.docx": fixture("handbook.docx") });
  const { stderr } = await here.spawn(process.execPath, [
    globalCommand(),
    "memory",
    "add",
    "docs",
    "--collection",
    "kb",
  ]).done;
  expect(stderr).toMatch(/docs\/a.pdf: .* npm install unpdf@1\n.*docs\/b.docx: .* npm install mammoth/);
});

test.runIf(process.platform === "linux")("on a terminal, memory add shows its progress", async () => {
  const here = project({ "holdfast.yaml": "{}", "docs/a.md": "a", "docs/b.md": "b" }, { TERM: "xterm" });
  expect((await onTerminal(here, "memory add docs --collection kb").done).stdout).toContain("░ 0/2 docs/a.md");
});

const sections = (word) => Array.from({ length: 600 }, (_, number) => `# ${number}\n${word}\n`).join("");

test("a document that a crash left half stored is stored again", async () => {
  const here = project({
    "a.md": sections("tin"),
    "add.mjs": `import { createEngine } from ${JSON.stringify(new URL("../../dist/index.js", import.meta.url))};
      const embedding = async (texts) => {
        if (process.argv[2] && texts.some((text) => text.includes("500"))) process.kill(process.pid, "SIGKILL");
        return texts.map(() => [1]);
      };
      const engine = await createEngine({ embedding });
      const before = await engine.memory.list({ collection: "kb", limit: 1000 });
      const { documents } = await engine.memory.ingest("a.md", { collection: "kb" });
      const after = await engine.memory.list({ collection: "kb", limit: 1000 });
      console.log(JSON.stringify([before.length, documents, after.length]));
      await engine.close();`,
  });
  await here.spawn(process.execPath, ["add.mjs", "crash"]).done;
  const { stdout } = await here.spawn(process.execPath, ["add.mjs"]).done;
  expect(JSON.parse(stdout)).toEqual([256, [{ source: "a.md", chunks: 600 }], 600]);
});

test("an embedding that fails halfway leaves the old edition, and a new embedding has unchanged files stored again", async () => {
  const here = project({ "a.md": "old" });
  const options = { project: here.root, store: here.path("runs.db") };
  await (await open(options)).memory.ingest("a.md", kb);
  const { memory } = await open({
    ...options,
    embedding: (texts) => texts.map((text) => (text.includes("500") ? [] : [1])),
  });
  expect((await memory.ingest("a.md", kb)).documents).toEqual([{ source: "a.md", chunks: 1 }]);
  here.write({ "a.md": sections("new") });
  await expect(memory.ingest("a.md", kb)).rejects.toMatchObject({ code: "bad_result" });
  expect(await memory.list(kb)).toMatchObject([{ text: "old" }]);
});

test("collections that nothing would search are refused, and a run warns of one that is empty", async () => {
  const { problems } = await (await open()).check({
    steps: { a: { prompt: "x", memory: { collections: ["kb"], recall: 0 } } },
  });
  expect(problems).toMatchObject([{ code: "bad_value" }]);
  const here = project({
    "workflows/ask.yaml": "steps: { a: { call: recall, with: { query: x, collections: [kb] } } }",
  });
  expect((await here.holdfast("run", "ask")).stderr).toContain('The collection "kb" holds no documents.');
});

test("the items of a numbered list in HTML keep their numbers", async () => {
  const html = "<ol><li>Unplug<li>Open<ul><li>Lid</ul></ol><p>Then:<ol start=3><li>Rinse<li value=7>Dry<li>Close</ol>";
  const { result } = await bench({ "a.html": html });
  expect(await result("read_file", { path: "a.html", tags: false })).toMatch(
    /^1\. Unplug\n2\. Open\s+- Lid\s+Then:\s+3\. Rinse\n7\. Dry\n8\. Close$/,
  );
});
