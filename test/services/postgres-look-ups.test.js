// A database may be some milliseconds away, so a request about many runs must not send a statement for each.
import { afterAll, expect, onTestFinished, test } from "vitest";
import { createHandler } from "../../dist/server/index.js";
import { open } from "../support/engine.js";
import { startPostgres } from "../support/postgres.js";

const server = await startPostgres({ settings: { shared_preload_libraries: "pg_stat_statements" } });
afterAll(server.stop);
await server.sql("CREATE EXTENSION pg_stat_statements");

const MANY = 90;
const numbers = Array.from({ length: MANY }, (_, n) => n);
const all = (work) => Promise.all(numbers.map(work));

/** Gives the result of a request, which must take far fewer statements than it has runs. */
async function inFewStatements(request) {
  await server.sql("SELECT pg_stat_statements_reset()");
  const result = await request();
  expect(Number(await server.sql("SELECT sum(calls) FROM pg_stat_statements"))).toBeLessThan(MANY / 2);
  return result;
}

/** It replies with all that the user has said. */
const model = {
  specificationVersion: "v2",
  provider: "test",
  modelId: "recap",
  async doGenerate({ prompt }) {
    const text = prompt.flatMap(({ role, content }) => (role === "user" ? content[0].text : [])).join();
    return { content: [{ type: "text", text }], finishReason: "stop", usage: {}, warnings: [] };
  },
};

async function serve() {
  const options = { model, agents: { clerk: {} }, tools: { echo: ({ n }) => n } };
  const engine = await open({ store: await server.database(), ...options });
  const authenticate = ({ headers }) => ({ name: headers.get("user"), roles: [headers.get("role")] });
  const handler = await createHandler(engine, { authenticate, work: false });
  onTestFinished(() => handler.close());
  const get = async (path, user = "ann", role = "user") =>
    (await handler.fetch(new Request(`http://localhost/v1/${path}`, { headers: { user, role } }))).json();
  return { engine, get };
}

test("a long chat is continued, read and loaded whole and in order", async () => {
  const { engine, get } = await serve();
  const session = { session: "s", user: "ann" };
  for (const n of numbers) await engine.chat("clerk", `${n}`, session);
  const replies = numbers.map((n) => numbers.slice(0, n + 1).join());

  const history = await inFewStatements(() => engine.sessions.history("s", { user: "ann" }));
  expect(history.map(({ reply }) => reply)).toEqual(replies);
  const { messages } = await inFewStatements(() => get("chats/clerk/s?limit=200", "ann", "admin"));
  const texts = messages.map(({ parts }) => parts.find(({ type }) => type === "text").text);
  expect(texts).toEqual(numbers.flatMap((n) => [`${n}`, replies[n]]));
  const { output } = await inFewStatements(() => engine.chat("clerk", "last", session));
  expect(output).toBe(`${numbers},last`);
});

test("a conversation is followed past runs with none, and through a journal of several pages", async () => {
  const { engine } = await serve();
  const session = { session: "s" };
  const busy = { loop: 250, steps: { one: { call: "echo", with: { n: "${index}" } } } };
  await engine.chat("clerk", "first", session);
  for (const _ of numbers.slice(0, 25)) await engine.run({ steps: { one: { value: 1 } } }, {}, session);
  await engine.run({ steps: { busy, say: { after: "busy", prompt: "second", history: "session" } } }, {}, session);
  expect((await engine.chat("clerk", "third", session)).output).toBe("first,second,third");
});

test("a user's questions are found among those of others", async () => {
  const { engine, get } = await serve();
  const workflow = { steps: { ok: { ask: "Go?", approvers: ["owner"] } } };
  const runs = await all((n) => engine.run(workflow, {}, { user: n % 30 === 29 ? "ann" : "bob" }));
  const found = await inFewStatements(() => get("questions"));
  expect(found.map(({ run }) => run).sort()).toEqual([29, 59, 89].map((n) => runs[n].id).sort());
});

test("waiting runs are listed, got, migrated and signalled together", async () => {
  const { engine } = await serve();
  const workflow = (ask) => ({
    name: "order",
    inputs: { n: "number" },
    steps: {
      paid: { ask: "Paid?", correlation: "order-${inputs.n}" },
      ship: { after: "paid.approve", ask, approvers: ["ann", "bob"], quorum: 2 },
    },
  });
  const ids = (await all((n) => engine.run(workflow("Ship?"), { n }))).map(({ id }) => id);

  const moved = await inFewStatements(() => engine.migrate({ runs: ids, workflow: workflow("Send?"), dryRun: true }));
  expect(moved.map(({ run, status }) => [run, status])).toEqual(ids.map((id) => [id, "compatible"]));
  const got = await inFewStatements(() => all((n) => engine.get(ids[n])));
  expect(got.map(({ questions }) => questions[0].correlation)).toEqual(numbers.map((n) => `order-${n}`));
  const signalled = await inFewStatements(() => all((n) => engine.signal(`order-${n}`, { action: "approve" })));
  expect(signalled.map(({ run }) => run.id)).toEqual(ids);
  const listed = await inFewStatements(() => engine.list());
  expect(listed.map(({ questions }) => questions[0].path)).toEqual(numbers.map(() => "ship"));
});

test("forks are listed, and a new one reads its siblings, together", async () => {
  const { engine, get } = await serve();
  const { id } = await engine.run({ steps: { one: { call: "echo", with: { n: 1 } } } });
  const forks = [];
  for (const _ of numbers) forks.push((await engine.fork(id)).id);

  const listed = await inFewStatements(() => get(`runs/${id}/forks`, "ann", "admin"));
  expect(listed).toEqual(forks.map((id) => ({ id, status: "completed" })));
  const { questions } = await inFewStatements(() => engine.fork(id, { from: "one" }));
  expect(questions.map(({ kind }) => kind)).toEqual(["unknown-outcome"]);
});
