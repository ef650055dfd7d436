import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { scriptedModel } from "holdfast/testing";
import { expect } from "vitest";
import { open } from "../support/engine.js";
import { eventually, project } from "../support/project.js";

const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

export const FILES = {
  "tools.mjs": `
    export const lookup = ({ account }) => account;
    export const bulky = ({ who }) => (who + " ").repeat(8000);
    export const unreachable = () => { throw new Error("Down."); };`,
  "workflows/help.yaml": {
    inputs: { who: "string", image: "string" },
    labels: { customer: "${inputs.who}" },
    state: { seen: "${inputs.who}" },
    steps: {
      reply: { prompt: "Greet ${inputs.who}", attach: { data: "${inputs.image}" }, history: "session" },
      fact: { call: "remember", with: { agent: "clerk", text: "${inputs.who} likes tea" } },
      passing: { call: "remember", with: { agent: "clerk", text: "${inputs.who} is cross", retention: "session" } },
      file: { call: "save_artifact", with: { name: "${inputs.who}", content: "Of ${inputs.who}" } },
      pad: { call: "scratchpad", with: { agent: "clerk", text: "Ask ${inputs.who}" } },
      saved: { call: "save_state", with: { name: "own" } },
      named: { call: "save_state", with: { name: "profile", session: "${inputs.who}-profile" } },
      rated: { ask: "Good?", show: "${steps.reply}", learn: true, correlation: "${inputs.who}-rating" },
    },
  },
  "workflows/endless.yaml": {
    inputs: { who: "string", n: { type: "number", default: 0 } },
    labels: { customer: "${inputs.who}" },
    steps: {
      fact: { if: "inputs.n == 0", call: "remember", with: { agent: "other", text: "${inputs.who} came first" } },
      again: { after: "fact", continue: { with: { who: "${inputs.who}", n: 1 } } },
      large: { if: "inputs.n == 1", call: "bulky", with: { who: "${inputs.who}" } },
      asked: { after: "large", ask: "Is ${inputs.who} done?" },
    },
  },
  "workflows/balance.yaml": {
    inputs: { who: "string" },
    labels: { customer: "${inputs.who}" },
    queue: { key: "${inputs.who}" },
    steps: { found: { call: "lookup", with: { account: "${inputs.who}" } } },
  },
};

const SETTINGS = {
  tools: { lookup: { throttle: { rate: "1/h", key: "${args.account}" } } },
  announce: [{ deliver: "unreachable", only: ["created"], runs: ["failed"] }],
};

export async function world(store, settings = {}, options = {}, env = {}) {
  const dotenv = Object.entries(env).map((pair) => pair.join("="));
  const files = { ...FILES, "holdfast.yaml": { ...SETTINGS, ...settings }, ".env": dotenv.join("\n") };
  const here = project(files, { HOLDFAST_DATABASE_URL: store });
  const model = scriptedModel(({ text }) => `Hello. ${text}`);
  return { here, engine: await open({ project: here.root, store, model, ...options }) };
}

/** Gives a customer something in every table. All of it holds their name, and every run has it as its label. */
export async function fill(engine, who, send, user = who) {
  const image = Buffer.concat([Buffer.from(PIXEL, "base64"), Buffer.from(who)]).toString("base64");
  const as = (id, more) => ({ id: `${who}-${id}`, user: user ?? undefined, ...more });
  const rate = (id) => engine.signal(`${who}-rating`, { action: "approve", text: `${who} is polite` }, { id, by: who });
  for (const id of ["first", "second"]) {
    await engine.run("help", { who, image }, as(id, { session: `${who}-chat` }));
    expect((await rate(`${who}-${id}`)).run).toMatchObject({ status: "completed" });
  }
  await engine.fork(`${who}-first`, { id: `${who}-fork` });
  await engine.run("help", { who, image }, as("alone"));
  await rate(`${who}-third`);
  expect((await rate(`${who}-early`)).status).toBe("kept");
  await engine.run("endless", { who }, as("endless"));
  for (const id of ["looked", "throttled", "queued"]) await engine.start("balance", { who }, as(id));
  const labels = { customer: who };
  await engine.run({ steps: { no: { fail: `${who} is unknown` } } }, {}, as("failed", { labels }));
  await engine.run({ steps: { nap: { sleep: "30d" } } }, {}, as("asleep", { labels }));
  // A run can end with a message unread.
  await send(`INSERT INTO main.inbox SELECT key, 1, '"${who}"' FROM main.runs WHERE id = '${who}-failed'`);
  // So can one with a piece of its reply still on its way to a reader.
  await send(`INSERT INTO main.reply_pieces (run, seq, writer, at, body)
    SELECT key, 1, 'gone', ${Date.now() + 3_600_000}, '"${who}"' FROM main.runs WHERE id = '${who}-failed'`);
  // An eval of recorded runs keeps rows and model calls that come from them.
  const ofRun = `key, '"${who}"' FROM main.runs WHERE id = '${who}-failed'`;
  await send(`INSERT INTO main.eval_rows SELECT '${who}', 1, 0, 0, ${ofRun}`);
  await send(`INSERT INTO main.eval_calls SELECT '${who}', ${Date.now()}, ${ofRun}`);
  for (const [id, type] of Object.entries({ throttled: "throttle", queued: "queue" }))
    await eventually(() =>
      engine.get(`${who}-${id}`).then((run) => run.status === "waiting" && run.waitingFor?.type === type),
    );
}

/** The files beneath a folder whose path or bytes hold this text. */
export function filesWith(text, folder) {
  const entries = existsSync(folder) ? readdirSync(folder, { recursive: true, withFileTypes: true }) : [];
  return entries.flatMap((entry) => {
    const path = join(entry.parentPath, entry.name);
    return path.includes(text) || (entry.isFile() && readFileSync(path).includes(text)) ? path : [];
  });
}
