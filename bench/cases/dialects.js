// Translating, checking and running other systems' files.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { range } from "../lists.js";
import { completed, ENDING, talker } from "./library.js";

const times = (count, make) => range(count).map(make);
const flow = (methods) => JSON.stringify({ name: "F", methods: Object.fromEntries(methods) });
const giving = (expr) => ({ call: "expression", expr });

function crew(size) {
  const agents = { a: { role: "R", goal: "G", backstory: "B" } };
  const tasks = times(size, () => ({ description: "D", expected_output: "E", agent: "a" }));
  return ["f.json", flow([["crew", { start: true, do: { call: "crew", with: { agents, tasks } } }]])];
}

const SHAPES = {
  "CrewAI chain": (size) => [
    "f.json",
    flow(
      times(size, (n) => [
        `m${n}`,
        n ? { listen: `m${n - 1}`, do: giving(`outputs.m${n - 1} + outputs.m0`) } : { start: true, do: giving("1") },
      ]),
    ),
  ],
  "CrewAI cycle": (size) => [
    "f.json",
    flow([
      ...times(size, (n) => [`m${n}`, { ...(n ? { listen: `m${n - 1}` } : { start: "more" }), do: giving("1") }]),
      ["r", { listen: `m${size - 1}`, router: true, do: giving("state.way") }],
    ]),
  ],
  "CrewAI chain of loops": (size) => [
    "f.json",
    flow(
      times(Math.ceil(size / 3), (n) => [
        [`m${n}`, { ...(n ? { listen: `ok${n - 1}` } : { start: true }), do: giving("1") }],
        [
          `try${n}`,
          { listen: { or: [`m${n}`, `fix${n}`] }, router: true, emit: [`ok${n}`, `no${n}`], do: giving("1") },
        ],
        [`fix${n}`, { listen: `no${n}`, do: giving("1") }],
      ]).flat(),
    ),
  ],
  "CrewAI crew, each task given all before it": crew,
  "Neurosurfer loop, writers of one variable": (size) => {
    const body = times(size, (n) => ({ id: `n${n}`, instructions: "{v}", writes: "v" }));
    return ["g.json", JSON.stringify({ name: "g", nodes: [{ id: "all", kind: "loop", max_iterations: 2, body }] })];
  },
  "Neurosurfer chain": (size) => [
    "g.json",
    JSON.stringify({
      name: "g",
      nodes: times(size, (n) => ({
        id: `n${n}`,
        goal: "Go",
        ...(n && { depends_on: [`n${n - 1}`], when: `nodes.n${n - 1}` }),
      })),
    }),
  ],
  "AgentFlow chain": (size) => [
    "w.workflow.md",
    `---\n${JSON.stringify({ name: "w", nodes: times(size, (n) => ({ id: `n${n}`, agent: "a", inputs: { message: n ? `n${n - 1}.text` : "go" } })) })}\n---\n`,
  ],
};

const checking = (make) => ({
  size: 400,
  async prepare(size, open, folder) {
    const engine = await open({ agents: { a: {} } });
    const check = (size) => {
      const [file, text] = make(size);
      writeFileSync(join(folder, file), text);
      return async () => (await engine.check(join(folder, file))).problems.length === 0;
    };
    await check(2)();
    return check(size);
  },
});

/** A model that answers at once, with a kilobyte that it has not written before. */
function writer() {
  let replies = 0;
  const words = (reply) => times(100, (word) => `word${reply}.${word}`).join(" ");
  const doGenerate = async () => ({ content: [{ type: "text", text: words(replies++) }], ...ENDING });
  return { ...talker, doGenerate };
}

export const CASES = {
  ...Object.fromEntries(Object.entries(SHAPES).map(([name, make]) => [name, checking(make)])),
  "CrewAI crew, run with results of 1 KB": {
    size: 30,
    async prepare(size, open, folder) {
      const engine = await open({ model: writer() });
      const [file, text] = crew(size);
      writeFileSync(join(folder, file), text);
      return async () => completed(await engine.run(join(folder, file)));
    },
  },
};
