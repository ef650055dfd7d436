import { expect, test } from "vitest";
import { mounted, shop } from "../server/support.js";
import { open } from "../support/engine.js";
import { APPROVE, codeOf } from "./support.js";

const WAITS = { steps: { paid: { ask: "Paid?", correlation: "A-1042" } } };
const statusesOf = (engine, runs) => Promise.all(runs.map(async ({ id }) => (await engine.get(id)).status));

test("a signal that runs of several users wait for is refused and not kept, until it names one", async () => {
  const engine = await open();
  const runs = [];
  for (const user of ["bob", "ann", undefined]) runs.push(await engine.run(WAITS, {}, { user }));
  expect(await codeOf(engine.signal("A-1042", APPROVE, { id: "evt" }))).toBe("ambiguous_signal");
  expect((await engine.signal("A-1042", APPROVE, { id: "evt", user: "ann" })).run.id).toBe(runs[1].id);
  expect(await statusesOf(engine, runs)).toEqual(["waiting", "completed", "waiting"]);
  expect((await engine.signal("A-1042", APPROVE, { user: "" })).run.id).toBe(runs[2].id);
  expect((await engine.signal("A-1042", APPROVE)).run.id).toBe(runs[0].id);
});

test("a signal for one user is kept for them, whoever else waits or asks first", async () => {
  const engine = await open();
  const bob = await engine.run(WAITS, {}, { user: "bob" });
  for (const user of ["a", "b", "c", "d", "ann"])
    expect((await engine.signal("A-1042", { ...APPROVE, text: user }, { user })).status).toBe("kept");
  const carl = await engine.run(WAITS, {}, { user: "carl" });
  expect((await engine.run(WAITS, {}, { user: "ann" })).output.text).toBe("ann");
  expect(await statusesOf(engine, [bob, carl])).toEqual(["waiting", "waiting"]);
});

test("a signal with no id that is delivered again is not kept for whoever asks next", async () => {
  const engine = await open();
  await engine.run(WAITS, {}, { user: "ann" });
  const send = async (text) => (await engine.signal("A-1042", { ...APPROVE, text })).status;
  expect([await send("ch_1"), await send("ch_1")]).toEqual(["used", "duplicate"]);
  expect((await engine.run(WAITS, {}, { user: "bob" })).status).toBe("waiting");
  expect([await send("ch_2"), await send("ch_3"), await send("ch_3")]).toEqual(["used", "kept", "duplicate"]);
});

test("the API and the command name the user too", async () => {
  const { engine, post, home } = await mounted(shop(), { handler: { work: false } });
  const runs = [];
  for (const user of ["bob", "ann", "eve"]) runs.push(await engine.run(WAITS, {}, { user }));
  expect(await post("/v1/signals/A-1042", APPROVE)).toMatchObject({
    status: 409,
    body: { error: { code: "ambiguous_signal" } },
  });
  await post("/v1/signals/A-1042?wait=true", { ...APPROVE, user: "eve" });
  expect((await home.json("signal", "A-1042", "approve")).json.error.code).toBe("ambiguous_signal");
  await home.json("signal", "A-1042", "approve", "--user", "ann");
  expect(await statusesOf(engine, runs)).toEqual(["waiting", "completed", "completed"]);
});

test("a callback URL answers only for the user whose run made it", async () => {
  let url;
  const tools = { order: (args) => (url = args.url) };
  const { engine, post, until } = await mounted(shop({ server: { url: "https://runs.example.com" } }), { tools });
  const steps = {
    url: { call: "callback_url", with: { correlation: "A-1042", action: "approve" } },
    order: { call: "order", with: { url: "${steps.url}" } },
    paid: { after: "order", ...WAITS.steps.paid },
  };
  const bob = await engine.run(WAITS, {}, { user: "bob" });
  const ann = await engine.run({ steps }, {}, { user: "ann" });
  expect((await post(new URL(url).pathname, {}, null)).body).toEqual({ status: "used" });
  await until(ann.id, "completed");
  expect(await statusesOf(engine, [bob])).toEqual(["waiting"]);
});
