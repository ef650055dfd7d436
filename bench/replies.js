// Measures a reply's way from a model to the AI SDK's chat client, through the server that makes the call and through
// another, and what the relay costs a worker when nobody reads. With --postgres it uses that store.
import assert from "node:assert/strict";
import { createEngine } from "../dist/index.js";
import { startPostgres } from "../test/support/postgres.js";
import { delaysOf, percentiles, sendMessage, withFleet } from "./fleet.js";
import { figure, machine, median, sample, table } from "./harness.js";
import { range } from "./lists.js";

const WORDS = 200;
const REPLIES = 50;

/** In a process of its own: prints the processor time of a reply that nobody reads. */
async function unread(project) {
  const engine = await createEngine({ project });
  const round = () => Promise.all(range(REPLIES).map(() => engine.run("talk", { message: "Hi" })));
  await round();
  const before = process.cpuUsage();
  await round();
  const { user, system } = process.cpuUsage(before);
  console.log((user + system) / 1000 / REPLIES);
  await engine.close();
}

async function measure(envOf) {
  const row = table([
    "Replies at once",
    "Read through",
    "A word's delay, ms: median / 99% / most",
    "First word",
    "End",
  ]);
  await withFleet({ env: await envOf(), words: WORDS }, async ({ serve }) => {
    const [maker, other] = [await serve(), await serve()];
    let chats = 0;
    const reply = async (through) => {
      const id = `chat-${chats++}`;
      const chunks = await sendMessage(maker, id);
      if (through !== maker) await chunks.cancel();
      const delays = await delaysOf(through === maker ? chunks : await sendMessage(through, id));
      assert.equal(delays.words.length, WORDS);
      return delays;
    };
    await reply(other);
    for (const atOnce of [1, 20])
      for (const through of [maker, other]) {
        const all = await Promise.all(range(atOnce).map(() => reply(through)));
        const [first, end] = [median(all.map(({ words }) => words[0])), median(all.map(({ end }) => end))];
        const name = through === maker ? "the server that calls" : "another server";
        row([atOnce, name, percentiles(all.flatMap(({ words }) => words)), figure(first), figure(end)]);
      }
  });
}

async function measureUnread(envOf) {
  const env = await envOf();
  await withFleet({ env, words: WORDS, gap: 5 }, async ({ root, serve }) => {
    const cost = () => sample([import.meta.filename, "--unread", root], { env });
    console.log(`A reply that nobody reads, with no server on the store: ${figure(await cost())} ms of processor time`);
    await serve();
    console.log(`The same beside a server, which has 8 of the ${REPLIES} streamed: ${figure(await cost())} ms`);
  });
}

if (process.argv[2] === "--unread") await unread(process.argv[3]);
else {
  const postgres = process.argv.includes("--postgres") ? await startPostgres() : undefined;
  console.log(`${machine()}, ${postgres ? "PostgreSQL" : "SQLite"}\n`);
  const envOf = async () => (postgres ? { HOLDFAST_DATABASE_URL: await postgres.database() } : {});
  await (process.argv.includes("--cost") ? measureUnread : measure)(envOf).finally(() => postgres?.stop());
}
