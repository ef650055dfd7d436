// Requests of the library and of the HTTP handler, each about N things, for counting round trips to the database.
import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { inMemory, tool } from "../../dist/index.js";
import { pool, range } from "../lists.js";
import { echo, talker, tools } from "./library.js";
import { DONE, PARKED } from "./store.js";

const APPROVE = { action: "approve" };
const each = (steps) => ({
  inputs: { items: "array" },
  steps: { all: { each: "inputs.items", concurrency: 100, steps } },
});
const WORKFLOWS = {
  done: DONE,
  parked: PARKED,
  items: each({ one: echo("${item}") }),
  asks: each({ ok: { ask: "Go?" } }),
  gated: { steps: { pay: { ...echo(1), wait: true } } },
  owned: { steps: { ok: { ask: "Go?", approvers: ["owner"] } } },
  quorum: { steps: { ok: { ask: "Go?", approvers: ["admin", "viewer"], quorum: 2 } } },
  announced: { steps: { ok: { ask: "Go?", tags: { announce: "yes" } } } },
  throttled: { steps: { one: { call: "limited" } } },
  queued: { queue: { concurrency: 100 }, ...DONE },
  large: { steps: { one: { call: "large" } } },
  broken: { steps: { one: { call: "broken", idempotent: true } } },
  signalled: { inputs: { key: "string" }, steps: { ok: { ask: "Paid?", correlation: "${inputs.key}" } } },
  remembering: { steps: { say: { prompt: "3", agent: "keeper" } } },
};

/** Writes the workflows, and gives the options of an engine for them. */
export function makeProject(project) {
  mkdirSync(join(project, "workflows"));
  for (const [name, workflow] of Object.entries(WORKFLOWS))
    writeFileSync(join(project, `workflows/${name}.yaml`), JSON.stringify(workflow));
  const more = {
    limited: tool({ throttle: { rate: "1000000/h" }, run: () => 1 }),
    large: () => "x".repeat(20_000),
    broken: () => assert.fail("It is broken."),
  };
  return {
    project,
    tools: { ...tools, ...more },
    model: talker,
    agents: { clerk: {}, keeper: { tools: ["remember"], memory: { recall: 5 } } },
    announce: { ...inMemory(), tags: { announce: "yes" } },
  };
}

export const sender = {
  authenticate({ headers }) {
    const name = headers.get("x-user");
    return { name, roles: [name === "root" ? "admin" : "user"] };
  },
  to:
    (handler) =>
    async (path, body, user = "root") => {
      const headers = { "x-user": user, "content-type": "application/json" };
      const request = { method: body ? "POST" : "GET", headers, body: JSON.stringify(body) };
      const response = await handler.fetch(new Request(`http://localhost/v1/${path}`, request));
      const text = await response.text();
      assert(response.ok, text);
      return text;
    },
};

const atOnce = ({ size }, work) => Promise.all(range(size).map(work));
const say = ({ engine }, session) => engine.chat("clerk", "3", { session, user: "root" });
const chatted = (given) => pool(range(given.size), 1, () => say(given, given.name));
const chats = (given) => atOnce(given, (n) => say(given, `${given.name}-${n}`));
const labelsOf = ({ name }) => ({ labels: { case: name } });
const runsOf = (workflow, options) => (given) =>
  atOnce(given, () => given.engine.run(workflow, {}, { ...labelsOf(given), ...options }));
const withItems =
  (workflow) =>
  ({ engine, size }) =>
    engine.run(workflow, { items: range(size) });
const signalled = (given) => atOnce(given, (n) => given.engine.run("signalled", { key: `${given.name}-${n}` }));
const answerAll = ({ send }, runs) =>
  Promise.all(runs.map(({ questions }) => send(`questions/${questions[0].id}/answer?wait=true`, APPROVE)));
const nothing = () => {};

async function forked({ engine, size }) {
  const run = await engine.run("done");
  await pool(range(size), 1, () => engine.fork(run.id));
  return run;
}

/** `prepare` is not timed. `request` gets what it made. */
const after = (prepare, request) => async (given) => {
  const made = await prepare(given);
  return () => request(given, made);
};
const listing = (prepare, path) => after(prepare, ({ send, size }) => send(`${path}?limit=${size}`));

export const CASES = {
  "Start N runs at once": after(nothing, runsOf("done")),
  "Start N runs at once, in a queue": after(nothing, runsOf("queued")),
  "Start N runs at once, through a throttle": after(nothing, runsOf("throttled")),
  "Start N runs at once that recall memories": after(nothing, runsOf("remembering", { user: "root" })),
  "Start N runs at once that ask, and announce that": after(nothing, async (given) => {
    await runsOf("announced")(given);
    await given.engine.deliver();
  }),
  "Start a run of N items": after(nothing, withItems("items")),
  "Answer one of a run's N questions": after(withItems("asks"), (given, run) => answerAll(given, [run])),
  "Answer N runs at once": after(runsOf("parked"), answerAll),
  "Signal one of N runs": after(signalled, ({ send, name }) => send(`signals/${name}-0`, APPROVE)),
  "Signal N runs at once": after(signalled, (given) =>
    atOnce(given, (n) => given.send(`signals/${given.name}-${n}`, APPROVE)),
  ),
  "Send a message, after N in its session": after(chatted, (given) => say(given, given.name)),
  "Send a message in N sessions at once": after(chats, chats),
  "Read a session's history of N": after(chatted, ({ engine, name }) =>
    engine.sessions.history(name, { user: "root" }),
  ),
  "Load a chat of N messages": after(chatted, ({ send, name }) => send(`chats/clerk/${name}?limit=200`)),
  "Inspect a model call, after N messages": after(chatted, ({ engine }, runs) =>
    engine.inspect(runs.at(-1).id, "reply"),
  ),
  "List N chats": listing(chats, "chats/clerk"),
  "Get N runs at once": after(runsOf("parked"), ({ send }, runs) =>
    Promise.all(runs.map(({ id }) => send(`runs/${id}`))),
  ),
  "Read the events of N items": after(withItems("items"), ({ send }, { id }) => send(`runs/${id}/events`)),
  "List N runs with outputs of 20 KB": listing(runsOf("large"), "runs"),
  "List N runs that wait for a quorum": listing(runsOf("quorum"), "runs"),
  "List a user's questions, among N of others": after(runsOf("owned", { user: "bob" }), ({ send }) =>
    send("questions", undefined, "ann"),
  ),
  "Open the inbox, with N new questions": listing(runsOf("gated"), "inbox"),
  "List N answered gates in the inbox": listing(
    async (given) => answerAll(given, await runsOf("gated")(given)),
    "inbox/history",
  ),
  "Open the overview": after(runsOf("done"), ({ send }) => send("overview")),
  "Fork a run of N items": after(withItems("items"), ({ engine }, { id }) => engine.fork(id)),
  "Fork a run that has N forks": after(forked, ({ engine }, { id }) => engine.fork(id, { from: "one" })),
  "List N forks": after(forked, ({ send }, { id }) => send(`runs/${id}/forks`)),
  "Cancel N waiting runs": after(runsOf("parked"), (given) => given.engine.cancelAll(labelsOf(given))),
  "Cancel N failed runs": after(runsOf("broken"), (given) => given.engine.cancelAll(labelsOf(given))),
  "Resume N runs": after(runsOf("broken"), (given) => given.engine.resumeAll(labelsOf(given))),
  "Migrate N runs, as a dry run": after(runsOf("parked"), ({ engine }, runs) =>
    engine.migrate({ runs: runs.map(({ id }) => id), dryRun: true }),
  ),
  "Erase N runs": after(runsOf("done"), (given) => given.engine.erase(labelsOf(given))),
  "Prune N runs": after(runsOf("remembering", { user: "root" }), ({ engine }) => engine.prune({ olderThan: "0s" })),
};
