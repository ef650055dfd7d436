import { expect, test } from "vitest";
import { eventually, project } from "../support/project.js";
import { surviveKills } from "./crash.js";
import { all, eventsIn, served, shop } from "./support.js";

test("killed under load and restarted, it finishes every accepted run once, and streams rejoin with no gap", () =>
  surviveKills());

test("with no settings it listens on loopback, and prints a sign-in link with a token of its own", async () => {
  const server = await served(project({ "workflows/one.yaml": { steps: { a: { value: 1 } } } }), "--as", "ada");
  expect(server.url).toMatch(/^http:\/\/127\.0\.0\.1:\d+$/);
  const [, token] = await eventually(() => /Sign in: \S+\/#token=(\S{32})\n/.exec(server.seen.stdout));
  expect(server.seen.stdout).toMatch(/^Store: \S+holdfast\.db$/m);
  expect((await server.get("/v1/me", null)).status).toBe(401);
  expect((await server.send("/v1/me", { headers: { authorization: `Bearer ${token}` } })).body).toMatchObject({
    name: "ada",
    roles: ["admin"],
  });
});

test("it never prints HOLDFAST_TOKEN, and says so when its port is taken", async () => {
  const home = project(shop());
  const server = await served(home);
  const second = await home.holdfast("serve", "--port", new URL(server.url).port);
  expect([second.code, second.stderr]).toEqual([2, expect.stringContaining("another program has that port")]);
  expect(server.seen.stdout + server.seen.stderr).not.toContain("the-admin-token");
});

test("SIGTERM ends its streams, and lets a call in flight finish and its client hear of it", async () => {
  const home = project({
    ...shop(),
    "workflows/slow.yaml": { functions: "../slow.mjs", steps: { a: { call: "slow" } } },
    "slow.mjs": `
      import { writeFileSync } from "node:fs";
      export const slow = () => new Promise((resolve) => {
        process.once("SIGTERM", () => setTimeout(resolve, 100, "done"));
        writeFileSync("begun", "");
      });`,
  });
  const server = await served(home);
  const { id } = await server.run("refund", { amount: 41000 });
  const stream = all(eventsIn(await server.raw(`/v1/runs/${id}/events`)));
  const slow = server.run("slow");
  await eventually(() => home.exists("begun"));
  server.child.kill("SIGTERM");
  expect((await stream).at(-1).type).toBe("run.waiting");
  expect((await slow).id).toMatch(/^r_/);
  expect((await server.done).code).toBe(0);
  expect((await home.json("resume", (await slow).id)).json.output).toBe("done");
});

test("it is a worker: it takes a run that the command queued, and sees an answer given there", async () => {
  const home = project(shop());
  const server = await served(home);
  const { id } = (await home.json("run", "refund", "-i", "amount=41000", "--detach")).json;
  const { questions } = await server.until(id, "waiting");
  const stream = all(eventsIn(await server.raw(`/v1/runs/${id}/events`)));
  await home.holdfast("answer", questions[0].id, "approve", "--as", "dana");
  expect((await stream).at(-1)).toMatchObject({ type: "run.completed", output: { paid: 41000 } });
});

test("it prints each trigger, and names a webhook's missing secret in its log alone", async () => {
  const triggers = { yearly: { cron: "@yearly" }, pushed: { webhook: "github", secret: { $secret: "UNSET" } } };
  const server = await served(project({ ...shop(), "workflows/w.yaml": { triggers, steps: { a: { value: 1 } } } }));
  await eventually(() => server.seen.stderr.includes("pushed of w cannot take events: The secret UNSET is not set"));
  expect(server.seen.stdout).toMatch(/Trigger yearly of w: next at \d{4}-01-01T00:00/);
  expect(server.seen.stdout).toContain(`Trigger pushed of w: POST ${server.url}/signed/hooks/w/pushed`);
  const { status, body } = await server.post("/signed/hooks/w/pushed", {}, null);
  expect([status, body.error.message.includes("UNSET")]).toEqual([503, false]);
});

test("it logs each run that fails, once, on one line, whoever started it", async () => {
  const home = project({
    ".env": shop()[".env"],
    "workflows/sound.yaml": { steps: { a: { value: 1 } } },
    "workflows/broken.yaml": { steps: { a: { call: "fail" } } },
    "tools.mjs": 'export const fail = () => { throw new Error("No\\nfunds"); };',
  });
  const server = await served(home);
  await server.run("sound");
  const { id } = await server.run("broken");
  await home.holdfast("run", "broken", "--id", "queued", "--detach");
  await eventually(() => /failed queued: .*\n/.test(server.seen.stderr));
  expect(server.seen.stderr.match(/ failed .*/g)).toEqual(
    [id, "queued"].map((run) => ` failed ${run}: fail failed: No funds`),
  );
});
