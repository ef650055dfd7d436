// Announcements and signals.
import { inMemory } from "../../dist/index.js";
import { pool, range } from "../lists.js";

const ASK = { steps: { ok: { ask: "Go?" } } };
const WAIT = { inputs: { key: "string" }, steps: { ok: { ask: "Paid?", correlation: "${inputs.key}" } } };
const APPROVE = { action: "approve" };

const allCompleted = (runs) => runs.every(({ status }) => status === "completed");

const answering = (announced) => ({
  size: 500,
  async prepare(size, open) {
    const memory = inMemory();
    const engine = await open({ announce: announced ? memory : [] });
    const parkAndAnswer = async () => engine.answer((await engine.run(ASK)).questions[0].id, APPROVE);
    return async () => {
      const runs = await pool(range(size), 100, parkAndAnswer);
      await engine.deliver();
      return allCompleted(runs) && memory.events.length === (announced ? 2 * size : 0);
    };
  },
});

/** Every signal is kept first. Then runs use them, `width` at a time. */
const signalling = (size, keyOf, width) => ({
  size,
  async prepare(size, open) {
    const engine = await open();
    const keys = range(size).map(keyOf);
    return async () => {
      await pool(range(size), 100, (n) => engine.signal(keys[n], APPROVE, { id: `event-${n}` }));
      return allCompleted(await pool(keys, width, (key) => engine.run(WAIT, { key })));
    };
  },
});

/** Ten runs that each wait after every call of 10 kB. With two engines in turn, every wake is from the store. */
const waking = (engines) => ({
  size: 40,
  async prepare(size, open) {
    const all = await pool(range(engines), 1, () => open({ tools: { page: () => "x".repeat(10_000) } }));
    const steps = { page: { call: "page" }, ok: { after: "page", ask: "Next?" } };
    const workflow = { steps: { all: { loop: size, steps, output: "${index}" } } };
    const drive = async () => {
      let run = await all[0].run(workflow);
      for (let round = 1; run.status === "waiting"; round++)
        run = await all[round % engines].answer(run.questions[0].id, APPROVE);
      return run.output === size - 1;
    };
    return async () => (await pool(range(10), 10, drive)).every(Boolean);
  },
});

export const CASES = {
  "waits of ten runs": waking(1),
  "waits of ten runs, each woken from the store": waking(2),
  "runs parked and answered": answering(false),
  "runs parked, answered and announced": answering(true),
  "signals, kept and used": signalling(500, (index) => `key-${index}`, 100),
  "signals of one correlation, one by one": signalling(100, () => "key", 1),
};
