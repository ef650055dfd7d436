import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { example, installHoldfast } from "./examples/support.js";
import { served } from "./server/support.js";
import { blocksOf, filesOf, runTranscripts } from "./support/docs.js";
import { open } from "./support/engine.js";
import { COMMAND, eventually, project, REPOSITORY } from "./support/project.js";
import { serve } from "./tools/support.js";

const read = (page) => readFileSync(join(REPOSITORY, page), "utf8");

test.each([
  "README.md",
  "docs/guides/workflows.md",
  "docs/guides/expressions.md",
  "docs/guides/waiting-for-a-webhook.md",
  "docs/guides/library.md",
  "docs/guides/command.md",
  "docs/guides/finding-runs.md",
  "docs/guides/erasure.md",
  "docs/guides/sagas-and-compensation.md",
])("the examples of %s run as shown", async (page) => {
  const here = project(filesOf(page));
  installHoldfast(here);
  expect(await runTranscripts(page, here)).toBeGreaterThan(0);
});

test("the refunds example does what its README says", async () => {
  expect(await runTranscripts("examples/refunds/README.md", await example("refunds"))).toBeGreaterThan(0);
});

test("every example is one that init can copy, which takes a README", () => {
  const names = readdirSync(join(REPOSITORY, "examples"));
  expect(names.filter((name) => !existsSync(join(REPOSITORY, "examples", name, "README.md")))).toEqual([]);
});

test("the commands of docs/guides/mcp.md work", async () => {
  const server = join(REPOSITORY, "node_modules/@modelcontextprotocol/server-filesystem/dist/index.js");
  // The installed copy stands in for the one that npx would download.
  const commands = blocksOf("docs/guides/mcp.md")[0].code.replace(/npx -y \S+/, `"${process.execPath}" "${server}"`);
  const here = project({ "data/notes.txt": "" });
  const script = `holdfast() { "${process.execPath}" "${COMMAND}" "$@"; }\n${commands}`;
  const { code, stdout, stderr } = await here.spawn("sh", ["-ec", script]).done;
  expect([code, stdout], stderr).toEqual([0, expect.stringContaining("read_text_file")]);
  expect(Object.keys(parse(here.read("holdfast.yaml")).mcp)).toEqual(["files"]);
});

test("the workflow of docs/guides/waiting-for-a-webhook.md that waits for a vendor takes its callback", async () => {
  const vendor = await serve(() => ({}));
  const render = filesOf("docs/guides/waiting-for-a-webhook.md")["workflows/render.yaml"].replace(
    "https://vendor.example",
    vendor.url,
  );
  const env = { HOLDFAST_SIGNING_KEY: "k".repeat(32) };
  const here = project({ "workflows/render.yaml": render }, env);
  env.HOLDFAST_URL = (await served(here)).url;
  expect((await here.json("run", "render", "--id", "r")).json.status).toBe("waiting");
  const { notify } = JSON.parse(vendor.requests[0].body);
  expect((await fetch(notify, { method: "POST", body: '{"file": "a.mp4"}' })).ok).toBe(true);
  expect(await eventually(async () => (await here.json("show", "r")).json.output)).toBe("a.mp4");
});

test("the examples of docs/reference/expressions.md give what they say", async () => {
  const examples = read("docs/reference/expressions.md").split("## Examples")[1];
  const order = JSON.parse(/`(\{.*\})`:/.exec(examples)[1]);
  const rows = [...examples.matchAll(/^\| `(.*)` \| `(.*)` \|$/gm)];
  const steps = { all: { value: rows.map(([, source]) => `\${${source}}`) } };
  const { output } = await (await open()).run({ inputs: { order: "object" }, steps }, { order });
  expect(output).toEqual(rows.map(([, , result]) => JSON.parse(result)));
});

const PAGES = ["", "docs", "docs/guides", "docs/concepts", "docs/reference", "docs/migrating"].flatMap((folder) =>
  readdirSync(join(REPOSITORY, folder))
    .filter((name) => name.endsWith(".md"))
    .map((name) => join(folder, name)),
);
const prose = (page) => read(page).replace(/^(`{3,})[\s\S]*?^\1$/gm, "");
const linksOf = (page) =>
  [...prose(page).matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)].map(([, file, anchor]) => [
    file ? join(dirname(page), file) : page,
    anchor,
  ]);
const anchorsOf = (page) =>
  [...prose(page).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );

test("every link in the docs leads somewhere, and some link leads to every page", () => {
  const leads = ([file, anchor]) => existsSync(join(REPOSITORY, file)) && (!anchor || anchorsOf(file).includes(anchor));
  expect(
    PAGES.flatMap((page) =>
      linksOf(page)
        .filter((link) => !leads(link))
        .map((link) => `${page}: ${link.join("#")}`),
    ),
  ).toEqual([]);
  const linked = new Set(PAGES.flatMap(linksOf).map(([file]) => file));
  expect(PAGES.filter((page) => page !== "README.md" && !linked.has(page))).toEqual([]);
});

test("every file that ARCHITECTURE.md sends a reader to exists", () => {
  const named = [...readFileSync("ARCHITECTURE.md", "utf8").matchAll(/`([\w./-]+\/[\w.-]+\.[jt]s)`/g)];
  expect(named.length).toBeGreaterThan(30);
  expect(named.map(([, path]) => `src/${path}`).filter((path) => !existsSync(path))).toEqual([]);
});

test("every YAML block that names no file passes the checker, as settings or as an agent's keys", async () => {
  const fragments = PAGES.flatMap((page) =>
    blocksOf(page)
      .filter(({ language, file }) => language === "yaml" && !file)
      .map(({ code }) => [page, code]),
  );
  expect(fragments.length).toBeGreaterThan(0);
  for (const [page, code] of fragments) {
    const files =
      page === "docs/guides/agents.md" ? { "agents/a.prompt.md": `---\n${code}---\nHelp.` } : { "holdfast.yaml": code };
    const here = project({ ...files, "workflows/a.yaml": { steps: { a: { value: 1 } } } });
    expect((await here.json("check")).json, `${page}\n${code}`).toEqual({ ok: true, problems: [] });
  }
});

/** The engine's methods that its types show. */
async function engineMethods() {
  const source = read("src/client/engine.ts");
  const internal = [...source.matchAll(/@internal.*\n\s+(?:async )?(\w+)[(<]/g)].map(([, name]) => name);
  const members = Object.entries(Object.getOwnPropertyDescriptors(Object.getPrototypeOf(await open())));
  return members.flatMap(([name, { value }]) => (value && ![...internal, "constructor"].includes(name) ? name : []));
}

test("docs/reference/library.md names every export, and every method of the engine", async () => {
  const exported = [...read("src/index.ts").matchAll(/\{([^}]*)\}/g)].flatMap(([, list]) =>
    list.replaceAll("type ", "").match(/\w+/g),
  );
  const methods = await engineMethods();
  const page = prose("docs/reference/library.md");
  expect([exported, methods]).toEqual([expect.arrayContaining(["Engine"]), expect.arrayContaining(["run"])]);
  expect([...exported, ...methods].filter((name) => !new RegExp(`\`${name}[\`(]`).test(page))).toEqual([]);
});

test("the docs show a use for every value of every entry point, and every method of the engine", async () => {
  const entries = Object.values(JSON.parse(read("package.json")).exports).flatMap((entry) => entry.default ?? []);
  const values = await Promise.all(entries.map(async (entry) => Object.keys(await import(join(REPOSITORY, entry)))));
  const names = [...values.flat(), ...(await engineMethods()).map((name) => `engine\\.${name}`)];
  const text = PAGES.map((page) => read(page).split("\n## Exports\n")[0]).join("\n");
  expect(names.filter((name) => !new RegExp(`\\b${name}[(\`]|import \\{[^}]*\\b${name}\\b`).test(text))).toEqual([]);
});

test("the reference is what the schemas and the command's help say today", async () => {
  const { code, stderr } = await project().spawn(process.execPath, [
    join(REPOSITORY, "scripts/reference.js"),
    "--check",
  ]).done;
  expect(code, stderr).toBe(0);
});
