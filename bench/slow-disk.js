// Measures `holdfast serve` on a disk whose syncs take 5 ms longer, or with --postgres on a database that is 2 ms away:
// whether concurrent runs share commits, and whether /health or a streamed reply waits for them. It needs Linux and cc.
// --near leaves the delay out.
import { setTimeout as delay } from "node:timers/promises";
import { slowSyncs } from "../test/support/slow-sync.js";
import { withFarPostgres } from "./far-postgres.js";
import { CALLS, delaysOf, percentiles, runChain, sendMessage, withFleet } from "./fleet.js";
import { figure, inFolder, machine, table, timed } from "./harness.js";
import { range } from "./lists.js";

const near = process.argv.includes("--near");

async function withSlowDisk(use) {
  await inFolder((folder) => {
    const { env, syncs } = slowSyncs(folder, near ? 0 : 5);
    console.log(`SQLite, with ${near ? 0 : 5} ms added to each sync\n`);
    return use(env, () => syncs().length);
  });
}

const withFarDatabase = (use) =>
  withFarPostgres(async (postgres, far, setRoundTrip) => {
    const url = near ? postgres.url : far;
    setRoundTrip(2);
    const client = new (await import("pg")).default.Client(url);
    await client.connect();
    const trips = [];
    for (const _ of range(200)) trips.push(await timed(() => client.query("SELECT 1")));
    await client.end();
    console.log(`PostgreSQL, with a round trip of ${percentiles(trips)} ms\n`);
    // Only a transaction that writes takes an id.
    const commits = async () => Number(await postgres.sql("SELECT pg_snapshot_xmax(pg_current_snapshot())"));
    await use({ HOLDFAST_DATABASE_URL: url }, commits);
  });

/** Keeps some runs going for as long as one reply takes. */
async function underLoad(url, atOnce, commits) {
  let going = true;
  let runs = 0;
  const health = [];
  const keepRunning = async () => {
    for (; going; runs++) await runChain(url);
  };
  const keepAsking = async () => {
    for (; going; await delay(7)) health.push(await timed(async () => (await fetch(`${url}/health`)).text()));
  };
  const [before, began] = [await commits(), performance.now()];
  const load = Promise.all([keepAsking(), ...range(atOnce).map(keepRunning)]);
  const { words } = await delaysOf(await sendMessage(url, `chat-${atOnce}-${began}`));
  going = false;
  await load;
  const seconds = (performance.now() - began) / 1000;
  const made = (await commits()) - before;
  const shared = runs > 0 ? (made / runs).toFixed(2) : "";
  return [
    atOnce,
    figure((runs * CALLS) / seconds),
    figure(made / seconds),
    shared,
    percentiles(health),
    percentiles(words),
  ];
}

console.log(machine());
await (process.argv.includes("--postgres") ? withFarDatabase : withSlowDisk)((env, commits) =>
  withFleet({ env, words: 150, first: 0 }, async ({ serve }) => {
    const url = await serve();
    await underLoad(url, 10, commits);
    const delays = ["/health, ms: median / 99% / most", "A streamed word, ms"];
    const row = table([
      "Runs at once",
      "Calls a second",
      "Commits a second",
      `Commits a run of ${CALLS} calls`,
      ...delays,
    ]);
    for (const atOnce of [0, 1, 10, 100]) row(await underLoad(url, atOnce, commits));
  }),
);
