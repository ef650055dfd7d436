// A project that puts a marker into every column and file that holds what a user, a model or a tool wrote.
import { createHash, randomBytes } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { tool } from "holdfast";
import { expect } from "vitest";
import { parse } from "yaml";
import { z } from "zod";
import { open as openStore } from "../stores/contract.js";
import { open } from "../support/engine.js";
import { call, obedient } from "../teams/model.js";

export const newKey = () => randomBytes(32).toString("base64");

/** One word, which no index splits or stems. */
export const MARKER = "zqxsecret";
const marked = (what) => `${MARKER}${what}7`;
const sha256 = (text) => createHash("sha256").update(text).digest("hex");

const ATTACHED = `%PDF-1.7 ${marked("attached")}`;
const SAVED = `${marked("saved")} in an artifact`;
const NOTE = `Prefers refunds to the ${marked("card")} card`;
const DOCUMENT = `# Shipping\nParcels travel by ${marked("courier")}.`;
export const ANN = { user: "ann", session: "chat" };
const CLERK = { agent: "clerk", user: "ann" };

/** What must not be found: the marker, and the plain hashes by which someone could confirm a guess. */
export const SECRETS = [
  MARKER,
  sha256(ATTACHED),
  sha256(SAVED),
  // A document's edition: the version of the reader, the hash of the file, and the embedder.
  sha256(JSON.stringify([`1 ${sha256(DOCUMENT)}`, null])).slice(0, 20),
  sha256(JSON.stringify([NOTE, []])).slice(0, 20),
];

const DOCUMENT_FILE = `${marked("source")}.md`;
export const FILES = { [DOCUMENT_FILE]: DOCUMENT };
const SOURCES = [{ source: DOCUMENT_FILE }];
const LOGIN = JSON.stringify({ token: marked("token") });

const WORKFLOWS = {
  order: `
inputs: { customer: string }
queue: { key: "\${inputs.customer}" }
steps:
  held: { call: echo, with: { text: "${marked("definition")} \${inputs.customer}" } }
  paid: { after: held, ask: "Has \${inputs.customer} paid?", actions: [paid], correlation: "pay:\${inputs.customer}" }
output: \${steps.held}, \${steps.paid.text}`,
  failing: `
steps:
  held: { call: echo, with: { text: ${marked("held")} }, undo: { call: broken } }
  stop: { after: held, fail: ${marked("error")} }`,
  quorum: `
steps:
  long: { call: long }
  paid: { after: long, call: echo, with: { text: ${marked("gated")} }, wait: { approvers: [finance], quorum: 3 } }`,
  limited: `
steps:
  found: { call: limited, with: { text: ${marked("account")} } }`,
  attach: `
steps:
  first: { prompt: Look, attach: "data:application/pdf;base64,${Buffer.from(ATTACHED).toString("base64")}" }`,
  endless: `
inputs: { last: { type: string, default: none } }
steps:
  heard: { ask: Next?, actions: [more, close], correlation: feed }
  next: { after: heard.more, continue: { with: { last: "\${steps.heard.text}" } } }
output: \${inputs.last}`,
};
const workflow = (name) => ({ name, ...parse(WORKFLOWS[name]) });

/** An engine for the project. `calls` gets the key of each call of a tool. */
export async function engineOn(store, keys, { calls = [], ...options } = {}) {
  const input = z.object({ text: z.string() });
  const echo = ({ text }, { key }) => calls.push(key) && text;
  const tools = {
    echo: tool({ input, run: echo }),
    limited: tool({ input, throttle: { rate: "1/h", key: ({ text }) => text }, run: echo }),
    long: () => marked("long").repeat(3000),
    broken() {
      throw new Error(marked("undo"));
    },
  };
  const deliver = () => Promise.reject(new Error("It stays in the outbox."));
  return open({
    store,
    tools,
    model: obedient(),
    agents: { clerk: { tools: ["remember", "recall", "save_artifact", "echo"], memory: {} } },
    announce: [{ deliver }],
    secrets: keys ? { HOLDFAST_ENCRYPTION_KEY: keys } : {},
    ...options,
  });
}

const CUSTOMER = marked("customer");
const vote = async (engine, by) => {
  const [{ id }] = (await engine.get("quorum")).questions;
  return engine.answer(id, { action: "approve", text: marked(by) }, { by, roles: ["finance"] });
};

/** Leaves runs ended, waiting and queued. */
export async function begin(engine, store, keys) {
  const evals = await engine.internal.evals();
  await evals.begin("ev_1", Date.now());
  await evals.saveCall(MARKER, undefined, JSON.stringify(MARKER));
  await evals.addRows("ev_1", [{ number: 1, run: null, changed: false, failed: false, row: { text: MARKER } }]);
  await evals.finish({ id: "ev_1", name: MARKER });
  for (const id of ["order-1", "order-2"]) await engine.run(workflow("order"), { customer: CUSTOMER }, { id });
  await engine.signal(`pay:${marked("early")}`, { action: "paid", text: marked("kept") }, { id: marked("event") });
  await engine.run(workflow("failing"), {}, { id: "failing" });
  await engine.run(workflow("quorum"), {}, { id: "quorum" });
  await vote(engine, "kim");
  for (const id of ["limited-1", "limited-2"]) await engine.run(workflow("limited"), {}, { id });
  await engine.run(workflow("attach"), {}, { id: "attach" });
  await engine.run(workflow("endless"), {}, { id: "endless" });
  await engine.signal("feed", { action: "more", text: marked("generation") }, { id: "first" });
  const saving = call(["remember", { text: NOTE }], ["save_artifact", { name: marked("name"), content: SAVED }]);
  await engine.chat("clerk", saving, ANN);
  await engine.artifacts.put("empty", new Uint8Array(1), ANN);
  await engine.memory.ingest(DOCUMENT_FILE, { agent: "clerk", shared: true });
  await engine.run(workflow("order"), { customer: marked("other") }, { id: "cancelled" });
  await engine.run({ steps: { one: { value: marked("queued") } } }, {}, { id: "queued", detach: true });
  await engine.close();
  const opened = await openStore(store, undefined, keys);
  await opened.post("cancelled", { type: "run.cancelled", by: marked("canceller") });
  await opened.addNotice({ announcer: "gone", subject: "schedule:order:", body: marked("alert") });
  await opened.claim({ run: "queued", horizon: Date.now(), revive: false });
  await opened.release("queued", "running", { code: "code_changed", message: marked("held") });
  // What a run that cited a document leaves, and a sign-in to an MCP server.
  const { database } = opened;
  const sources = database.cipher.seal("runs.sources", ["attach"], JSON.stringify(SOURCES));
  await database.write("UPDATE main.runs SET sources = ? WHERE id = 'attach'", [sources]);
  const server = database.cipher.hash("mcp-login", marked("server"));
  await database.write("INSERT INTO main.mcp_logins VALUES (?, '1', NULL, 0, ?)", [
    server,
    database.cipher.seal("mcp_logins.body", [server], LOGIN),
  ]);
  await opened.close();
}

/** Takes up all that `begin` left. It lists every call, so a repeated one fails it. */
export async function finish(store, keys, options) {
  const calls = [];
  const engine = await engineOn(store, keys, { ...options, calls });
  expect((await engine.get("order-2")).waitingFor).toEqual({ type: "queue", key: CUSTOMER, place: 1 });
  expect((await engine.run(workflow("order"), { customer: CUSTOMER }, { id: "order-3" })).waitingFor.place).toBe(2);
  const { run } = await engine.signal(`pay:${CUSTOMER}`, { action: "paid", text: "by card" });
  expect(run).toMatchObject({ id: "order-1", output: `${marked("definition")} ${CUSTOMER}, by card` });
  expect((await engine.resume("order-2")).questions).toMatchObject([{ correlation: `pay:${CUSTOMER}` }]);

  const again = await engine.signal(`pay:${marked("early")}`, { action: "paid" }, { id: marked("event") });
  expect(again.status).toBe("duplicate");
  const early = await engine.run(workflow("order"), { customer: marked("early") }, { id: "early" });
  expect(early.output).toContain(marked("kept"));
  expect((await engine.signal("feed", { action: "more" }, { id: "first" })).status).toBe("duplicate");
  expect((await engine.signal("feed", { action: "close" })).run.output).toBe(marked("generation"));

  expect(JSON.stringify(await engine.get("failing"))).toMatch(new RegExp(`${marked("undo")}.*${marked("error")}`));
  await expect(vote(engine, "kim")).rejects.toMatchObject({ code: "already_answered" });
  await vote(engine, "lee");
  expect((await vote(engine, "max")).output).toBe(marked("gated"));
  const { waitingFor } = await engine.run(workflow("limited"), {}, { id: "limited-3" });
  expect(waitingFor).toEqual({ type: "throttle", key: `limited:${marked("account")}`, place: 2 });
  expect((await engine.resume("cancelled")).status).toBe("cancelled");
  expect((await engine.resume("queued")).output).toBe(marked("queued"));

  const texts = async (query) => (await engine.memory.search(query, CLERK)).map(({ text }) => text);
  expect([await texts("refunded"), await texts("parcel"), await texts("nothing")]).toEqual([[NOTE], [DOCUMENT], []]);
  const { id } = await engine.memory.add(NOTE, CLERK);
  expect(await engine.memory.forget({ ...CLERK, id })).toBe(1);
  expect(await texts("refunded")).toEqual([]);
  expect(await engine.memory.forget({ agent: "clerk", shared: true, source: DOCUMENT_FILE })).toBe(1);
  expect((await engine.artifacts.get(marked("name"), ANN)).content).toBe(SAVED);
  expect((await engine.artifacts.list(ANN)).map(({ name }) => name)).toEqual(["empty", marked("name")]);
  expect(JSON.stringify(await engine.sessions.history("chat", { user: "ann" }))).toContain(NOTE);

  const opened = await openStore(store, undefined, keys);
  expect(Buffer.from(await opened.content(sha256(ATTACHED))).toString()).toBe(ATTACHED);
  const notices = await opened.takeNotices({ announcers: ["gone"], now: 1, until: 2, limit: 9 });
  expect(notices).toMatchObject([{ body: marked("alert") }]);
  expect((await engine.list()).find(({ id }) => id === "attach").sources).toEqual(SOURCES);
  const server = opened.database.cipher.hash("mcp-login", marked("server"));
  const [login] = await opened.database.read("SELECT body FROM main.mcp_logins WHERE id = ?", [server]);
  expect(opened.database.cipher.open("mcp_logins.body", [server], login.body)).toBe(LOGIN);
  expect(calls).toEqual(["order-2/held", "early/held", "quorum/paid"]);
  await engine.close();
}

/** Those of the secrets that these bytes hold, as they are or in hex, which is how a dump shows bytes. */
export function secretsIn(bytes, secrets = SECRETS) {
  return secrets.filter((secret) => bytes.includes(secret) || bytes.includes(Buffer.from(secret).toString("hex")));
}

/** The names and contents of all files beneath a folder. */
export function bytesBeneath(folder) {
  const files = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  return Buffer.concat(
    files.flatMap(({ parentPath, name }) => [
      Buffer.from(join(parentPath, name)),
      readFileSync(join(parentPath, name)),
    ]),
  );
}
