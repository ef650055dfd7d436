import { manualClock, scriptedModel, testEngine } from "holdfast/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import { parse } from "yaml";
import { collector } from "../support/collector.js";
import { eventsOf } from "../support/engine.js";
import { project } from "../support/project.js";

async function engineWith(options = {}) {
  const engine = await testEngine({ project: project().root, ...options });
  onTestFinished(() => engine.close());
  return engine;
}

test("a scripted model gives its texts in order, records its requests, and fails when it has nothing to say", async () => {
  const model = scriptedModel(["First.", { match: "Count", json: { n: 2 } }, "Second."]);
  const engine = await engineWith({ model });
  const run = await engine.run(
    parse(`steps:
      a: { prompt: One, agent: { instructions: Be brief. } }
      b: { prompt: "Two \${steps.a}" }
      c: { prompt: "Count \${steps.b}", schema: { type: object, properties: { n: { type: number } } } }
      d: { prompt: "Four \${steps.c.n}" }`),
  );
  expect(model.requests.map(({ text }) => text.split("\n\n")[0])).toEqual([
    "Be brief.\nOne",
    "Two First.",
    "Count Second.",
    "Four 2",
  ]);
  expect(run.error).toMatchObject({ code: "no_script_entry", path: "d/turn[0]" });
  expect(() => scriptedModel([{ txet: "Hello" }])).toThrow('Did you mean "text"');
});

test("one jump of the clock does all that falls due on the way, each at its own time", async () => {
  const engine = await engineWith({ clock: manualClock("2031-05-01T00:00:00Z") });
  const { id } = await engine.run(
    parse(`steps:
      first: { sleep: 1d }
      ok: { after: first, ask: Well?, timeout: 2d, remind: 20h, default: reject }
      last: { after: ok.reject, sleep: 1d }`),
  );
  await engine.clock.advance("3d23h");
  expect((await engine.get(id)).status).toBe("waiting");
  await engine.clock.advance("1w");
  const times = (await eventsOf(engine, id)).filter(({ type }) => /fired|reminded|answered|completed/.test(type));
  expect(times.map(({ type, at }) => `${at.slice(8, 13)} ${type}`)).toEqual([
    "02T00 timer.fired",
    "02T20 question.reminded",
    "03T16 question.reminded",
    "04T00 question.answered",
    "05T00 timer.fired",
    "05T00 run.completed",
  ]);
  expect(() => engine.clock.advance("2 days")).toThrow("cannot advance");
  expect(() => engine.clock.advance(-1)).toThrow("cannot advance");
});

test("a test engine stores, announces and exports nothing, and calls no model that the project names", async () => {
  const { url, env, requests } = await collector();
  for (const [name, value] of Object.entries({ ...env, OPENAI_BASE_URL: url, OPENAI_API_KEY: "key" }))
    vi.stubEnv(name, value);
  onTestFinished(() => vi.unstubAllEnvs());
  const here = project({ "holdfast.yaml": `{ model: openai/gpt-5, announce: [{ webhook: "${url}" }] }` });
  const engine = await engineWith({ project: here.root });
  expect((await engine.run({ steps: { a: { ask: "Well?" } } })).status).toBe("waiting");
  expect((await engine.run({ steps: { a: { prompt: "Hello" } } })).error.code).toBe("no_script_entry");
  await engine.close();
  expect([requests, here.exists(".holdfast")]).toEqual([[], false]);
});

test("a test engine runs no tool of the project's that it is not allowed, and keeps no memory in its folder", async () => {
  const here = project({
    "holdfast.yaml": "memory: { folder: kept }",
    "tools.mjs": `import fs from "node:fs"; export const pay = () => fs.appendFileSync(import.meta.dirname + "/ledger", "1\\n");`,
  });
  const pay = async (options) =>
    (await engineWith({ project: here.root, ...options })).run({ steps: { a: { call: "pay" } } });
  expect((await pay()).error.message).toContain('name it under "allow"');
  expect([(await pay({ tools: { pay: () => 7 } })).output, here.lines("ledger")]).toEqual([7, []]);
  expect([(await pay({ allow: ["pay"] })).status, here.lines("ledger")]).toEqual(["completed", ["1"]]);

  const engine = await engineWith({ project: here.root, allow: ["remember"] });
  const { status } = await engine.run({ steps: { a: { call: "remember", with: { agent: "a", text: "A fact." } } } });
  expect([status, here.exists("kept")]).toEqual(["completed", false]);
});
