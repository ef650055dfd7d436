import { manualClock } from "holdfast/testing";
import { expect, test } from "vitest";
import { installHoldfast } from "../examples/support.js";
import { filesOf } from "../support/docs.js";
import { eventually, project } from "../support/project.js";
import { mounted, served, TOKEN } from "./support.js";

function withPackages(files, env) {
  const home = project(files, env);
  installHoldfast(home, "openai", "ai", "hono", "express");
  return home;
}

const node = (home, file) => home.spawn(process.execPath, [file]).done;

test("the handler of docs/guides/server.md works in Hono and in Express, and lets the process exit", async () => {
  const use = `
    import { once } from "node:events";
    import express from "express";
    import { app as expressApp } from "./express.mjs";
    import { engine, handler } from "./holdfast.mjs";
    import { app as honoApp } from "./hono.mjs";
    const headers = { cookie: "session=1", "content-type": "application/json" };
    const start = { method: "POST", headers, body: '{"inputs": {"invoice": "88"}}' };
    const path = "/holdfast/v1/workflows/pay/runs?wait=true";
    console.log((await (await honoApp.request(path, start)).json()).status);
    for (const app of [expressApp, express().use(express.json()).use(handler.listener)]) {
      const server = app.listen(0, "127.0.0.1");
      await once(server, "listening");
      const url = "http://127.0.0.1:" + server.address().port;
      const { status, error } = await (await fetch(url + path, start)).json();
      console.log(status ?? error.code, (await fetch(url + "/holdfast")).url.replace(url, ""));
      server.close().closeAllConnections();
    }
    handler.close();
    await engine.close();`;
  const home = withPackages({ ...filesOf("docs/guides/server.md"), "use.mjs": use }, { DANA_TOKEN: "two" });
  expect(await node(home, "use.mjs")).toMatchObject({
    code: 0,
    stdout: "waiting\nwaiting /holdfast/\ninternal /holdfast/\n",
    stderr: expect.stringContaining("Mount the listener before any body parser"),
  });
});

test("the clients in docs/guides/clients.md and docs/guides/chat.md get a reply", async () => {
  const env = { HOLDFAST_TOKEN: "one", HOLDFAST_MODEL: "script/replies.yaml" };
  const send = `
    import { list, load, stop } from "./chat.mjs";
    const messages = [{ id: "1", role: "user", parts: [{ type: "text", text: "Hi" }] }];
    for await (const _ of await (await load("a")).transport.sendMessages({ chatId: "a", messages }));
    const [{ id }] = await list();
    process.stdout.write((await load(id)).messages[1].parts[0].text + (await stop(id)).stopped.join());`;
  const home = withPackages(
    {
      ...filesOf("docs/guides/clients.md"),
      ...filesOf("docs/guides/chat.md"),
      "replies.yaml": [{ text: "Yes, we do." }],
      "send.mjs": send,
    },
    env,
  );
  env.URL = (await served(home)).url;
  for (const file of ["openai.mjs", "send.mjs"])
    expect(await node(home, file)).toMatchObject({ code: 0, stdout: "Yes, we do." });
});

test("the workflows in docs/guides/triggers.md have no problem", async () => {
  const env = { HOLDFAST_URL: "https://runs.example.com", HOLDFAST_SIGNING_KEY: "k".repeat(32), SHOP_SECRET: "three" };
  expect((await project(filesOf("docs/guides/triggers.md"), env).json("check")).json).toMatchObject({
    ok: true,
    problems: [],
  });
});

test("the schedule in docs/guides/triggers.md fires at 02:00 in Oslo", async () => {
  const clock = manualClock("2030-01-07T00:59:59Z");
  const files = { "workflows/report.yaml": filesOf("docs/guides/triggers.md")["workflows/report.yaml"] };
  const { engine } = await mounted(files, { clock, handler: { token: TOKEN } });
  await clock.advance("1s");
  expect(await eventually(async () => (await engine.list({ status: "completed" }))[0])).toMatchObject({
    id: "cron:report:nightly:2030-01-07T01:00:00Z",
    output: "Report: The day up to 2030-01-07T01:00:00Z",
  });
});
