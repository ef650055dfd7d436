import { readFileSync } from "node:fs";
import { join } from "node:path";
import { tool } from "holdfast";
import { afterAll, beforeAll, expect, test } from "vitest";
import { z } from "zod";
import { eventsOf, open } from "../support/engine.js";
import { project, REPOSITORY } from "../support/project.js";

/** Small, so that a conversation outgrows it in seconds. */
export const WINDOW = 1024;

const FILES = {
  "invoice.pdf": readFileSync(join(REPOSITORY, "examples/invoices/tests/invoice.pdf")),
  "console.png": readFileSync(join(REPOSITORY, "docs/images/console.png")),
};

export const ask = (prompt, keys = {}) => ({ steps: { a: { prompt, temperature: 0, max_tokens: 80, ...keys } } });
const sentences = (count) => "The parcel left the depot on Monday and arrived two days later. ".repeat(count);

/**
 * What must hold on a real server, whatever its model says. A test that needs a tool call asks again, with another seed,
 * until the model has made one. Gives `engineOn`, for the tests of one server.
 */
export function modelContract(start) {
  let server;
  beforeAll(async () => {
    server = await start(WINDOW);
  });
  afterAll(() => server?.stop());

  const projectOn = (settings = {}, files = {}) => {
    const env = Object.entries(server.env).map(([name, value]) => `${name}=${value}\n`);
    const all = { model: server.model, ...server.settings, ...settings };
    return project({ ".env": env.join(""), "holdfast.yaml": all, ...files });
  };
  const engineOn = (options, settings) => open({ project: projectOn(settings).root, ...options });
  const ofType = async (engine, run, type) => (await eventsOf(engine, run.id)).filter((event) => event.type === type);
  const seeded = (seed) => ({ temperature: seed === 0 ? 0 : 0.7, params: { seed } });

  async function firstThat(holds, attempt) {
    for (let seed = 0; seed < 4; seed++) {
      const run = await attempt(seeded(seed));
      if (await holds(run)) return run;
    }
    throw new Error("In four tries the model never made the call.");
  }

  test("a streamed reply is the reply, and is counted", async () => {
    const engine = await engineOn();
    const heard = [];
    engine.on((event) => event.type === "model.delta" && event.kind === "text" && heard.push(event.text), {
      deltas: true,
    });
    const run = await engine.run(ask("Name three colours, in one short sentence."));
    expect([run.error, heard.join("").trim()]).toEqual([null, run.output.trim()]);
    expect(heard.length).toBeGreaterThan(1);
    expect(run.usage.input).toBeGreaterThan(10);
    expect(run.usage.output).toBeGreaterThanOrEqual(heard.length);
  });

  test("a reply that its length limit cuts off is no answer", async () => {
    const run = await (await engineOn()).run(ask("Write a long story about a harbour.", { max_tokens: 4 }));
    expect([run.error?.code, run.output]).toEqual(["reply_cut_off", null]);
  });

  test("a cancel ends a stream, and the server then answers the next request", async () => {
    const engine = await engineOn();
    const stop = new AbortController();
    let heard = 0;
    engine.on((event) => event.type === "model.delta" && ++heard === 3 && stop.abort(), { deltas: true });
    const story = ask("Write a very long story about a harbour.", { max_tokens: 800 });
    const run = await engine.run(story, {}, { signal: stop.signal });
    expect([run.status, await ofType(engine, run, "model.finished")]).toEqual(["cancelled", []]);
    expect(heard).toBeLessThan(100);
    expect((await (await engineOn()).run(ask("Say yes, and nothing else."))).status).toBe("completed");
  });

  test("the server holds a reply to its schema, against the prompt's wish", async () => {
    const Stock = z.object({ colour: z.enum(["red", "green"]), count: z.int().min(1).max(9) });
    const engine = await engineOn({ tools: { Stock } });
    const run = await engine.run(ask("We have 500 blue cups. Give their colour and count.", { schema: "Stock" }));
    expect([run.error, Stock.safeParse(run.output).success]).toEqual([null, true]);
    expect(await ofType(engine, run, "model.finished")).toHaveLength(1);
  });

  test("a route gives one of its outcomes, and only that branch runs", async () => {
    const to = { refund: "Wants money back", other: "Anything else" };
    const branch = (name) => ({ after: `kind.${name}`, value: name });
    const steps = { kind: { route: "I want my money back.", to }, a: branch("refund"), b: branch("other") };
    const engine = await engineOn();
    const run = await engine.run({ steps });
    expect(Object.keys(to)).toContain(run.output);
    expect(await ofType(engine, run, "route.chosen")).toMatchObject([{ outcome: run.output, by: "model" }]);
  });

  test("a tool gets valid arguments, and its result reaches the model", async () => {
    const calls = [];
    const look_up = tool({
      description: "Get the status of an order",
      input: z.object({ order: z.string() }),
      run: (args) => calls.push(args) && "Delivered to locker 7431",
    });
    const engine = await engineOn({ tools: { look_up } });
    const run = await firstThat(
      ({ status }) => calls.length > 0 && status === "completed",
      (keys) => {
        calls.length = 0;
        return engine.run(ask("Look up the status of order A-17.", { tools: ["look_up"], turns: 4, ...keys }));
      },
    );
    expect(await ofType(engine, run, "tool.finished")).toHaveLength(calls.length);
    for (const args of calls) expect(args).toEqual({ order: expect.any(String) });
    // The server's count grows by the call as well as by its result, so its chat template dropped neither.
    const [first, second] = await ofType(engine, run, "model.finished");
    expect(second.usage.input - first.usage.input).toBeGreaterThan(first.usage.output);
    expect(run.output).not.toContain("<tool_call>");
  });

  test("a gated call waits, and another process makes it once, as it was approved", async () => {
    const here = projectOn(
      {},
      {
        "tools.mjs": `import { appendFileSync } from "node:fs";
          import { readFileSync } from "node:fs";
import { join } from "node:path";
import { tool } from "holdfast";
          import { z } from "zod";
          export const refund = tool({
            description: "Refund an order",
            input: z.object({ order: z.string(), amount: z.number() }),
            wait: { approvers: ["finance"] },
            run: (args) => (appendFileSync("ledger", JSON.stringify(args) + "\\n"), "Refunded"),
          });`,
      },
    );
    const run = await firstThat(
      ({ status }) => status === "waiting",
      async (keys) => {
        here.write({ "pay.yaml": ask("Refund 40 on order A-17.", { tools: ["refund"], turns: 4, ...keys }) });
        return (await here.json("run", "pay.yaml")).json;
      },
    );
    const [{ id, question }] = run.questions;
    expect(here.lines("ledger")).toEqual([]);
    await here.holdfast("answer", id, "approve", "--as", "finance");
    expect(here.lines("ledger").map(JSON.parse)).toEqual([question.args]);
  });

  test("a session is sent its past, and goes on when that has outgrown the window", async () => {
    const engine = await engineOn();
    const workflow = { inputs: { message: "string" }, ...ask("${inputs.message}", { history: "session" }) };
    const runs = [];
    for (let turn = 0; turn < 4; turn++) {
      const message = `${sentences(24)}\nThat was note ${turn}. Reply with the one word OK.`;
      runs.push(await engine.run(workflow, { message }, { session: "long" }));
    }
    expect(runs.map(({ error }) => error)).toEqual([null, null, null, null]);
    const sent = await Promise.all(
      runs.map(async (run) => (await ofType(engine, run, "model.finished")).at(-1).usage.input),
    );
    expect(sent[1]).toBeGreaterThan(sent[0] + 24 * 12);
    expect(Math.max(...sent)).toBeLessThan(WINDOW);
    // Holdfast made the room, and said so. A server that dropped the oldest message would have said nothing.
    expect((await ofType(engine, runs[3], "warning")).map(({ code }) => code)).toContain("context_compacted");
  });

  test("a prompt that is larger than the window is not answered from a part of it", async () => {
    const run = await (await engineOn()).run(ask(`${sentences(100)}\nReply with the one word OK.`, { max_tokens: 4 }));
    expect(run.error).toMatchObject({ code: "context_overflow", message: expect.stringContaining(`${WINDOW}`) });
  });

  test.each(Object.keys(FILES))("a model that reads only text is not left to make up what %s holds", async (file) => {
    const engine = await open({ project: projectOn({}, FILES).root });
    const run = await engine.run(ask("Describe it in three words.", { attach: file }));
    expect([run.error?.code, run.output]).toEqual([expect.stringMatching(/^(request_refused|model_failed)$/), null]);
  });

  test("an embedding finds a memory that shares no word with the query, and takes a long one", async () => {
    const { memory } = await engineOn({}, { memory: { embedding: server.embedding } });
    const scope = { agent: "support" };
    for (const text of ["Prefers oolong tea", "Lives in Lisbon", "Pays by bank transfer", sentences(120)])
      await memory.add(text, scope);
    expect((await memory.search("favourite hot drink", scope))[0].text).toBe("Prefers oolong tea");
  });

  test("doctor --call passes what the server guarantees, and fails if any check does", async () => {
    const { code, json } = await projectOn().json("doctor", "--call");
    const passed = json.checks.flatMap(({ name, problem }) => (problem ? [] : name));
    expect(passed).toEqual(expect.arrayContaining(["reply", "streaming", "schema"]));
    expect(code).toBe(passed.length === json.checks.length ? 0 : 1);
  });

  return engineOn;
}
