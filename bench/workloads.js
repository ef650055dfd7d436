import { pool, range } from "./lists.js";

/** Loading `node:assert` would add to every cold time. */
function expect(result, wanted) {
  if (JSON.stringify(result) !== JSON.stringify(wanted)) throw new Error(`A wrong result: ${JSON.stringify(result)}`);
}

/** Text that does not compress to nothing, and differs in every round. */
export function payload(round) {
  return range(256)
    .map((word) => (Math.imul(round * 256 + word + 1, 2654435761) >>> 0).toString(36).padStart(7, "0"))
    .join(" ")
    .padEnd(2048);
}

const chains = (steps, width) => async (subject) => {
  const run = await subject.chain(steps);
  return async (runs) =>
    expect(
      await pool(range(runs), width, run),
      range(runs).map((start) => start + steps),
    );
};

const fanout = async (subject) => {
  const run = await subject.fanout(100);
  return async (items) => expect(await run(range(items)), items * (items - 1));
};

/**
 * `prepare` builds a workflow on a subject, and gives the function that is timed, which checks its own results.
 * A `cold` one is timed from the start of the process. `target` is how many times faster than the fastest peer Holdfast is meant to be.
 */
export const WORKLOADS = {
  chain: { size: 20, target: 4.5, prepare: chains(100, 1) },
  many: { size: 1000, target: 10, prepare: chains(5, 100) },
  fanout: { size: 1000, target: 5, prepare: fanout },
  "fanout-10k": { size: 10_000, target: 8, prepare: fanout },
  agent: {
    size: 200,
    target: 5,
    async prepare(subject) {
      const pages = range(2000).map(payload);
      let calls = 0;
      const run = await subject.agent((round) => ++calls && pages[round]);
      return async (rounds) => {
        calls = 0;
        expect([await run(rounds), calls], ["done", rounds]);
      };
    },
  },
  park: {
    size: 1000,
    target: 12,
    async prepare(subject) {
      const { start, answer } = await subject.park();
      return async (runs) => {
        const parked = await pool(range(runs), 100, start);
        expect(
          await pool(parked, 100, answer),
          range(runs).map((first) => first + 2),
        );
      };
    },
  },
  skew: {
    size: 1,
    async prepare(subject) {
      const branches = [
        [200, 10, 10, 10],
        [10, 10, 10, 200],
      ];
      const run = await subject.skew(branches, (time) => new Promise((resolve) => setTimeout(resolve, time, time)));
      return async () => expect(await run(), 210);
    },
  },
  cold: { size: 1, target: 2.5, cold: true, prepare: chains(1, 1) },
};
