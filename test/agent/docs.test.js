import { symlinkSync } from "node:fs";
import { expect, test } from "vitest";
import { blocksOf, filesOf } from "../support/docs.js";
import { project, REPOSITORY } from "../support/project.js";
import { KEY, MODELS, vendor } from "../support/vendor.js";

const AGENTS = { ...filesOf("docs/guides/agents.md"), ...filesOf("docs/reference/agents.md") };

test.each(MODELS)("the support agent of the docs runs unchanged on %s", async (model) => {
  const server = await vendor([
    { calls: [{ name: "find_order", args: { order: "A-1" } }] },
    { calls: [{ name: "billing", args: { prompt: "Refund A-1" } }] },
    { calls: [{ name: "issue_refund", args: { order: "A-1", amount: 41_000 } }] },
    "Paid.",
    '{"refunded": true, "reply": "Sorry!"}',
  ]);
  const here = server.project(AGENTS);
  const { json } = await here.json("run", "ticket", "--model", model, "-i", "text=Refund A-1 to 4111111111111111");
  expect(json.questions).toMatchObject([{ path: "settle/turn[1]/tool[0]/turn[0]/tool[0]" }]);
  expect((await here.json("answer", json.questions[0].id, "approve")).json.output).toEqual({
    refunded: true,
    reply: "Sorry!",
  });
  expect(server.requests[0].last.text).toMatch(/^Refund A-1 to \[card\]/);
});

test("the programs of the docs print what they should", async () => {
  const server = await vendor([
    { calls: [{ name: "find_order", args: { order: "A-1042" } }] },
    "41000",
    "Forty-one thousand",
    "Hello there",
  ]);
  const here = project({ ...AGENTS, ".env": `${server.dotenv}HOLDFAST_MODEL=${MODELS[0]}`, "node_modules/.keep": "" });
  symlinkSync(REPOSITORY, here.path("node_modules/holdfast"));
  symlinkSync(`${REPOSITORY}/node_modules/zod`, here.path("node_modules/zod"));
  const printed = async (file) => (await here.spawn(process.execPath, [file]).done).stdout;
  expect(await printed("assistant.mjs")).toBe("completed Forty-one thousand\nHello there");
  expect(await printed("parse.mjs")).toBe("{ total: 14 }\n[ { name: 'look', input: {} } ]\n");
});

test("the providers, the parameters and the script of the docs work", async () => {
  const server = await vendor(["Fine"]);
  const here = project(
    { ...filesOf("docs/guides/models.md"), ...filesOf("docs/reference/models.md") },
    {
      LAB_URL: server.url,
      GATEWAY_URL: server.url,
      GATEWAY_KEY: KEY,
    },
  );
  expect((await here.json("run", "think")).json.output).toBe("Fine");
  expect(server.requests).toMatchObject([
    { key: KEY, headers: { "x-team": "billing" }, body: { max_tokens: 16_000, thinking: { type: "adaptive" } } },
    { body: { model: "qwen3-32b", temperature: 0 } },
  ]);
  expect((await here.json("run", "think", "--model", "script/replies.yaml")).json.output).toBe("Done.");
});

test("the profile commands of the docs work", async () => {
  const { code } = blocksOf("docs/guides/models.md").find(({ code }) => code.startsWith("holdfast provider"));
  const here = project({ "key.txt": KEY });
  const script = `holdfast() { "${process.execPath}" "${REPOSITORY}/dist/cli/main.js" "$@"; }\n${code}`;
  const done = await here.spawn("sh", ["-ec", script], { env: { XDG_CONFIG_HOME: here.root } }).done;
  expect([done.code, done.stdout]).toEqual([0, expect.stringMatching(/\* +lab +openai-compatible +qwen3-32b/)]);
});
