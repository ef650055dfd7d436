import { expect, test } from "vitest";
import { eventually } from "../support/project.js";
import { evaluated, means, sorter, TRIAGE, tickets } from "./support.js";

const asked = ({ requests }) => requests.map(({ last }) => last.text).sort();

test("an eval that is killed goes on, and pays again only for the calls that were in flight", async () => {
  let answered = 12;
  const { here, server, run } = await evaluated({ concurrency: 3 }, { "evals/tickets.csv": tickets(30) }, (request) =>
    request.number < answered ? sorter(request) : new Promise(() => {}),
  );
  const { child, done } = here.start(["eval"]);
  await eventually(() => server.requests.length === 15);
  child.kill("SIGKILL");
  expect((await done).signal).toBe("SIGKILL");
  answered = Infinity;
  const result = await run();
  const paid = asked({ requests: server.requests.slice(0, 12) });
  expect(result.requests).toHaveLength(18);
  expect(asked(result).filter((text) => paid.includes(text))).toEqual([]);
  expect(result).toMatchObject({
    variants: [{ scores: { right: { mean: 1 } }, usage: { input: 300 } }],
    evals: [{ rows: 30, calls: { made: 18, reused: 12 }, spent: { usage: { input: 180 } } }],
  });
});

test("on SIGINT the calls in flight finish, and are saved", async () => {
  let release;
  const held = new Promise((resolve) => (release = resolve));
  const { here, server, run } = await evaluated({ concurrency: 1 }, {}, (request) => held.then(() => sorter(request)));
  const { child, seen, done } = here.start(["eval"]);
  await eventually(() => server.requests.length === 1);
  child.kill("SIGINT");
  await eventually(() => seen.stderr.includes("Letting calls"));
  release();
  expect(await done).toMatchObject({ code: 1, stderr: expect.stringContaining("stopped after 1 of 4 runs") });
  expect((await run()).requests).toHaveLength(3);
});

test("after a change, only the calls whose request changed are made again, and each repeat is a call of its own", async () => {
  const flow = (words) => ({
    ...TRIAGE,
    steps: { ...TRIAGE.steps, reply: { prompt: `${words} \${inputs.text}: \${steps.kind}` } },
    output: "${steps.kind}",
  });
  const files = {
    "workflows/triage.yaml": flow("Answer"),
    "evals/polite.yaml": flow("Thank"),
    "evals/tickets.csv": tickets(1),
  };
  const { here, run } = await evaluated({ variants: { today: {}, polite: { workflow: "polite.yaml" } } }, files);
  const verbs = async (...flags) => asked(await run(...flags)).map((text) => text.split(" ")[0]);
  // The variants share the call that they have in common.
  expect(await verbs()).toEqual(["Answer", "Sort:", "Thank"]);
  here.write({ "evals/polite.yaml": flow("Greet"), "evals/tickets.csv": "text,label\nticket 0,other\n" });
  expect(await verbs()).toEqual(["Greet"]);
  expect(await verbs("--repeats", "2")).toEqual(["Answer", "Greet", "Sort:"]);
  here.write({ "holdfast.yaml": { model: "openai/good", prices: { "openai/good": { input: 1e6, output: 0 } } } });
  expect(await run()).toMatchObject({
    requests: [],
    variants: [{ cost: 20 }, { cost: 20 }],
    evals: [{ spent: { cost: 0 } }],
  });
  expect(await verbs("--fresh")).toEqual(["Answer", "Greet", "Sort:"]);
});

test("a request that a run sends twice is two calls, and a row's repeats are averaged", async () => {
  const steps = { votes: { each: "[1, 2]", steps: { vote: { prompt: "Vote." } }, output: "${steps.vote}" } };
  const scores = { differ: "output[0] != output[1]", first: "'0' in output" };
  const files = { "workflows/triage.yaml": { steps }, "evals/tickets.csv": tickets(1) };
  const { run } = await evaluated({ scores, repeats: 2 }, files, ({ number }) => String(number));
  for (const made of [4, 0]) {
    const result = await run();
    expect([result.requests.length, means(result, "differ"), means(result, "first")]).toEqual([made, [1], [0.5]]);
  }
});

test("a provider's throttle holds for the whole eval", async () => {
  let [open, most] = [0, 0];
  const settings = { model: "openai/good", providers: { openai: { throttle: { concurrency: 1, rate: "1000/s" } } } };
  const { run } = await evaluated(
    {},
    { "holdfast.yaml": settings, "evals/tickets.csv": tickets(8) },
    async (request) => {
      most = Math.max(most, ++open);
      await new Promise((resolve) => setTimeout(resolve, 5));
      open--;
      return sorter(request);
    },
  );
  expect([means(await run()), most]).toEqual([[1], 1]);
});
