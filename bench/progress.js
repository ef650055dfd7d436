// Measures what progress reports cost a tool, and how many of them the journal keeps.
import { createEngine } from "../dist/index.js";
import { figure, inFolder, machine, median, table, timed } from "./harness.js";
import { range } from "./lists.js";

const tools = {
  calls({ count }, ctx) {
    for (let progress = 1; progress <= count; progress++) ctx.progress({ progress, total: count });
  },
  async *yields({ count }) {
    for (let progress = 1; progress <= count; progress++) yield { progress, total: count };
  },
};

console.log(machine());
const row = table(["Tool", "Reports", "Run, ms", "Stored"]);
await inFolder(async (project) => {
  const engine = await createEngine({ project, tools });
  for (const call of Object.keys(tools))
    for (const count of [0, 100_000, 1_000_000]) {
      const times = [];
      let run;
      for (const _ of range(5))
        times.push(await timed(async () => (run = await engine.run({ steps: { it: { call, with: { count } } } }))));
      let stored = 0;
      for await (const { type } of engine.events(run.id)) if (type === "tool.progress") stored++;
      row([call, figure(count), figure(median(times)), stored]);
    }
  await engine.close();
});
