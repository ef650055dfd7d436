import { randomUUID } from "node:crypto";
import { DBOS } from "@dbos-inc/dbos-sdk";
import { pool } from "../lists.js";

/** DBOS on a local PostgreSQL with its default durability, which commits each step's result. It has no SQLite store. */
export async function open() {
  DBOS.setConfig({
    name: "bench",
    systemDatabaseUrl: process.env.BENCH_DATABASE_URL,
    // Faster here than the default of 10.
    systemDatabasePoolSize: 30,
    logLevel: "error",
    runAdminServer: false,
  });
  const step = (name, work) => DBOS.runStep(async () => work(), { name });
  const launch = async (name, body) => {
    const workflow = DBOS.registerWorkflow(body, { name });
    await DBOS.launch();
    return workflow;
  };

  return {
    close: () => DBOS.shutdown(),

    chain: (length) =>
      launch("chain", async (first) => {
        let n = first;
        for (let index = 0; index < length; index++) n = await step("add", () => n + 1);
        return n;
      }),

    fanout: (width) =>
      launch("fanout", async (items) =>
        (await pool(items, width, (n) => step("one", () => n * 2))).reduce((sum, n) => sum + n, 0),
      ),

    // DBOS has no agent loop, so this is the least that one could do.
    agent: (page) =>
      launch("agent", async (rounds) => {
        for (let round = 0; ; round++) {
          const reply = await step("model", () => (round < rounds ? { tool: "fetch", round } : "done"));
          if (reply === "done") return reply;
          await step("fetch", () => page(reply.round));
        }
      }),

    async park() {
      const parked = new Map();
      const workflow = await launch("park", async (first) => {
        const n = await step("before", () => first + 1);
        parked.get(DBOS.workflowID)();
        return (await DBOS.recv("gate", 3600)) === "approve" ? step("last", () => n + 1) : -1;
      });
      return {
        async start(n) {
          const workflowID = randomUUID();
          const waiting = new Promise((resolve) => parked.set(workflowID, resolve));
          const [handle] = await Promise.all([DBOS.startWorkflow(workflow, { workflowID })(n), waiting]);
          return handle;
        },
        answer: (handle) => DBOS.send(handle.workflowID, "approve", "gate").then(() => handle.getResult()),
      };
    },

    skew(branches, nap) {
      // Steps of concurrent branches have no fixed order, so each branch is a child workflow, as DBOS requires.
      const branch = DBOS.registerWorkflow(
        async (naps) => {
          let last;
          for (const time of naps) last = await step("nap", () => nap(time));
          return last;
        },
        { name: "branch" },
      );
      return launch("skew", async () =>
        (await Promise.all(branches.map((naps) => branch(naps)))).reduce((sum, n) => sum + n, 0),
      );
    },
  };
}
