import { afterAll, beforeAll, expect, test } from "vitest";
import { surviveKills } from "../server/crash.js";
import { fleetContract } from "../server/sign-in/fleet.js";
import { all, eventsIn, served, shop } from "../server/support.js";
import { filesOf, runTranscripts } from "../support/docs.js";
import { startPostgres } from "../support/postgres.js";
import { eventually, project } from "../support/project.js";

let postgres;
beforeAll(async () => {
  postgres = await startPostgres();
});
afterAll(() => postgres?.stop());

fleetContract(() => postgres.database());

test("on PostgreSQL, a server that is killed under load loses no run and no event", async () =>
  surviveKills({ HOLDFAST_DATABASE_URL: await postgres.database() }));

test("two servers on one database share runs, streams and answers, and fire each instant once", async () => {
  const tick = {
    inputs: { time: "string" },
    triggers: { each: { cron: "* * * * * *", with: { time: "${time}" } } },
    steps: { a: { call: "pay", with: { order: "${inputs.time}", amount: 1 } } },
  };
  const home = project(
    { ...shop(), "workflows/tick.yaml": tick },
    { HOLDFAST_DATABASE_URL: await postgres.database() },
  );
  const [one, other] = await Promise.all([served(home), served(home)]);
  const { id, questions } = await one.run("refund", { amount: 41000 });
  const stream = all(eventsIn(await one.raw(`/v1/runs/${id}/events`)));
  expect((await other.post(`/v1/questions/${questions[0].id}/answer`, { action: "approve" }, "dana")).status).toBe(200);
  expect((await stream).at(-1).output).toEqual({ paid: 41000 });
  const paid = await eventually(() => home.lines("ledger").length > 5 && home.lines("ledger"));
  expect(new Set(paid).size).toBe(paid.length);
});

test.each(["docs/guides/server.md", "docs/guides/triggers.md"])(
  "the curl commands of %s do what it says",
  async (page) => {
    const env = { HOLDFAST_TOKEN: "one", DANA_TOKEN: "two", SHOP_SECRET: "three", no_proxy: "127.0.0.1" };
    const home = project(filesOf(page), env);
    env.URL = (await served(home)).url;
    expect(await runTranscripts(page, home)).toBeGreaterThan(0);
  },
);
