import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { filesOf, runTranscripts } from "./support/docs.js";
import { open } from "./support/engine.js";
import { project, REPOSITORY } from "./support/project.js";

const read = (page) => readFileSync(join(REPOSITORY, page), "utf8");

test.each(["README.md", "docs/workflows.md", "docs/library.md"])("the examples of %s run as shown", async (page) => {
  const here = project(filesOf(page));
  mkdirSync(here.path("node_modules"));
  symlinkSync(REPOSITORY, here.path("node_modules/holdfast"));
  symlinkSync(join(REPOSITORY, "node_modules/zod"), here.path("node_modules/zod"));
  expect(await runTranscripts(page, here)).toBeGreaterThan(0);
});

test("the examples of docs/expressions.md give what they say", async () => {
  const examples = read("docs/expressions.md").split("## Examples")[1];
  const order = JSON.parse(/`(\{.*\})`:/.exec(examples)[1]);
  const rows = [...examples.matchAll(/^\| `(.*)` \| `(.*)` \|$/gm)];
  const steps = { all: { value: rows.map(([, source]) => `\${${source}}`) } };
  const { output } = await (await open()).run({ inputs: { order: "object" }, steps }, { order });
  expect(output).toEqual(rows.map(([, , result]) => JSON.parse(result)));
});

const PAGES = ["", "docs", "docs/migrating"].flatMap((folder) =>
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

test("the reference is what the schemas and the command's help say today", async () => {
  const { code, stderr } = await project().spawn(process.execPath, [
    join(REPOSITORY, "scripts/reference.js"),
    "--check",
  ]).done;
  expect(code, stderr).toBe(0);
});
