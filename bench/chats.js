// Listing and loading one user's chats through the handler, on SQLite. Each figure is the median of five requests.
import { join } from "node:path";
import { createEngine } from "../dist/index.js";
import { createHandler } from "../dist/server/index.js";
import { figure, inFolder, machine, median, table, timed } from "./harness.js";
import { pool, range } from "./lists.js";

const TOKEN = "a-token-for-the-benchmark-alone";
const REPLY = { content: [{ type: "text", text: "word ".repeat(100) }], finishReason: "stop", usage: {}, warnings: [] };
const model = { specificationVersion: "v2", provider: "bench", modelId: "echo", doGenerate: async () => REPLY };

console.log(machine());
const row = table(["Messages of the user", "List 100 chats, ms", "Load 50 exchanges, ms"]);
await inFolder(async (project) => {
  const engine = await createEngine({ project, store: join(project, "runs.db"), model, agents: { helper: {} } });
  const say = (session) => engine.chat("helper", "Hello there", { user: "admin", session });
  await pool(range(50), 1, () => say("long"));
  let sent = 50;
  for (const size of [500, 5000]) {
    await pool(range(size - sent), 100, (index) => say(`chat-${size}-${index >> 1}`));
    sent = size;
    const handler = await createHandler(engine, { token: TOKEN, work: false });
    const time = async (path, isWhole) => {
      const request = () =>
        new Request(`http://localhost/v1/chats/${path}`, { headers: { authorization: `Bearer ${TOKEN}` } });
      const get = async () => {
        if (!isWhole(await (await handler.fetch(request())).json())) throw new Error(`${path} gave too little.`);
      };
      const times = [];
      for (const _ of range(5)) times.push(await timed(get));
      return figure(median(times));
    };
    const list = await time("helper", (chats) => chats.length === 100);
    row([figure(size), list, await time("helper/long", ({ messages }) => messages.length === 100)]);
    handler.close();
  }
  await engine.close();
});
