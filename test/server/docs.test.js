import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { filesOf } from "../support/docs.js";
import { project, REPOSITORY } from "../support/project.js";
import { served } from "./support.js";

/** A project that has these packages installed. */
function withPackages(files, env) {
  const home = project({ ...files, "node_modules/.keep": "" }, env);
  symlinkSync(REPOSITORY, home.path("node_modules/holdfast"), "junction");
  for (const name of ["openai", "ai"])
    symlinkSync(join(REPOSITORY, "node_modules", name), home.path(`node_modules/${name}`), "junction");
  return home;
}

const node = (home, file) => home.spawn(process.execPath, [file]).done;

test("the application in docs/server.md answers a request, and exits when it is closed", async () => {
  const home = withPackages(filesOf("docs/server.md"), { DANA_TOKEN: "two" });
  expect(await node(home, "app.mjs")).toMatchObject({ code: 0, stdout: "ada\n", stderr: "" });
});

test("the clients in docs/clients.md get a reply", async () => {
  const env = { HOLDFAST_TOKEN: "one", HOLDFAST_MODEL: "script/replies.yaml" };
  const send = `
    import { transport } from "./transport.mjs";
    const messages = [{ id: "1", role: "user", parts: [{ type: "text", text: "Hi" }] }];
    for await (const { delta = "" } of await transport.sendMessages({ chatId: "a", messages })) process.stdout.write(delta);`;
  const home = withPackages(
    { ...filesOf("docs/clients.md"), "replies.yaml": [{ text: "Yes, we do." }], "send.mjs": send },
    env,
  );
  env.URL = (await served(home)).url;
  for (const file of ["openai.mjs", "send.mjs"])
    expect(await node(home, file)).toMatchObject({ code: 0, stdout: "Yes, we do." });
});

test("the workflows in docs/triggers.md have no problem", async () => {
  const env = { HOLDFAST_URL: "https://runs.example.com", HOLDFAST_SIGNING_KEY: "k".repeat(32), SHOP_SECRET: "three" };
  expect((await project(filesOf("docs/triggers.md"), env).json("check")).json).toMatchObject({
    ok: true,
    problems: [],
  });
});
