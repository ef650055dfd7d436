import { workflow } from "holdfast";
import { shop } from "./shop.js";

/** A shop in which `flows(make, world)` gives the workflows in code. Each engine replays them afresh. */
export function codeShop(flows, options) {
  const world = shop(options);
  const make = (flow, what, more) =>
    flow.step(what, () => world.tools.make({ what }), { undo: (made) => world.tools.unmake(made), ...more });
  const workflows = flows(make, world);
  const engine = (extra) => world.engine({ workflows, ...extra });
  const answer = async ({ questions: [{ id }] }, given) => (await engine()).answer(id, given);
  return { ...world, engine, answer, start: async () => (await engine()).run(workflows[0]) };
}

export const main = (run) => workflow({ name: "main", run: (_, flow) => run(flow) });
export const wait = (flow) => flow.ask("wait", { ask: "Go?" });
