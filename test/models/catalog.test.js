import { expect, test } from "vitest";
import { project } from "../support/project.js";
import { KEY, vendor } from "../support/vendor.js";

const ask = (keys = {}) => ({ steps: { a: { prompt: "Hello", ...keys } } });
const GONE = { status: 404, message: "No such model" };

test("a retired model's error lists what OpenAI offers: its family first, newest first, and none that is shut down", async () => {
  const data = [
    { id: "whisper-1", created: 9 },
    { id: "gpt-old", created: 1, shutdown_date: "2020-01-01" },
    { id: "gpt-6-luna", created: 2, shutdown_date: null },
    { id: "gpt-6.1-sol", created: 3, shutdown_date: "2999-01-01" },
  ];
  const server = await vendor([GONE], { models: ({ headers }) => headers.authorization.endsWith(KEY) && { data } });
  const { error } = await (await server.open({ model: "openai/gpt-old" })).run(ask());
  expect(error.code).toBe("unknown_model");
  expect(error.message).toMatch(/No such model\..* openai offers: gpt-6\.1-sol, gpt-6-luna, whisper-1\.$/);
});

test.each([
  ["anthropic", "/v1/models?limit=1000", "x-api-key", { data: [{ id: "new", created_at: "2026-01-01T00:00:00Z" }] }],
  [
    "google",
    "/v1/models?pageSize=1000",
    "x-goog-api-key",
    {
      models: [
        { name: "models/new", supportedGenerationMethods: ["generateContent"] },
        { name: "models/embedding", supportedGenerationMethods: ["embedContent"] },
      ],
    },
  ],
])("%s is asked for its models in its own way", async (provider, path, header, list) => {
  const server = await vendor([GONE], {
    models: ({ url, headers }) => url === path && headers[header] === KEY && list,
  });
  const { error } = await (await server.open({ model: `${provider}/retired` })).run(ask());
  expect(error.message).toContain(`${provider} offers: new.`);
});

test.each([
  "The supported API model names are a or b, but you passed m.",
  "m is not a valid model ID",
  "Model Not Exist",
  "Invalid model: m",
  "model 'm' not found",
])("a 400 that says %j is an unknown model", async (message) => {
  const server = await vendor([{ status: 400, message }]);
  const { error } = await (await server.open({ model: "ollama/m" })).run(ask());
  expect(error).toMatchObject({ code: "unknown_model", message: expect.stringMatching(/and the address\.$/) });
});

test("a long list is cut, and the nearest name leads it", async () => {
  const data = [...Array.from({ length: 99 }, (_, index) => ({ id: `other-${index}` })), { id: "qwen3:latest" }];
  const server = await vendor([GONE], { models: () => ({ data }) });
  const { error } = await (await server.open({ model: "ollama/qwne3" })).run(ask());
  expect(error.message).toMatch(/offers: qwen3, other-0, .*other-18, and 80 more\.$/);
});

test("calls that fall back from a retired model do not each fetch the list", async () => {
  let lists = 0;
  const models = () => ({ data: [{ id: `list-${++lists}` }] });
  const server = await vendor(({ model }) => (model === "old" ? GONE : "Hi"), { models });
  const engine = await server.open();
  for (const _ of [1, 2])
    expect((await engine.run(ask({ model: "ollama/old", fallback: "ollama/new" }))).output).toBe("Hi");
  expect(lists).toBe(1);
});

test("github is no preset: its name says what to do, and a profile that gave it an address still works", async () => {
  const server = await vendor(["Hi"]);
  const refused = await project({ "flow.json": ask({ model: "github/m" }) }).holdfast("run", "flow.json");
  expect(refused).toMatchObject({ code: 2, stderr: expect.stringContaining("set providers.github.base_url") });
  const profiles = { github: { type: "github", model: "m", base_url: server.url, api_key: KEY } };
  const home = project({ "holdfast/providers.json": { active: "github", profiles } });
  const { json } = await project({ "flow.json": ask() }, { XDG_CONFIG_HOME: home.root }).json("run", "flow.json");
  expect([json.output, server.requests[0].key]).toEqual(["Hi", KEY]);
});
