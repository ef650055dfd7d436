// The server over loopback. Its client is in the same process, so the times include the client's work.
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { Agent, createServer, request } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { getRequestListener } from "@hono/node-server";
import { createHandler } from "../../dist/server/index.js";
import { pool, range } from "../lists.js";
import { fanout, talker, tools } from "./library.js";
import { DONE, PARKED, plant } from "./store.js";

const TOKEN = "a-token-for-the-benchmark-alone";
const WORKFLOWS = {
  done: DONE,
  parked: PARKED,
  say: { inputs: { message: "string" }, steps: { say: { prompt: "${inputs.message}" } } },
};

/** `prepare` gets a function that sends a request, and gives the text of its reply. */
const serving = (size, prepare, setUp) => ({
  size,
  async prepare(size, open, folder) {
    mkdirSync(join(folder, "workflows"));
    for (const [name, workflow] of Object.entries(WORKFLOWS))
      writeFileSync(join(folder, `workflows/${name}.yaml`), JSON.stringify(workflow));
    await setUp?.(open, size);
    const engine = await open({ tools, model: talker });
    const handler = await createHandler(engine, { token: TOKEN });
    const server = createServer(getRequestListener(handler.fetch)).listen(0, "127.0.0.1");
    await once(server, "listening");
    const headers = { authorization: `Bearer ${TOKEN}`, "content-type": "application/json" };
    const to = { host: "127.0.0.1", port: server.address().port, agent: new Agent({ keepAlive: true }), headers };
    const send = async (path, body) => {
      const sent = request({ ...to, path: `/v1/${path}`, method: body ? "POST" : "GET" }).end(JSON.stringify(body));
      return text((await once(sent, "response"))[0]);
    };
    await send("workflows");
    return prepare(send, size, engine);
  },
});

const completing = (run) => (send, size) => async () =>
  (await pool(range(size), 100, () => run(send))).every((reply) => JSON.parse(reply).status === "completed");

export const CASES = {
  "HTTP runs": serving(
    500,
    completing((send) => send("workflows/done/runs?wait=true", {})),
  ),
  "HTTP runs, parked and answered": serving(
    500,
    completing(async (send) => {
      const { questions } = JSON.parse(await send("workflows/parked/runs?wait=true", {}));
      return send(`questions/${questions[0].id}/answer?wait=true`, { action: "approve" });
    }),
  ),
  "HTTP events of a run": serving(1000, async (send, size, engine) => {
    const { id } = await engine.run(fanout(size));
    return async () => (await send(`runs/${id}/events`)).split('"type":"tool.finished"').length === size + 1;
  }),
  "HTTP fork of a run": serving(1000, async (send, size, engine) => {
    const { id } = await engine.run(fanout(size));
    return async () => JSON.parse(await send(`runs/${id}/fork?wait=true`, {})).output === size;
  }),
  "HTTP streamed tokens": serving(10_000, (send, size) => async () => {
    const messages = [{ role: "user", content: String(size) }];
    return (await send("chat/completions", { model: "say", stream: true, messages })).split("word").length === size + 1;
  }),
  "HTTP page of questions, among parked runs": serving(
    10_000,
    (send) => async () => JSON.parse(await send("questions?limit=100")).length === 100,
    (open, size) => plant(open, PARKED, size),
  ),
};
