// Compiled against the packed package by ../types.test.js, and never run.
import { tool, workflow } from "holdfast";
import { is } from "./is.js";

const crawl = tool({
  async *run() {
    yield "reading";
    return { pages: 2 };
  },
});

workflow({
  async run(_, flow) {
    is<{ pages: number }>()(await flow.call("crawl", crawl, {}));
    const last = await flow.step("count", async function* (ctx) {
      ctx.progress("starting");
      yield Math.random();
    });
    is<number>()(last);
  },
});
