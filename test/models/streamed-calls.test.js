import fc from "fast-check";
import { tool } from "holdfast";
import { expect, test } from "vitest";
import { vendor } from "../support/vendor.js";

const piece = (index, id, name, text) => ({ index, id, type: "function", function: { name, arguments: text } });

/** How servers label the pieces of call number `call`. Each gives the index, id and name of its piece number `at`. */
const HABITS = {
  "as OpenAI does": (call, at) => (at ? [call] : [call, `id${call}`, "pay"]),
  "one index for all": (call, at) => (at ? [0] : [0, `id${call}`, "pay"]),
  "one index, and the id on every piece": (call, at) => [0, `id${call}`, at ? undefined : "pay"],
  "one index, and the id and name on every piece": (call) => [0, `id${call}`, "pay"],
  "one index, and empty labels on later pieces": (call, at) => (at ? [0, "", ""] : [0, `id${call}`, "pay"]),
  "one index, and no ids": (_call, at) => (at ? [0] : [0, undefined, "pay"]),
  "no index": (call, at) => (at ? [] : [undefined, `id${call}`, "pay"]),
  "one id for all": (call, at) => (at ? [call] : [call, "id", "pay"]),
  "a new id on every piece": (call, at) => [call, `id${call}-${at}`, at ? undefined : "pay"],
  "a new index on every piece": (call, at) => (at ? [call * 100 + at] : [call * 100, `id${call}`, "pay"]),
};

/** Gives a function that streams these pieces to an agent, and gives the arguments that its tool ran with. */
async function streaming(model) {
  let [pieces, paid] = [[], []];
  const server = await vendor(({ turn }) => {
    const chunks = pieces.map((one) => ({ choices: [{ index: 0, delta: { tool_calls: [one] } }] }));
    const end = { choices: [{ index: 0, delta: {}, finish_reason: "tool_calls" }] };
    return turn ? "Done" : { stream: true, stopAfter: 0, failure: [...chunks, end] };
  });
  const engine = await server.open({ model, tools: { pay: tool({ run: (args) => paid.push(args) }) } });
  return async (given) => {
    [pieces, paid] = [given, []];
    const run = await engine.run({ steps: { a: { prompt: "Pay", tools: ["pay"] } } });
    expect(run).toMatchObject({ output: "Done" });
    return paid.toSorted((a, b) => a.n - b.n);
  };
}

const calls = fc.array(
  fc.record({ note: fc.string({ unit: fc.constantFrom(...'{}"\\ aü') }), size: fc.integer({ min: 1, max: 30 }) }),
  { minLength: 1, maxLength: 4 },
);

test.each(["ollama/m", "openai/m"].flatMap((model) => Object.keys(HABITS).map((habit) => [model, habit])))(
  "%s runs each streamed call once and whole, with %s",
  async (model, habit) => {
    const run = await streaming(model);
    const property = fc.asyncProperty(calls, fc.boolean(), async (given, opensEmpty) => {
      const wanted = given.map(({ note }, n) => ({ n, to: { note } }));
      const pieces = wanted.flatMap((args, call) => {
        const texts = JSON.stringify(args).match(new RegExp(`.{1,${given[call].size}}`, "g"));
        return [...(opensEmpty ? [""] : []), ...texts].map((text, at) => {
          const [index, id, name] = HABITS[habit](call, at);
          return piece(index, id, name, text);
        });
      });
      expect(await run(pieces)).toEqual(wanted);
    });
    await fc.assert(property, { seed: 7, numRuns: 8 });
  },
);

test("calls that share an index may take turns, if each piece has its call's id", async () => {
  const run = await streaming("ollama/m");
  const pieces = [
    piece(0, "a", "pay", '{"n":'),
    piece(0, "b", "pay", '{"n":'),
    piece(0, "a", undefined, "1}"),
    piece(0, "b", undefined, "2}"),
  ];
  expect(await run(pieces)).toEqual([{ n: 1 }, { n: 2 }]);
});

test.each([
  ["is sent again whole", "a", '{"n":1}'],
  ["ends with its name again", undefined, ""],
])("a call that %s runs once", async (_name, id, last) => {
  const run = await streaming("ollama/m");
  const pieces = [piece(0, id, "pay", '{"n":'), piece(0, id, undefined, "1}"), piece(0, id, "pay", last)];
  expect(await run(pieces)).toEqual([{ n: 1 }]);
});
