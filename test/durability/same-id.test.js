import { expect, test } from "vitest";
import { open } from "../support/engine.js";

const flow = (inputs) => ({ inputs, steps: { a: { value: "${inputs}" } } });
const dry = (fallback) => ({ type: "boolean", default: fallback });
const outcome = (run) => run.then(({ output }) => output).catch(({ code }) => code);

test.each([
  [{ dry: dry(false) }, { dry: true }, {}, "id_conflict"],
  [{ dry: dry(false) }, {}, { dry: true }, "id_conflict"],
  [{ dry: dry(false) }, { dry: false }, {}, { dry: false }],
  [{ dry: dry(false) }, {}, { dry: false }, { dry: false }],
  [{ dry: dry(false), n: "number" }, { dry: true, n: 1 }, { n: 1 }, "id_conflict"],
  [{ dry: dry(false), n: "number" }, { n: 1 }, { dry: false }, "id_conflict"],
  [{ dry: dry(false), n: "number" }, { dry: true, n: 1 }, {}, { dry: true, n: 1 }],
  [{ "*": "any" }, { coupon: "X" }, {}, "id_conflict"],
])("with the inputs %j, %j and then %j under one id gives %j", async (inputs, first, second, expected) => {
  const engine = await open();
  await engine.run(flow(inputs), first, { id: "order-1" });
  expect(await outcome(engine.run(flow(inputs), second, { id: "order-1" }))).toEqual(expected);
});

test("a request that is sent again after a default has changed is still the same request", async () => {
  const engine = await open();
  await engine.run(flow({ dry: dry(false) }), {}, { id: "order-1" });
  expect((await engine.run(flow({ dry: dry(true) }), {}, { id: "order-1" })).output).toEqual({ dry: false });
});

test("a fork's id is refused for other inputs, whether they are given or left to the parent", async () => {
  const engine = await open();
  const parent = await engine.run(flow({ n: "number" }), { n: 1 });
  const fork = (inputs) => outcome(engine.fork(parent.id, { id: "again", inputs }));
  expect([await fork({ n: 2 }), await fork({ n: 2 }), await fork({ n: 3 }), await fork({})]).toEqual([
    { n: 2 },
    { n: 2 },
    "id_conflict",
    "id_conflict",
  ]);
});
