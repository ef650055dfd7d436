import { afterAll, expect, test } from "vitest";
import { site } from "../stores/fleet.js";
import { recoveryContract } from "../stores/recoveries.js";
import { startPostgres } from "../support/postgres.js";
import { eventually } from "../support/project.js";

const server = await startPostgres();
afterAll(server.stop);

recoveryContract(server.database, (url, text) => server.sql(text.replace("main.", "holdfast."), url));

test("a full disk fails no run, however often a worker tries", async () => {
  const url = await server.database();
  const here = await site(url, { files: { "holdfast.yaml": { limits: { recoveries: 1 } } } });
  const id = await here.queue("safe");
  here.worker();
  await here.logged("begin a");
  await server.sql(
    `CREATE FUNCTION fill() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
     CREATE TRIGGER fill BEFORE INSERT ON holdfast.journal EXECUTE FUNCTION fill()`,
    url,
  );
  here.write({ go: "" });
  await eventually(async () => Number(await server.sql("SELECT epoch FROM holdfast.runs", url)) > 5);
  await server.sql("DROP FUNCTION fill CASCADE", url);
  await here.until(id, "completed");
});

test("a run whose result is refused for no known reason is not tried for ever", async () => {
  const url = await server.database();
  const here = await site(url, { files: { "holdfast.yaml": { limits: { recoveries: 1 } }, go: "" } });
  await server.sql(
    `CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''no''; END';
     CREATE TRIGGER refuse BEFORE INSERT ON holdfast.journal FOR EACH ROW WHEN (new.entries LIKE '%[2,%')
       EXECUTE FUNCTION refuse()`,
    url,
  );
  const id = await here.queue("safe");
  here.worker();
  expect((await here.until(id, "failed")).error.code).toBe("limit_recoveries");
  expect(here.lines("log")).toEqual(["begin a", "begin a"]);
});
