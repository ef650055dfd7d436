// Translating and checking other systems' files.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { range } from "../lists.js";

const times = (count, make) => range(count).map(make);
const flow = (methods) => JSON.stringify({ name: "F", methods: Object.fromEntries(methods) });
const giving = (expr) => ({ call: "expression", expr });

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

export const CASES = Object.fromEntries(Object.entries(SHAPES).map(([name, make]) => [name, checking(make)]));
