import { cpSync, mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { basename, join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, test } from "vitest";
import { bytesIn } from "../../bench/harness.js";
import { project, REPOSITORY } from "../support/project.js";

const PAID_ONCE = "Paid so far: A-1017 4900, A-1042 41000\n";

/** npm passes its own settings to scripts, and they would point these installs at this checkout. */
const CLEAN = Object.fromEntries(
  Object.keys(process.env)
    .filter((name) => /^npm_(package|lifecycle|config_(local_)?prefix)/i.test(name))
    .map((name) => [name, undefined]),
);

async function succeed(here, program, args, cwd = here.root) {
  const { code, stdout, stderr } = await here.spawn(program, args, { cwd, env: CLEAN }).done;
  expect(code, stdout + stderr).toBe(0);
  return stdout;
}

/** What a clone would hold, with today's edits. Building in the checkout itself would pull dist/ from under other tests. */
function copyOfSource(here) {
  const local = ["node_modules", "dist", ".git", ".cache", ".holdfast", ".env"];
  cpSync(REPOSITORY, here.path("source"), { recursive: true, filter: (path) => !local.includes(basename(path)) });
  return here.path("source");
}

const SOURCES = {
  async "npm pack"(here) {
    const source = copyOfSource(here);
    symlinkSync(join(REPOSITORY, "node_modules"), join(source, "node_modules"));
    return join(source, (await succeed(here, "npm", ["pack", "--silent"], source)).trim().split("\n").at(-1));
  },
  async "a git URL"(here) {
    const source = copyOfSource(here);
    const identity = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"];
    for (const args of [
      ["init", "-q"],
      ["add", "."],
      [...identity, "commit", "-qm", "source"],
    ])
      await succeed(here, "git", args, source);
    return `git+${pathToFileURL(source)}`;
  },
};

/** Their own dependents ask for versions that no one copy satisfies: each AI SDK adapter pins its helper exactly. */
const MAY_REPEAT = ["@ai-sdk/provider", "@ai-sdk/provider-utils", "entities"];

async function expectSmallInstall(here, app) {
  const query = async (selector) =>
    JSON.parse(await succeed(here, "npm", ["query", selector], app)).map(({ name }) => name);
  const names = await query(":root *");
  expect(names).toEqual(expect.arrayContaining(["holdfast", "hono", "zod"]));
  expect(names.length).toBeLessThanOrEqual(60);
  expect(bytesIn(join(app, "node_modules")) / 2 ** 20).toBeLessThanOrEqual(100);
  expect(names.filter((name, index) => names.indexOf(name) !== index && !MAY_REPEAT.includes(name))).toEqual([]);
  expect(await query(":attr(engines, [node]):not(:semver(20.19.0, :attr(engines, [node])))")).toEqual([]);

  // Whatever loads on first use finds its packages.
  const everyChunk = `
    import fs from "node:fs";
    const folder = new URL("chunks/", import.meta.resolve("holdfast"));
    for (const file of fs.readdirSync(folder)) await import(new URL(file, folder));`;
  await succeed(here, process.execPath, ["--input-type=module", "--eval", everyChunk], app);
}

test.each(Object.keys(SOURCES))(
  "installed from %s, it runs the example, within 60 packages and 100 MiB that all support Node 20.19",
  async (source) => {
    const here = project({ "app/package.json": { name: "app", type: "module" } });
    const app = here.path("app");
    await succeed(here, "npm", ["install", "--no-audit", await SOURCES[source](here)], app);
    cpSync(join(app, "node_modules/holdfast/examples/refunds"), join(app, "refunds"), { recursive: true });
    expect(await succeed(here, process.execPath, ["refunds/demo.js"], app)).toContain(PAID_ONCE);
    expect(await succeed(here, "npx", ["--no", "holdfast", "check"], join(app, "refunds"))).toBe("No problems.\n");
    await expectSmallInstall(here, app);
  },
  600_000,
);

test("the example shows the wait, the kill and the result, and says that its model is a script", async () => {
  const shown = await succeed(project(), process.execPath, [join(REPOSITORY, "examples/refunds/demo.js")]);
  expect(shown).toMatch(
    /a script of replies[\s\S]*Paid so far: A-1017 4900\n[\s\S]*May issue_refund run[\s\S]*kill -9[\s\S]*on its way/,
  );
  expect(shown.endsWith(PAID_ONCE)).toBe(true);
});

test("the types infer a workflow's inputs and output, and a tool's arguments", async () => {
  const here = project({
    "package.json": { type: "module" },
    "tsconfig.json": {
      compilerOptions: {
        strict: true,
        module: "nodenext",
        target: "es2023",
        noEmit: true,
        skipLibCheck: true,
        types: [],
      },
    },
    "use.ts": `
import { createEngine, defineWorkflow, tool } from "holdfast";
import { z } from "zod";

const refund = tool({ input: z.object({ amount: z.number() }), wait: { when: ({ amount }) => amount > 1, timeout: "2d" }, run: ({ amount }, ctx) => amount.toFixed() + ctx.key });
// @ts-expect-error: there is no such argument
tool({ input: z.object({ amount: z.number() }), run: ({ amont }) => amont });

const workflow = defineWorkflow({
  inputs: { ids: { type: "array", items: { type: "string" } }, tone: { type: "string", default: "kind" } },
  steps: {
    all: {
      each: "inputs.ids",
      steps: { read: { prompt: "Read \${item}", schema: { type: "object", properties: { total: { type: "number" } }, required: ["total"] } } },
      output: "\${steps.read.total}",
    },
    pick: { route: "a", to: ["a", "b"] },
  },
  output: { totals: "\${steps.all}", tone: "\${inputs.tone}", way: "\${steps.pick}", text: "Done: \${steps.pick}" },
});
const engine = await createEngine({ tools: { refund, double: ({ n }: { n: number }) => n * 2, Total: z.number() } });
const { output } = await engine.run(workflow, { ids: ["a"] });
output satisfies { totals: number[]; tone: string; way: "a" | "b"; text: string } | null;
// @ts-expect-error: totals are numbers
output?.totals satisfies string[] | undefined;
// @ts-expect-error: ids are text
await engine.run(workflow, { ids: [1] });
// @ts-expect-error: ids is required
await engine.run(workflow, { tone: "curt" });
const talk = await engine.conversation("support");
await engine.start(talk.workflow, { [talk.input]: "Hello" });
tool({ ...refund, run: ({ amount }) => amount.toFixed() });
await engine.run("by-name", { anything: new Date() });`,
  });
  mkdirSync(here.path("node_modules"));
  symlinkSync(REPOSITORY, here.path("node_modules/holdfast"));
  symlinkSync(join(REPOSITORY, "node_modules/zod"), here.path("node_modules/zod"));
  const read = await succeed(here, process.execPath, [
    join(REPOSITORY, "node_modules/typescript/bin/tsc"),
    "--listFiles",
  ]);
  // A package that is bundled is not installed, so its types would be missing.
  const { devDependencies } = JSON.parse(readFileSync(join(REPOSITORY, "package.json"), "utf8"));
  const reached = Object.keys(devDependencies).filter((name) => read.includes(`/node_modules/${name}/`));
  expect(reached.filter((name) => name !== "typescript" && !name.startsWith("@types/"))).toEqual([]);
});
