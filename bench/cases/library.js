import { pool, range } from "../lists.js";
import { open as openSubject } from "../subjects/holdfast.js";
import { WORKLOADS } from "../workloads.js";

const LINE = "x".repeat(200);

export const tools = {
  echo: ({ n }) => n,
  append: (_, { update }) => update("log", (log) => [...log, LINE]),
};
export const echo = (n) => ({ call: "echo", with: { n } });

export const completed = ({ status }) => status === "completed";

/** A case of one engine. `prepare` gets it, the size, and a function that opens another like it. */
export const using = (size, options, prepare) => ({
  size,
  async prepare(size, open) {
    const another = () => open(options(size));
    return prepare(await another(), size, another);
  },
});

/** Times one run of the workflow, from its check to its end. */
const running = (size, build) => ({
  size,
  async prepare(size, open) {
    const engine = await open({ tools });
    const workflow = { limits: { visits: 1e6, steps: 1e6, journal: 1e9 }, ...build(size) };
    return async () => (await engine.run(workflow)).output === size;
  },
});

/** A model that writes as many words as its last message says. */
export const talker = {
  specificationVersion: "v3",
  provider: "bench",
  modelId: "talker",
  supportedUrls: {},
  doGenerate: async ({ prompt }) => ({ content: [{ type: "text", text: "word ".repeat(wanted(prompt)) }], ...ENDING }),
  doStream: async ({ prompt }) => ({ stream: ReadableStream.from(words(wanted(prompt))) }),
};
export const ENDING = { finishReason: { unified: "stop" }, usage: { inputTokens: {}, outputTokens: {} }, warnings: [] };
const wanted = (prompt) => Number(prompt.at(-1).content[0].text);

function* words(count) {
  for (let word = 0; word < count; word++) yield { type: "text-delta", id: "text", delta: "word " };
  yield { type: "finish", ...ENDING };
}

/** A call for each item, and their sum. */
export const fanout = (size, item = { one: echo(1) }) => ({
  steps: { all: { each: range(size), concurrency: 100, steps: item, output: "${steps.one}" } },
  output: "${sum(steps.all)}",
});

const appending = (size, add) => ({
  state: { log: [] },
  steps: { all: { loop: size, steps: { add } } },
  output: "${size(state.log)}",
});

const nested = (depth, steps) => (depth === 0 ? steps : nested(depth - 1, { inner: { steps } }));

export const CASES = {
  chain: running(1000, (size) => ({
    steps: Object.fromEntries(range(size).map((n) => [`s${n}`, echo(n === 0 ? 1 : `\${steps.s${n - 1} + 1}`)])),
  })),
  "many runs": {
    size: 1000,
    async prepare(size, open) {
      const engine = await open({ tools });
      const run = async () => (await engine.run({ steps: { one: echo(1), two: echo("${steps.one}") } })).output;
      return async () => (await pool(range(size), 100, run)).every((output) => output === 1);
    },
  },
  each: running(10_000, fanout),
  "each, 20 blocks deep": running(200, (size) => fanout(size, { one: { steps: nested(20, { leaf: echo(1) }) } })),
  diamond: running(1000, (size) => ({
    steps: {
      top: echo(1),
      ...Object.fromEntries(range(size).map((n) => [`s${n}`, echo("${steps.top}")])),
      all: { value: range(size).map((n) => `\${steps.s${n}}`) },
    },
    output: "${sum(steps.all)}",
  })),
  "nested each": running(1000, (size) => ({
    steps: {
      all: {
        each: range(size / 10),
        steps: { inner: { each: range(10), steps: { one: echo(1) } } },
        output: "${sum(steps.inner)}",
      },
    },
    output: "${sum(steps.all)}",
  })),
  "appends to state, by ctx.update": running(200, (size) => appending(size, { call: "append" })),
  "appends to state, by set": running(200, (size) =>
    appending(size, { ...echo(LINE), set: { log: "${state.log + [result]}" } }),
  ),
  again: running(500, (size) => ({
    steps: {
      count: { again: "more.yes", ...echo("${last.count == null ? 1 : last.count + 1}") },
      more: { route: `\${steps.count < ${size} ? "yes" : "no"}`, to: ["yes", "no"] },
    },
    output: "${steps.count}",
  })),
  "loop with earlier": running(500, (size) => ({
    steps: { all: { loop: size, steps: { one: echo("${size(earlier) + 1}") } } },
  })),
  "large state": running(500, (size) => ({
    state: { count: 0, rows: range(size * 10) },
    steps: { all: { loop: size, steps: { one: { ...echo("${state.count + 1}"), set: { count: "${result}" } } } } },
  })),
  "1 MB values": running(5, (size) => ({
    steps: { all: { loop: size, steps: { one: echo(`\${index}${"x".repeat(1e6)}`) }, output: "${index + 1}" } },
  })),

  "timers in one run": running(1000, (size) =>
    fanout(size, { nap: { sleep: "${string(index % 50 + 1)}ms" }, one: { after: "nap", ...echo(1) } }),
  ),
  "agent, tool rounds": {
    size: 200,
    async prepare(size, _open, folder) {
      const run = await WORKLOADS.agent.prepare(await openSubject(folder));
      return () => run(size).then(() => true);
    },
  },
  "queued runs, through a worker": {
    size: 1000,
    async prepare(size, open) {
      const engine = await open({ tools });
      await pool(range(size), 100, () => engine.run({ steps: { one: echo(1) } }, {}, { detach: true }));
      return () =>
        new Promise((resolve) => {
          let left = size;
          engine.on(({ type }) => type === "run.completed" && --left === 0 && resolve(true));
          void engine.work({ concurrency: 100 });
        });
    },
  },
  "session, turns": {
    size: 100,
    async prepare(size, open) {
      const engine = await open({ model: talker, agents: { clerk: {} } });
      const turn = async () => (await engine.chat("clerk", "100", { session: "s" })).status;
      return async () => (await pool(range(size), 1, turn)).every((status) => status === "completed");
    },
  },
  "streamed tokens": {
    size: 10_000,
    async prepare(size, open) {
      const engine = await open({ model: talker });
      return async () => {
        const { id } = await engine.start({ steps: { say: { prompt: String(size) } } });
        let heard = "";
        for await (const event of engine.events(id, { deltas: true }))
          if (event.type === "model.delta") heard += event.text;
        return heard.trim().split(" ").length === size;
      };
    },
  },
  "events of a run": {
    size: 1000,
    async prepare(size, open) {
      const engine = await open({ tools });
      const { id } = await engine.run(fanout(size));
      return async () => {
        let calls = 0;
        for await (const { type } of engine.events(id)) if (type === "tool.finished") calls++;
        return calls === size;
      };
    },
  },
  "open questions, answered one by one": {
    size: 100,
    async prepare(size, open) {
      const engine = await open({ tools });
      const steps = { all: { each: range(size), steps: { one: { ...echo(1), wait: { timeout: "2d" } } } } };
      let run = await engine.run({ steps, output: "${sum(steps.all)}" });
      return async () => {
        for (const { id } of run.questions) run = await engine.answer(id, { action: "approve" });
        return run.output === size;
      };
    },
  },
  "resume of recorded effects": {
    size: 1000,
    async prepare(size, open) {
      const workflow = fanout(size, { one: echo(1), gate: { if: "index == 0", ask: "Go?" } });
      const { questions } = await (await open({ tools })).run(workflow);
      const fresh = await open({ tools });
      return async () => (await fresh.answer(questions[0].id, { action: "approve" })).output === size;
    },
  },
};
