// How the time to translate and check another system's file grows with its size.
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createEngine } from "../dist/index.js";

const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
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

const project = mkdtempSync(join(tmpdir(), "holdfast-bench-"));
const engine = await createEngine({ project, store: ":memory:", agents: { a: {} } });
for (const [name, make] of Object.entries(SHAPES)) {
  const figures = [];
  for (const size of [10, 250, 1000, 4000]) {
    const [file, text] = make(size);
    writeFileSync(join(project, file), text);
    const start = performance.now();
    const { problems } = await engine.check(join(project, file));
    if (problems.length > 0) throw new Error(`${name} of ${size}: ${problems[0].message}`);
    if (size > 10) figures.push(`${size}: ${Math.round(performance.now() - start)} ms`);
  }
  console.log(`${name}  ${figures.join(", ")}`);
}
await engine.close();
rmSync(project, { recursive: true });
