import { setTimeout as delay } from "node:timers/promises";
import { expect } from "vitest";
import { eventually, project } from "../support/project.js";
import { all, eventsIn, served, shop } from "./support.js";

const CLIENTS = 12;
const STEPS = 5;

function files() {
  const step = (n) => [
    `s${n}`,
    { call: "add", idempotent: true, with: { n: n === 0 ? "${inputs.n}" : `\${steps.s${n - 1}}` } },
  ];
  return {
    ...shop(),
    "workflows/chain.yaml": {
      inputs: { n: "number" },
      functions: "../add.mjs",
      steps: Object.fromEntries(Array.from({ length: STEPS }, (_, n) => step(n))),
    },
    "add.mjs": `
      import { appendFileSync, existsSync } from "node:fs";
      import { setTimeout } from "node:timers/promises";
      export async function add({ n }, { key, runId }) {
        appendFileSync("calls", key + "\\n");
        if (existsSync("hold")) {
          appendFileSync("held", runId + "\\n");
          await new Promise(() => {});
        }
        await setTimeout(20);
        return n + 1;
      }`,
  };
}

/** Kills `holdfast serve` twice while clients start runs and follow them. No client sends an accepted run again. */
export async function surviveKills(env = {}) {
  const home = project(files(), env);
  let server = await served(home);
  let stopping = false;
  let rejoined = 0;
  const streamed = new Map();
  const insist = async (attempt) => {
    for (const end = Date.now() + 90_000; ; await delay(20)) {
      try {
        return await attempt();
      } catch (error) {
        if (Date.now() > end) throw error;
      }
    }
  };
  const client = async (name) => {
    for (let n = 0; !stopping; n++) {
      const id = `${name}-${n}`;
      const signal = () => AbortSignal.timeout(20_000);
      const { status } = await insist(() =>
        server.send("/v1/workflows/chain/runs", { body: { id, inputs: { n } }, signal: signal() }),
      );
      expect(status).toBe(202);
      const events = [];
      streamed.set(id, { n, events });
      await insist(async () => {
        if (events.at(-1)?.type === "run.completed") return;
        const headers = { "last-event-id": events.at(-1)?.sentAs ?? "0" };
        const response = await server.raw(`/v1/runs/${id}/events`, { headers, signal: signal() });
        if (events.length > 0) rejoined++;
        for await (const event of eventsIn(response)) events.push(event);
        expect(events.at(-1).type).toBe("run.completed");
      });
    }
  };
  const clients = Promise.all(Array.from({ length: CLIENTS }, (_, index) => client(`c${index}`)));
  for (const _ of [1, 2]) {
    const before = streamed.size;
    await eventually(() => streamed.size > before + 2 * CLIENTS);
    // A call that never returns keeps its run's stream open, so the kill is sure to cut one.
    home.write({ hold: "" });
    await eventually(() => home.lines("held").some((id) => streamed.get(id)?.events.length > 0));
    server.child.kill("SIGKILL");
    await server.done;
    for (const file of ["hold", "held"]) home.remove(file);
    server = await served(home);
  }
  stopping = true;
  await clients;

  expect(rejoined).toBeGreaterThan(0);
  expect((await server.get("/v1/runs?limit=1000")).body).toHaveLength(streamed.size);
  let begun = 0;
  for (const [id, { n, events }] of streamed) {
    expect(events).toEqual(await all(eventsIn(await server.raw(`/v1/runs/${id}/events`))));
    expect(events.filter(({ type }) => type === "run.completed")).toMatchObject([{ output: n + STEPS }]);
    expect(events.filter(({ type }) => type === "tool.finished")).toHaveLength(STEPS);
    begun += events.filter(({ type }) => type === "tool.started").length;
  }
  // Only a call that was in flight at a kill is made again, under its first key.
  expect(new Set(home.lines("calls")).size).toBe(streamed.size * STEPS);
  expect(home.lines("calls").length).toBeLessThanOrEqual(begun);
  expect(begun).toBeLessThanOrEqual(streamed.size * STEPS + 2 * CLIENTS);
}
