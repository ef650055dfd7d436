import { expect, test } from "vitest";
import { project } from "../support/project.js";
import { MODELS, vendor } from "../support/vendor.js";

function able({ last, tools }) {
  if (last.results.length > 0) return `It is ${last.results[0].text}`;
  if (tools) return { calls: [{ name: tools[0].name, args: { order: "A-1042" } }] };
  return last.text.includes("JSON") ? '{"total": 42}' : last.text.includes("Count") ? "1, 2, 3" : "ready";
}

async function doctor(replies, model = MODELS[4]) {
  const server = await vendor(replies);
  const here = server.project();
  const { code, json } = await here.json("doctor", "--call", "--model", model);
  const failed = json.checks.filter(({ problem }) => problem).map(({ name }) => name);
  return { code, json, failed, here, server };
}

test.each(MODELS)("doctor --call passes %s when it does all that agents need, and stores nothing", async (model) => {
  const { code, json, failed, here } = await doctor(able, model);
  expect([code, json.ok, json.reply, failed, here.exists(".holdfast")]).toEqual([0, true, "ready", [], false]);
  expect(json.checks.map(({ name }) => name)).toEqual(["reply", "streaming", "tools", "second turn", "schema"]);
});

const REFUSED = { status: 400, message: "Not here" };

test.each([
  ["tools", "Not here", ({ tools }) => tools && REFUSED],
  ["tools", "It did not call the tool", ({ tools }) => tools && "I would rather not."],
  ["second turn", "Not here", ({ turn, tools }) => tools && turn > 0 && REFUSED],
  ["second turn", "It did not use the tool's result", ({ turn, tools }) => tools && turn > 0 && "It is 7."],
  ["streaming", "in one piece", ({ last }) => last.text.includes("Count") && { text: "1, 2, 3", stream: false }],
  ["schema", "Forty-two", ({ messages }) => messages[0].text.includes("JSON") && "Forty-two"],
])("doctor --call fails only %s, saying %j", async (name, said, flaw) => {
  const { code, json, failed } = await doctor((request) => flaw(request) || able(request));
  expect([code, failed, json.problem.message]).toEqual([1, [name], expect.stringContaining(said)]);
});

test("doctor --call stops at a model that cannot be called", async () => {
  const { json, server } = await doctor([{ status: 401, message: "No" }]);
  expect([json.problem.code, json.reply, server.requests.length]).toEqual(["bad_key", null, 1]);
});

test("doctor --call gives a line for each check, though the project's workflows are broken", async () => {
  const files = { "workflows/broken.yaml": "steps: 7" };
  const { code, stdout } = await (await vendor(able)).project(files).holdfast("doctor", "--call", "--model", MODELS[4]);
  expect([code, stdout]).toEqual([0, expect.stringMatching(/second turn +ok/)]);
});

test("doctor --call says that a script is no model to try", async () => {
  const here = project({ "replies.yaml": [{ text: "Hi" }] });
  const { code, stderr } = await here.holdfast("doctor", "--call", "--model", "script/replies.yaml");
  expect([code, stderr]).toEqual([0, expect.stringContaining("This model is a script")]);
});

test.each([
  [
    "postgres://dana:hunter2@127.0.0.1:1/runs?schema=mine&password=hunter2",
    "postgres://dana@127.0.0.1:1/runs?schema=mine",
  ],
  ["postgres://dana:12/hunter2@127.0.0.1:1/runs", "postgres://…@127.0.0.1:1/runs"],
  ["postgres://dana:hunter2#@127.0.0.1:1/runs", "not valid"],
  ["", ".holdfast/holdfast.db"],
])("doctor names the store %j without opening it, and without its password", async (url, shown) => {
  const here = project({ "holdfast.yaml": "model: script/r.yaml", "r.yaml": "[]" }, { HOLDFAST_DATABASE_URL: url });
  const [{ stdout, stderr }, json] = [await here.holdfast("doctor"), await here.json("doctor")];
  expect(/^store +(.*)$/m.exec(stdout)[1].replace(`${here.root}/`, "")).toBe(shown);
  expect(stdout + stderr + json.stdout).not.toContain("hunter2");
  expect(here.exists(".holdfast")).toBe(false);
});
