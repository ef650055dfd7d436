import { tool } from "holdfast";
import { expect, test } from "vitest";
import { vendor } from "../support/vendor.js";

const WINDOW = 4096;

/** As Ollama does, it keeps the newest messages that fit, cuts the last if that is too long, and says nothing. */
function ollama(perToken, reply) {
  const tokensOf = (message) => Math.ceil(JSON.stringify(message).length / perToken);
  const respond = (request) => {
    const sizes = request.body.messages.map(tokensOf);
    const sum = () => sizes.reduce((total, size) => total + size, 0);
    const whole = sum() <= WINDOW;
    while (sum() > WINDOW && sizes.length > 1) sizes.shift();
    return { ...(whole ? reply(request) : { text: "A guess" }), usage: { input: Math.min(sum(), WINDOW) } };
  };
  const count = ({ messages }) => messages.reduce((total, message) => total + tokensOf(message), 0);
  return vendor(respond, { window: WINDOW, count });
}

test.each([
  ["word ".repeat(2800), "completed"],
  ["word ".repeat(4000), "failed"],
  ["word ".repeat(40_000), "failed"],
])("a prompt is answered only if Ollama read all of it (%#)", async (prompt, status) => {
  const server = await ollama(4.5, () => ({ text: "Read" }));
  const run = await (await server.open({ model: "ollama/qwen3" })).run({ steps: { a: { prompt } } });
  expect(run.status).toBe(status);
  if (status === "failed")
    expect(run.error).toMatchObject({
      code: "context_overflow",
      message: expect.stringMatching(/4096.*OLLAMA_CONTEXT_LENGTH/),
    });
});

test.each([
  [2.2, 500],
  [2.2, 3000],
  [3, 2000],
  [4.5, 1500],
  [4.5, 7000],
  [1.2, 1500],
])("at %d characters a token, results of %i are compacted before Ollama drops the task", async (perToken, size) => {
  let made = 0;
  const server = await ollama(perToken, () =>
    made < 14 ? { calls: [{ name: "look", args: { made } }] } : { text: "Done" },
  );
  const look = tool({ description: "Looks", run: () => String(made++).padEnd(size, "x") });
  const engine = await server.open({ model: "ollama/qwen3", tools: { look } });
  const run = await engine.run({ steps: { a: { prompt: "Look fourteen times.", tools: ["look"], turns: 60 } } });
  expect([run.error, run.output]).toEqual([null, "Done"]);
});

test("a long task that fits goes on to its second turn", async () => {
  const server = await ollama(4.5, ({ turn }) => (turn === 0 ? { calls: [{ name: "look" }] } : { text: "Done" }));
  const look = tool({ description: "Looks", run: () => "seen ".repeat(200) });
  const engine = await server.open({ model: "ollama/qwen3", tools: { look } });
  expect((await engine.run({ steps: { a: { prompt: "word ".repeat(2400), tools: ["look"] } } })).output).toBe("Done");
});
