import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { runMigrations } from "graphile-worker";
import { afterAll, describe, expect, onTestFinished, test } from "vitest";
import { append, claim, create, dispatching, note, open, rest } from "../stores/contract.js";
import { site } from "../stores/fleet.js";
import { freeze } from "../stores/sqlite-file.js";
import { FIXTURES, finish, fixtures, STALE } from "../stores/stored.js";
import { open as openEngine } from "../support/engine.js";
import { startPostgres, startRelay } from "../support/postgres.js";
import { eventually, project } from "../support/project.js";

const server = await startPostgres();
afterAll(server.stop);

async function relayTo(url) {
  const relay = await startRelay(url);
  onTestFinished(relay.stop);
  return relay;
}

describe("opening", () => {
  test("workers that start together on an empty database all work, in Holdfast's two schemas", async () => {
    const url = await server.database();
    const here = project({ "one.yaml": { steps: { one: { value: 1 } } } }, { HOLDFAST_DATABASE_URL: url });
    const results = await Promise.all(Array.from({ length: 6 }, () => here.holdfast("run", "one.yaml")));
    expect(results).toMatchObject(Array(6).fill({ code: 0, stdout: "1\n" }));
    const schemas = "SELECT DISTINCT schemaname FROM pg_stat_user_tables ORDER BY 1";
    expect(await server.sql(schemas, url)).toBe("holdfast\nholdfast_queue");
  });

  test("schemas keep projects apart, and a role needs only CREATE on the database", async () => {
    const url = await server.database();
    await server.sql(`CREATE ROLE app LOGIN; GRANT CREATE ON DATABASE ${url.split("/").pop()} TO app`);
    const [a, b] = await Promise.all(
      ["main", "queue"].map((name) => open(`${url.replace("postgres@", "app@")}?schema=${name}`)),
    );
    await create(a, "r", rest("running", 0));
    expect(await b.runs({})).toEqual([]);
    const taken = dispatching(a);
    await eventually(() => taken.length === 1);
  });

  test.each([
    ["a newer format", "UPDATE holdfast.holdfast SET format = 99", "newer_store", "has format 99"],
    ["another program's schema", "ALTER TABLE holdfast.holdfast RENAME TO theirs", "bad_store", "?schema=NAME"],
    [
      "a read-only database",
      "ALTER DATABASE NAME SET default_transaction_read_only = on",
      "store_failed",
      "It is read-only",
    ],
    [
      "a full disk",
      `CREATE FUNCTION fill() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
       CREATE TRIGGER fill BEFORE INSERT ON holdfast.journal EXECUTE FUNCTION fill()`,
      "store_failed",
      "Its disk is full",
    ],
  ])("%s gives a clear error with no password, and loses nothing", async (_name, spoil, expected, message) => {
    const url = await server.database();
    const here = await site(url.replace("postgres@", "postgres:hunter2@"));
    await here.queue("quick");
    await server.sql(spoil.replace(" NAME ", ` ${url.split("/").pop()} `), url);
    const { code, json, stdout, stderr } = await here.json("run", "quick");
    expect([code, json.error.code, json.error.message]).toEqual([2, expected, expect.stringContaining(message)]);
    expect(stdout + stderr).not.toContain("hunter2");
    expect(here.lines("log")).toEqual([]);
    expect(await server.sql("SELECT count(*) FROM holdfast.journal", url)).toBe("1");
  });

  test.each(fixtures(".sql"))("the stored database %s opens, has today's schema, and its runs finish", async (name) => {
    const [old, fresh] = [await server.database(), await server.database()];
    await runMigrations({ connectionString: old, schema: "holdfast_queue" });
    await server.sql(readFileSync(join(FIXTURES, name), "utf8"), old);
    await open(fresh);
    await finish(openEngine, old, eventually);
    const schema = (url) => server.dump(url, "--schema=holdfast", "--schema-only");
    expect(await schema(old), STALE).toBe(await schema(fresh));
  });

  test("a wrong URL is refused with its cause", async () => {
    await expect(open(`${server.url}_absent`)).rejects.toThrow(/does not exist\. Create the database/);
    await expect(open(`${server.url}?schema=A"`)).rejects.toMatchObject({ code: "bad_store" });
    await expect(open("postgres://user:hun#ter2@127.0.0.1/db")).rejects.toThrow(
      /^The store's URL is not valid\.(?!.*ter2)/,
    );
    const relay = await relayTo(server.url);
    relay.stop();
    await expect(open(relay.url)).rejects.toThrow(/ECONNREFUSED.*Check that the server is up/);
  });
});

describe("a commit", () => {
  test("holds the writes of one turn, and waits for the disk even where the server would not", async () => {
    const url = await server.database();
    await server.sql(`ALTER DATABASE ${url.split("/").pop()} SET synchronous_commit = off`);
    const store = await open(url);
    await server.sql("ALTER TABLE holdfast.journal ADD sync text DEFAULT current_setting('synchronous_commit')", url);
    await Promise.all(Array.from({ length: 50 }, (_, index) => create(store, `r${index}`)));
    expect(await server.sql("SELECT count(DISTINCT xmin::text), max(sync) FROM holdfast.journal", url)).toBe("1|on");
  });

  test("whose reply is lost is applied once, and gives the results that it had", async () => {
    const relay = await relayTo(await server.database());
    const store = await open(relay.url);
    await create(store, "due", rest("waiting", 0));
    const lost = relay.loseReplyTo(".commit(");
    const results = await Promise.all([
      create(store, "new"),
      claim(store, "due"),
      store.post("new", { type: "run.cancelled", by: null }),
      store.keepSignal({ id: "s", correlation: "c", body: 1 }),
    ]);
    await lost;
    expect(results).toMatchObject([{ type: "appended" }, { type: "claimed", epoch: 2, recovered: false }, true, true]);
    expect((await append(store, "new")).mail).toHaveLength(1);
  });

  test("whose reply comes after its lease has passed to another is stale, so no effect begins on it", async () => {
    const url = await server.database();
    const relay = await relayTo(url);
    const [late, other] = [await open(relay.url, "3s"), await open(url, "1s")];
    await create(late, "r");
    const lost = relay.loseReplyTo(".commit(");
    const result = append(late, "r", { entries: [note("about to pay")] });
    await lost;
    relay.refusing = true;
    relay.cut();
    await eventually(async () => (await claim(other, "r")).type === "claimed");
    relay.refusing = false;
    expect(await result).toEqual({ type: "stale" });
  });

  test("is refused if its holder has read an old copy of the journal", async () => {
    const store = await open(await server.database());
    await create(store, "r");
    await append(store, "r", { seq: 2, entries: [note("paid")] });
    const stale = append(store, "r", { seq: 2, entries: [note("about to pay"), note("again")] });
    await expect(stale).rejects.toThrow("the journal already has entry 2 of r");
  });

  test("goes ahead without a write that the server refuses", async () => {
    const store = await open(await server.database());
    await Promise.all(["a", "b", "c"].map((id) => create(store, id)));
    const results = await Promise.allSettled(
      [2, 1, 2].map((seq, index) => append(store, "abc"[index], { seq, entries: [note("x")] })),
    );
    expect(results.map(({ status }) => status)).toEqual(["fulfilled", "rejected", "fulfilled"]);
  });
});

test("a run whose result the server always refuses fails at once", async () => {
  const url = await server.database();
  const here = await site(url, { files: { go: "" } });
  await server.sql("ALTER TABLE holdfast.journal ADD CHECK (entries NOT LIKE '%[2,%')", url);
  const id = await here.queue("safe");
  here.worker();
  expect((await here.until(id, "failed")).error.code).toBe("write_refused");
  expect(here.lines("log")).toEqual(["begin a"]);
});

describe("an outage", () => {
  test("longer than the lease loses no lease, and no result of a call in flight", async () => {
    const own = await startPostgres();
    onTestFinished(own.stop);
    const here = await site(own.url, { lease: "6s" });
    const id = await here.queue("held");
    here.worker("--concurrency", "1");
    await here.logged("begin a");
    here.worker();
    await here.until(await here.queue("quick"), "completed");

    await own.down();
    here.write({ go: "" });
    await delay(6000);
    await own.up();
    await here.until(id, "completed");
    expect(await here.types(id)).not.toContain("run.recovered");
    expect(here.lines("log")).toEqual(["begin a", "quick", "b"]);
  });

  test("longer than a worker retries strands no run with it", async () => {
    const url = await server.database();
    const relay = await relayTo(url);
    const here = await site(url, { lease: "1s", env: { HOLDFAST_DATABASE_URL: relay.url } });
    const id = await here.queue("safe");
    const worker = here.worker();
    await here.logged("begin a");
    relay.refusing = true;
    relay.cut();
    here.write({ go: "" });
    await eventually(() => worker.seen.stderr.includes(`${id}: The store`));
    relay.refusing = false;
    await here.until(id, "completed");
    expect(here.lines("log")).toEqual(["begin a", "begin a"]);
  });
});

describe("the queue", () => {
  const jobs = (url) => server.sql("SELECT key FROM holdfast_queue.jobs ORDER BY key", url);

  test("gets a run's job in the journal's transaction, and keeps none that is spent", async () => {
    const url = await server.database();
    const store = await open(url);
    await Promise.all([create(store, "held"), create(store, "timer", rest("waiting", 4e12))]);
    const commits = "SELECT xmin::text FROM holdfast.journal UNION SELECT xmin::text FROM holdfast_queue._private_jobs";
    expect((await server.sql(commits, url)).split("\n")).toHaveLength(1);
    expect(await jobs(url)).toBe("run timer");
    await claim(store, "timer", { horizon: 4e12 });
    await store.close();
    expect(await jobs(url)).toBe("");
  });

  test("outlasts connections that are cut as it starts, and again and again after", async () => {
    const url = await server.database();
    const relay = await relayTo(url);
    const [other, store] = [await open(url), await open(relay.url, "1s")];
    const taken = dispatching(store);
    // The first fetch and LISTEN are sent together, so this cuts one of them while the other is on its way.
    for (let count = 0; count < 15; count++) {
      await relay.loseReplyTo("select unnest($1::text[])");
      relay.cut();
    }
    for (let count = 0; count < 50; count++) await delay(count).then(relay.cut);
    await create(other, "r", rest("running", 0));
    await eventually(() => taken.length === 1);
  });

  test("never runs out of numbers for its tasks", async () => {
    const url = await server.database();
    const store = await open(url, "1s");
    const sequence = "pg_get_serial_sequence('holdfast_queue._private_tasks', 'id')";
    await create(store, "timer", rest("waiting", 4e12));
    await server.sql(`SELECT setval(${sequence}, ${2 ** 31 - 1})`, url);
    for (let count = 0; count < 10; count++) await create(store, `r${count}`, rest("running", 0));
    await store.setAside({ group: 7, run: "r0" }, 0);
    const taken = dispatching(store);
    await eventually(() => taken.length === 10);
    expect(Number(await server.sql(`SELECT nextval(${sequence})`, url))).toBeLessThan(1_000_000);
  });

  test("replaces jobs that a dead worker had locked", async () => {
    const url = await server.database();
    const [dead, store] = [await open(url), await open(url, "1s")];
    await Promise.all([create(dead, "queued", rest("running", 0)), create(dead, "orphan")]);
    await server.sql(
      "UPDATE holdfast_queue._private_jobs SET locked_at = now(), locked_by = 'dead', attempts = 1",
      url,
    );
    await dead.close();
    const taken = dispatching(store);
    await eventually(() => taken.length === 2);
    expect(taken.sort()).toEqual(["orphan", "queued"]);
  });
});

test("with default settings, the runs of a worker that has gone silent continue within 20 s on both stores", async () => {
  const takeOver = async (store, stop) => {
    const here = await site(store, { lease: "" });
    await here.queue("safe");
    const first = here.worker("--concurrency", "1");
    await here.logged("begin a");
    here.worker();
    await here.until(await here.queue("quick"), "completed");
    await stop(first.child, store);
    const stopped = Date.now();
    await eventually(() => here.lines("log").length === 3);
    return Date.now() - stopped;
  };
  const waits = await Promise.all([
    takeOver(project().path("runs.db"), freeze),
    takeOver(await server.database(), (child) => child.kill("SIGSTOP")),
  ]);
  expect(Math.max(...waits)).toBeLessThan(20_000);
});
