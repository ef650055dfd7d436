// node bench/round-trips.js [WORD…]: how many round trips to PostgreSQL each request waits for, one after another.
// That is its time with 20 ms added to each round trip, less its time without, divided by 20.
import { createEngine } from "../dist/index.js";
import { createHandler } from "../dist/server/index.js";
import { CASES, makeProject, sender } from "./cases/requests.js";
import { withFarPostgres } from "./far-postgres.js";
import { inFolder, machine, table, timed } from "./harness.js";
import { pool } from "./lists.js";

const ROUND_TRIP = 20;
const SIZES = [10, 100];

const words = process.argv.slice(2);
const names = Object.keys(CASES).filter((name) => words.length === 0 || words.some((word) => name.includes(word)));
console.log(`${machine()}\n`);
const row = table(["Request", ...SIZES.map((size) => `N = ${size}`)]);
await withFarPostgres((_postgres, store, setRoundTrip) =>
  inFolder(async (project) => {
    const engine = await createEngine({ ...makeProject(project), store });
    const handler = await createHandler(engine, { authenticate: sender.authenticate, work: false });
    let samples = 0;
    const time = async (name, size, roundTrip) => {
      const request = await CASES[name]({ engine, send: sender.to(handler), name: `case-${++samples}`, size });
      setRoundTrip(roundTrip);
      return timed(request).finally(() => setRoundTrip(0));
    };
    for (const name of names) {
      await time(name, 1, 0);
      const added = async (size) => (await time(name, size, ROUND_TRIP)) - (await time(name, size, 0));
      row([name, ...(await pool(SIZES, 1, added)).map((time) => Math.round(time / ROUND_TRIP))]);
    }
    handler.close();
    await engine.close();
  }),
);
