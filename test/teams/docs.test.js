import { mkdirSync, symlinkSync } from "node:fs";
import { expect, test } from "vitest";
import { blocksOf, filesOf } from "../support/docs.js";
import { open } from "../support/engine.js";
import { project, REPOSITORY } from "../support/project.js";
import { model } from "./model.js";

const REPLIES = [
  { match: "Decide whether", text: "complex" },
  { match: "- article", text: '{"tasks": [{"id": "a", "prompt": "Tides", "agent": "article"}]}' },
  { match: "Plan this goal", text: '{"tasks": [{"id": "a", "prompt": "Find facts"}]}' },
  { match: "Choose refunds only", text: "refunds" },
  { text: "ok" },
];

/** A page's files as a project that passes the checker. */
async function projectOf(page) {
  const app = project({ ...filesOf(page), "holdfast.yaml": "model: script/replies.yaml", "replies.yaml": REPLIES });
  mkdirSync(app.path("node_modules"));
  symlinkSync(REPOSITORY, app.path("node_modules/holdfast"));
  const engine = await open({ project: app.root });
  expect((await engine.check()).problems).toEqual([]);
  const node = async (file) => (await app.spawn(process.execPath, [file]).done).stdout;
  return { app, engine, node };
}

/** Runs the page's commands, and gives what each printed. */
async function commandsOf(page, app) {
  const printed = [];
  for (const line of blocksOf(page)
    .find(({ language }) => language === "sh")
    .code.trim()
    .split("\n")) {
    const [, ...args] = line.match(/(?:[^\s"]|"[^"]*")+/g).map((word) => word.replaceAll('"', ""));
    const { child, done } = app.start(args);
    child.stdin.end("hello\n");
    const { code, stdout } = await done;
    expect([line, code]).toEqual([line, 0]);
    printed.push(stdout);
  }
  return printed;
}

test("the examples of teams run", async () => {
  const { engine, node } = await projectOf("docs/guides/teams.md");
  const article = await engine.run("article", { topic: "tides" });
  expect((await engine.plans(article.id))[0].tasks.map(({ agent }) => agent)).toEqual([
    "researcher",
    "researcher",
    "writer",
  ]);
  expect((await engine.run("report", { topic: "tides" })).questions).toHaveLength(1);
  expect((await engine.run("trip")).output).toBe("ok");
  expect((await engine.chat("assist", "Research tides, then write")).output).toBe("ok");
  expect(await node("team.js")).toBe("facts researcher completed\ndraft writer completed\nok\n");
});

test("the example router routes", async () => {
  const { engine } = await projectOf("docs/guides/routing.md");
  await engine.chat("router", "Refund this INVOICE", { session: "s" });
  expect(await engine.sessions.history("s")).toMatchObject([{ agent: "refunds", reply: "ok" }]);
});

test("the example of context gives the system prompt that the page shows", async () => {
  const { app } = await projectOf("docs/guides/context.md");
  const engine = await open({ project: app.root, model: model(({ system }) => system) });
  const shown = blocksOf("docs/guides/context.md").find(({ language }) => language === "text").code;
  expect((await engine.run("note", { reader: "buyers" })).output).toBe(shown.trim());
});

test("the examples of sessions run", async () => {
  const { app, node } = await projectOf("docs/guides/sessions.md");
  expect(await commandsOf("docs/guides/sessions.md", app)).toEqual(["ok\n", "ok\n"]);
  expect(await node("chat.js")).toBe("[ 'ok', 'ok' ]\n");
});

test("the examples of documents run", async () => {
  const { app, node } = await projectOf("docs/guides/rag.md");
  expect((await commandsOf("docs/guides/rag.md", app))[1]).toContain("handbook/returns.md:1  Tea tins › Returns");
  expect(await node("documents.js")).toBe("Tea tins [ 'Returns' ] [] [ 'handbook' ]\n");
});

test("the examples of memory run", async () => {
  const { app, engine, node } = await projectOf("docs/guides/memory.md");
  expect(await node("memory.js")).toBe("Prefers refunds to her card\n");
  const { memory } = await open({ project: app.root, store: app.path(".holdfast/holdfast.db") });
  await memory.add("Wants refunds in cash", { agent: "support", user: "dana" });
  expect(await commandsOf("docs/guides/memory.md", app)).toEqual([
    ...Array(2).fill(expect.stringContaining("Wants refunds in cash")),
    "Forgot 1.\n",
  ]);
  const { questions } = await engine.run("newsletter");
  await engine.answer(questions[0].id, { action: "revise", text: "Shorter." });
  expect(await engine.memory.list({ agent: "lessons:newsletter/review" })).toMatchObject([{ text: "Shorter." }]);
});
