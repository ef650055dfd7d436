import { expect, test } from "vitest";
import { mounted, shop } from "../server/support.js";
import { open } from "../support/engine.js";
import { eventually, project } from "../support/project.js";

const NONE = { running: 0, waiting: 0, completed: 0, failed: 0, cancelled: 0 };
const range = (length) => Array.from({ length }, (_, index) => index);

/**
 * `sync` charges, fails while the file `down` exists, and then ships. `hold` charges and waits, and its cancel refunds.
 * Each call is a line of `log`. From the sixth on, a shipment or a refund waits for the file `go`, if `slow` exists.
 */
export const FILES = {
  ...shop(),
  "tools.mjs": `
    import { appendFileSync, existsSync } from "node:fs";
    import { setTimeout as delay } from "node:timers/promises";
    import { tool } from "holdfast";
    const here = (file) => import.meta.dirname + "/" + file;
    const log = (name) => ({ id }) => appendFileSync(here("log"), name + " " + id + "\\n");
    let calls = 0;
    const slow = (name) => tool({ idempotent: true, async run({ id }) {
      if (existsSync(here("down"))) throw new Error("The warehouse is down.");
      if (++calls > 5 && existsSync(here("slow"))) {
        appendFileSync(here("stuck"), id + "\\n");
        while (!existsSync(here("go"))) await delay(10);
      }
      log(name)({ id });
    } });
    export const [charge, unlock, ship, refund] = [log("charge"), log("unlock"), slow("ship"), slow("refund")];
    export const pay = () => {};`,
  "workflows/sync.yaml": {
    steps: {
      charged: { call: "charge", with: { id: "${run.id}" } },
      shipped: { after: "charged", call: "ship", with: { id: "${run.id}" } },
    },
  },
  "workflows/hold.yaml": {
    steps: {
      charged: { call: "charge", with: { id: "${run.id}" }, undo: { call: "refund", with: { id: "${run.id}" } } },
      asked: { after: "charged", ask: "Go on?" },
    },
    finally: { unlocked: { call: "unlock", with: { id: "${run.id}" } } },
  },
};

/** A project with `count` runs for the customer acme, which have failed or wait, and one for another. */
export async function site(store, workflow, count) {
  const here = project({ ...FILES, down: "" }, { HOLDFAST_DATABASE_URL: store, HOLDFAST_LEASE: "2s" });
  const engine = await open({ project: here.root, store });
  const ids = range(count).map((index) => `r${index}`);
  await Promise.all(ids.map((id) => engine.run(workflow, {}, { id, labels: { customer: "acme" } })));
  await engine.run(workflow, {}, { id: "other", labels: { customer: "globex" } });
  here.remove("down");
  const calls = (name) => here.lines("log").flatMap((line) => (line.startsWith(name) ? line.split(" ")[1] : []));
  return { here, engine, ids, calls: (name) => calls(name).sort() };
}

const ACME = { labels: { customer: "acme" } };

export function bulkContract({ locate }) {
  test("a bulk resume finds, confirms, drives and sums up, and touches no run that it did not show", async () => {
    const { engine, ids, calls } = await site(await locate(), "sync", 5);
    expect(await engine.resumeAll(ACME, { dryRun: true })).toMatchObject({ found: 5, left: 5, done: NONE });
    expect(await engine.resumeAll(ACME, { confirm: () => false })).toMatchObject({ found: 5, left: 5 });
    expect(calls("ship")).toEqual([]);
    const progress = [];
    const result = await engine.resumeAll(ACME, {
      confirm: async () => Boolean(await engine.run("sync", {}, { ...ACME, id: "late", detach: true })),
      onProgress: (_run, { done, found }) => progress.push(`${done}/${found}`),
    });
    expect(result).toMatchObject({ found: 5, left: 0, refused: 0, done: { ...NONE, completed: 5 } });
    expect(progress).toEqual(["1/5", "2/5", "3/5", "4/5", "5/5"]);
    expect([calls("ship"), calls("charge")]).toEqual([ids, ["other", ...ids]]);
  });

  test("the API acts as the library does, for an admin only, and goes on after its reply", async () => {
    const store = await locate();
    const { here, ids, calls } = await site(store, "hold", 4);
    const { post, engine } = await mounted(here, { store });
    expect((await post("/v1/bulk/cancel", ACME, "rita")).status).toBe(403);
    expect((await post("/v1/bulk/cancel", {})).status).toBe(400);
    const { body: dry } = await post("/v1/bulk/cancel", { ...ACME, dryRun: true });
    expect(dry).toEqual({ ...(await engine.cancelAll(ACME, { dryRun: true })), ids: dry.runs.map(({ id }) => id) });
    const narrowed = await post("/v1/bulk/cancel", { ...ACME, ids: [ids[1], "other"], dryRun: true });
    expect(narrowed.body.ids).toEqual([ids[1]]);
    expect((await post("/v1/bulk/cancel", { ...ACME, ids: [] })).body.found).toBe(0);
    expect(await post("/v1/bulk/cancel", ACME)).toMatchObject({ status: 202, body: { found: 4, left: 4 } });
    await eventually(async () => (await engine.count(ACME)).cancelled === 4);
    expect(calls("refund")).toEqual(ids);
    const { body } = await post("/v1/bulk/cancel?wait=true", { workflow: "hold", undo: false });
    expect([body.runs, calls("refund")]).toMatchObject([[{ id: "other", status: "cancelled", outcome: "done" }], ids]);
    expect(await post("/v1/bulk/resume", { status: "failed" })).toMatchObject({ status: 200, body: { found: 0 } });
  });

  test.each([
    ["resume", "SIGINT", "sync", "failed", "ship", "completed"],
    ["resume", "SIGKILL", "sync", "failed", "ship", "completed"],
    ["cancel", "SIGINT", "hold", "waiting", "refund", "cancelled"],
    ["cancel", "SIGKILL", "hold", "waiting", "refund", "cancelled"],
  ])("a bulk %s that gets %s is finished by the same command", async (verb, signal, workflow, from, call, to) => {
    const { here, engine, ids, calls } = await site(await locate(), workflow, 20);
    const command = [verb, "--status", from, "--label", "customer=acme", "--concurrency", "3", "--yes", "--json"];
    const first = here.write({ slow: "" }).start(command);
    await eventually(() => here.lines("stuck").length === 3);
    first.child.kill(signal);
    if (signal === "SIGINT") await eventually(() => first.seen.stderr.includes("Letting calls in flight finish"));
    else await first.done;
    here.write({ go: "" });
    const { code, json } = await first.done;
    const left = 20 - (await engine.count(ACME))[to];
    expect(left).toBeGreaterThanOrEqual(12);
    if (signal === "SIGINT") expect([code, json.left]).toEqual([3, left]);

    expect(await here.start(command).done).toMatchObject({ code: 0, json: { found: left, done: { [to]: left } } });
    expect(await engine.count()).toEqual({ ...NONE, [to]: 20, [from]: 1 });
    expect([calls(call), calls("charge")]).toEqual([ids.toSorted(), ["other", ...ids].sort()]);
  });
}
