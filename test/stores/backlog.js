import { setTimeout as delay } from "node:timers/promises";
import { expect, test } from "vitest";
import { open } from "../support/engine.js";
import { eventually } from "../support/project.js";
import { KEY, vendor } from "../support/vendor.js";
import { open as openStore } from "./contract.js";

const TALK = {
  inputs: { talk: "boolean" },
  steps: { talk: { if: "inputs.talk", prompt: "Hello", model: "anthropic/claude-sonnet-4-5" } },
};

/** What a backlog that a worker cannot drive costs it. `locate` gives the location of a new, empty store. */
export function backlogContract(locate) {
  async function backlog(size, workflow, inputs, tools) {
    const store = await locate();
    const { database } = await openStore(store);
    const number = async (query) => Number((await database.read(query, []))[0].n);
    const engine = await open({ store, tools });
    await Promise.all(
      Array.from({ length: size }, (_, n) => engine.start(workflow, inputs, { id: `r${n}`, detach: true })),
    );
    const errors = [];
    return {
      engine,
      errors,
      /** How often runs of the backlog have been claimed. */
      tries: () => number("SELECT sum(epoch - 1) AS n FROM main.runs WHERE id LIKE 'r%'"),
      untried: () => number("SELECT count(*) AS n FROM main.runs WHERE epoch = 1"),
      completed: () => number("SELECT count(*) AS n FROM main.runs WHERE status = 'completed'"),
      async worker(options) {
        const worker = await open({ store, ...options });
        void worker.work({ concurrency: 20, onError: ({ code }) => errors.push(code) });
        return worker;
      },
    };
  }

  test("runs that need a missing key make way for another workflow's, however many they are", async () => {
    const { engine, tries, worker } = await backlog(3000, TALK, { talk: true }, { tries: () => 0 });
    await engine.start({ steps: { one: { call: "tries" } } }, {}, { id: "healthy", detach: true });
    await worker({ tools: { tries } });
    await eventually(async () => (await engine.get("healthy")).status === "completed");
    expect((await engine.get("healthy")).output).toBeLessThan(1000);
  });

  test("each is tried once, one that needs no key completes, and a worker with the key finishes the rest", async () => {
    const { engine, errors, tries, untried, completed, worker } = await backlog(200, TALK, { talk: true });
    await engine.start(TALK, { talk: false }, { id: "healthy", detach: true });
    await worker();
    await eventually(async () => (await untried()) === 0 && (await completed()) === 1);
    await delay(1000);
    expect(await tries()).toBeLessThan(250);
    expect(errors).toEqual(["missing_key"]);
    expect(await engine.internal.due()).toHaveLength(200);
    expect((await engine.cancel("r0")).status).toBe("cancelled");

    const { url } = await vendor(["Hi"]);
    await worker({ apiKey: KEY, baseURL: `${url}/v1` });
    await eventually(async () => (await completed()) === 200);
  });

  test("runs whose code is missing are not tried one by one, and a worker with the code finishes them", async () => {
    const tools = { special: () => 42 };
    const { engine, tries, completed, worker } = await backlog(
      2500,
      { steps: { one: { call: "special" } } },
      {},
      tools,
    );
    await engine.start({ steps: { one: { value: 1 } } }, {}, { detach: true });
    await worker();
    await eventually(async () => (await completed()) === 1);
    expect(await tries()).toBeLessThan(100);
    await worker({ tools });
    await eventually(async () => (await completed()) === 2501);
  });

  test("two workers that cannot drive a backlog do not pass it to and fro", async () => {
    const { errors, tries, untried, worker } = await backlog(100, { steps: { talk: { prompt: "Hello" } } }, {});
    await Promise.all([worker(), worker()]);
    await eventually(async () => (await untried()) === 0 && errors.length === 2);
    await delay(3000);
    expect(errors).toEqual(["no_model", "no_model"]);
    expect(await tries()).toBeLessThan(600);
  });
}
