import { createHmac } from "node:crypto";
import fc from "fast-check";
import { manualClock, scriptedModel } from "holdfast/testing";
import { expect, test } from "vitest";
import { open } from "../support/engine.js";
import { project } from "../support/project.js";
import { mounted, shop } from "./support.js";

const HOOK = { webhook: "bearer", secret: { $secret: "HOOK_SECRET" } };
const BEARER = { authorization: "Bearer the-hook-secret" };
const echo = (trigger) => ({
  inputs: { got: "any" },
  triggers: { t: { with: { got: "${body}" }, ...trigger } },
  steps: { a: { value: "${inputs.got}" } },
});
const serve = (trigger, options) => mounted({ ...shop(), "workflows/w.yaml": echo(trigger) }, options);

/** Gives the reply's status, and the output of its run or else its error. */
async function deliver(server, body, { to = "w", headers = BEARER } = {}) {
  const response = await fetch(`${server.url}/signed/hooks/${to}/t`, { method: "POST", headers, body });
  const { run, error } = await response.json();
  return [response.status, run ? (await server.until(run, "completed")).output : error];
}

test("every value of every field of a form reaches the run, in either encoding", async () => {
  const server = await serve(HOOK);
  const name = fc.constantFrom("size", "größe", "a.b", "constructor", "__proto__");
  const value = fc.string({ unit: "grapheme" });
  const property = async (fields) => {
    const expected = [...new Set(fields.map(([name]) => name))].map((name) => {
      const values = fields.filter(([other]) => other === name).map(([, value]) => value);
      return [name, values.length > 1 ? values : values[0]];
    });
    for (const form of [new URLSearchParams(), new FormData()]) {
      for (const field of fields) form.append(...field);
      expect(Object.entries((await deliver(server, form))[1])).toEqual(expected);
    }
  };
  await fc.assert(fc.asyncProperty(fc.array(fc.tuple(name, value), { minLength: 1 }), property), {
    seed: 5,
    numRuns: 15,
  });
});

test("a form's file keeps its bytes, and a name that ends in [] is a list even with one value", async () => {
  const form = new FormData();
  form.append("scan", new File([Buffer.from([0xff, 0, 0xd8])], "scan.jpg", { type: "image/jpeg" }));
  form.append("tags[]", "urgent");
  expect(await deliver(await serve(HOOK), form)).toEqual([
    202,
    {
      scan: { name: "scan.jpg", type: "image/jpeg", size: 3, url: "data:image/jpeg;base64,/wDY" },
      "tags[]": ["urgent"],
    },
  ]);
});

test.each([
  ["application/x-www-form-urlencoded", "name=Gr%F6%DFe", /not UTF-8/],
  ["multipart/form-data; boundary=x", '--x\r\nContent-Disposition: form-data; name="a"\r\n\r\ncut sh', /not the form/],
])("a form that cannot be read as it was meant is refused: %s", async (type, body, message) => {
  const server = await serve(HOOK);
  expect(await deliver(server, body, { headers: { ...BEARER, "content-type": type } })).toEqual([
    400,
    { code: "bad_request", message: expect.stringMatching(message) },
  ]);
});

test("another event under a known id is refused and logged, and a repeat is not", async () => {
  const server = await serve({ ...HOOK, id: "${body.order}", with: { got: "${body.amount}" } });
  const refund = (amount, order = "A-1") => deliver(server, JSON.stringify({ order, amount }));
  expect([await refund(10), await refund(10), server.logged]).toEqual([[202, 10], [202, 10], []]);
  expect(await refund(250)).toMatchObject([409, { code: "id_conflict" }]);
  expect(server.logged).toEqual([expect.stringMatching(/refused an event.*hook:w:t:A-1.*other inputs/)]);
  expect(await refund(5, null)).toMatchObject([400, { message: expect.stringContaining("empty") }]);
});

test("an event that its sender signed as the same one is a repeat though a counter differs, and is logged", async () => {
  const server = await serve({ ...HOOK, webhook: "stripe" });
  for (const pending_webhooks of [2, 1]) {
    const body = JSON.stringify({ id: "evt_1", pending_webhooks });
    const time = Math.floor(Date.now() / 1000);
    const signature = createHmac("sha256", "the-hook-secret").update(`${time}.${body}`).digest("hex");
    const headers = { "stripe-signature": `t=${time},v1=${signature}` };
    expect(await deliver(server, body, { headers })).toEqual([202, { id: "evt_1", pending_webhooks: 2 }]);
  }
  expect(server.logged).toEqual([expect.stringMatching(/started no run.*hook:w:t:evt_1/)]);
});

// The dates are those that Debian's cron chooses. 2030-06-01 is a Saturday.
test.each([
  ["0 9 */10 * 1-5", "2030-06-11T09:00:00"],
  ["0 0 9 */10 * MON", "2030-07-01T09:00:00"],
  ["0 9 5 * */2", "2030-09-05T09:00:00"],
  ["0 9 1-31/10 * 1-5", "2030-06-03T09:00:00"],
  ["0 9 15 * MON", "2030-06-03T09:00:00"],
  ["@weekly", "2030-06-02T00:00:00"],
])("the schedule %s joins its day and its weekday as classic cron does", async (cron, next) => {
  const server = await serve({ cron, with: { got: 1 } }, { clock: manualClock("2030-06-01T12:00:00Z") });
  expect((await server.get("/v1/workflows/w")).body.triggers[0].next).toBe(`${next}.000Z`);
});

const remembering = {
  inputs: { text: "string" },
  triggers: { t: { ...HOOK, with: { text: "${body.text}" } } },
  steps: {
    found: { call: "recall", with: { agent: "clerk", query: "price" } },
    kept: { after: "found", call: "remember", with: { agent: "clerk", text: "${inputs.text}" } },
  },
  output: "${steps.found.map(hit, hit.text)}",
};

test("triggers of one name in two workflows do not share what they remember", async () => {
  const server = await mounted({ ...shop(), "workflows/acme.yaml": remembering, "workflows/globex.yaml": remembering });
  const tell = async (to, text) => (await deliver(server, JSON.stringify({ text }), { to }))[1];
  await tell("acme", "Acme's price is 7");
  expect([await tell("globex", "Globex's price is 9"), await tell("acme", "Hello")]).toEqual([
    [],
    ["Acme's price is 7"],
  ]);
});

test("what a store holds under trigger:NAME stays within that trigger's reach", async () => {
  const user = "trigger:t";
  const home = project({
    ...shop(),
    "workflows/acme.yaml": { ...remembering, triggers: { t: { ...remembering.triggers.t, id: "${body.text}" } } },
    "workflows/w.yaml": echo({ cron: "@daily", with: { got: "${time}" } }),
    "workflows/letter.yaml": {
      state: { cursor: 0 },
      triggers: { t: HOOK },
      steps: {
        loaded: { call: "load_state", with: { name: "feed", session: "all" } },
        draft: { after: "loaded", prompt: "Write from ${state.cursor}." },
        review: { ask: "Send?", show: "${steps.draft}", actions: ["send"], learn: "letters" },
      },
    },
  });
  const before = await open({ project: home.root, store: undefined });
  await before.run("acme", { text: "price7" }, { user, id: "hook:acme:t:price7" });
  await before.memory.add("The price is 7", { agent: "clerk", user });
  await before.memory.add("Be brief", { agent: "lessons:letters", user });
  await before.run(
    { state: { cursor: 41 }, steps: { a: { call: "save_state", with: { name: "feed", session: "all" } } } },
    {},
    { user },
  );
  await before.run("w", { got: 1 }, { user, id: "cron:w:t:2030-01-01T00:00:00Z" });
  await before.close();

  const model = scriptedModel(["Dear all"]);
  const server = await mounted(home, { model, clock: manualClock("2030-01-02T06:00:00Z") });
  expect((await server.engine.list({ workflow: "w" }))[0].id).toBe("cron:w:t:2030-01-02T00:00:00Z");
  expect(await deliver(server, '{"text": "price7"}', { to: "acme" })).toEqual([202, []]);
  expect((await deliver(server, '{"text": "new"}', { to: "acme" }))[1]).toContain("The price is 7");
  const { run } = (await server.send("/signed/hooks/letter/t", { as: null, body: {}, headers: BEARER })).body;
  await server.until(run, "waiting");
  expect(model.requests[0].text).toContain("Write from 41.");
  expect(model.requests[0].text).toContain("Be brief");
  expect(server.logged).toEqual([]);
});
