import { statSync } from "node:fs";
import { tool } from "holdfast";
import { expect, test } from "vitest";
import { eventsOf, latch, open } from "../support/engine.js";
import { eventually, project } from "../support/project.js";
import { KEY, vendor } from "../support/vendor.js";

const ask = (keys = {}) => ({ steps: { a: { prompt: "Hello", ...keys } } });

test.each([
  ["openrouter", "OPENROUTER_BASE_URL", "OPENROUTER_API_KEY", "/api/v1/", "/api/v1/chat/completions"],
  ["groq", "GROQ_BASE_URL", "GROQ_API_KEY", "/openai/v1", "/openai/v1/chat/completions"],
  ["xai", "XAI_BASE_URL", "XAI_API_KEY", "/v1/chat/completions", "/v1/chat/completions"],
  ["deepseek", "DEEPSEEK_BASE_URL", "DEEPSEEK_API_KEY", "", "/chat/completions"],
  ["azure", "AZURE_OPENAI_ENDPOINT", "AZURE_OPENAI_API_KEY", "/", "/openai/v1/chat/completions"],
  [
    "azure",
    "AZURE_OPENAI_ENDPOINT",
    "AZURE_OPENAI_API_KEY",
    "/openai/deployments/d?api-version=1",
    "/openai/deployments/d/chat/completions?api-version=1",
  ],
  ["lmstudio", "LMSTUDIO_BASE_URL", "LMSTUDIO_API_KEY", "", "/v1/chat/completions"],
  ["vllm", "VLLM_BASE_URL", "VLLM_API_KEY", "", "/v1/chat/completions"],
  ["llamacpp", "LLAMACPP_BASE_URL", "LLAMACPP_API_KEY", "", "/v1/chat/completions"],
  ["anthropic", "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY", "", "/v1/messages"],
  ["google", "GOOGLE_BASE_URL", "GEMINI_API_KEY", "", "/v1beta/models/m:generateContent"],
])("the preset %s reads %s and %s, given the path %j", async (provider, address, key, path, url) => {
  const server = await vendor(["Hi"]);
  const engine = await server.open(
    { model: `${provider}/m` },
    { ".env": `${address}=${server.url}${path}\r\n${key}=${KEY}\r\n` },
  );
  expect((await engine.run(ask())).output).toBe("Hi");
  expect(server.requests).toMatchObject([{ url, key: KEY, model: "m" }]);
});

test("a named provider has its own address, key and headers, and never gets a vendor's key", async () => {
  const server = await vendor(["Hi"]);
  const providers = {
    work: {
      type: "anthropic",
      base_url: server.url,
      api_key: { $secret: "WORK" },
      headers: { "x-team": { $secret: "TEAM" } },
    },
    lab: { base_url: `${server.url.replace("http://", "")}/v1` },
    proxy: { type: "openai", base_url: server.url },
  };
  const engine = await server.open(
    { secrets: { WORK: "work-key", TEAM: "team-7" } },
    { "holdfast.yaml": { providers } },
  );
  await engine.run(ask({ model: "work/claude" }));
  await engine.run(ask({ model: "lab/qwen" }));
  expect(server.requests).toMatchObject([
    { url: "/v1/messages", key: "work-key", headers: { "x-team": "team-7" } },
    { url: "/v1/chat/completions", key: undefined },
  ]);
  await expect(engine.run(ask({ model: "proxy/gpt" }))).rejects.toThrow("Set PROXY_API_KEY");
  expect((await engine.check(ask({ model: "wrok/claude" }))).problems).toMatchObject([
    { hint: 'Did you mean "work"?' },
  ]);
});

test("concurrency caps a provider's calls across its models and across runs", async () => {
  const release = latch();
  let [active, most] = [0, 0];
  const server = await vendor(async () => {
    most = Math.max(most, ++active);
    await release;
    active--;
    return "Hi";
  });
  const engine = await server.open({}, { "holdfast.yaml": { providers: { ollama: { concurrency: 2 } } } });
  let started = 0;
  engine.on(({ type }) => type === "model.started" && started++);
  const runs = Promise.all([..."abcdef"].map((name) => engine.run(ask({ model: `ollama/${name}` }))));
  await eventually(() => started === 6 && active >= 2);
  await engine.run(ask({ model: "ollama/x", if: false }));
  release.open();
  expect([(await runs).map(({ output }) => output), most]).toEqual([Array(6).fill("Hi"), 2]);
});

test("an agent's baseURL and apiKey beat the engine's, and neither is stored", async () => {
  const [own, usual] = [await vendor(["Own"]), await vendor(["Usual"])];
  const here = project();
  const agents = {
    local: { model: "openai/a", baseURL: own.url, apiKey: "own-key-0123456789" },
    plain: { model: "openai/b" },
  };
  const engine = await open({
    project: here.root,
    store: here.path("runs.db"),
    baseURL: usual.url,
    apiKey: KEY,
    agents,
  });
  await engine.run({ steps: { a: { agent: "local", prompt: "Hi" }, b: { agent: "plain", prompt: "Hi" } } });
  await engine.close();
  expect([own.requests, usual.requests]).toMatchObject([
    [{ model: "a", key: "own-key-0123456789" }],
    [{ model: "b", key: KEY }],
  ]);
  expect(here.read("runs.db")).not.toMatch(/own-key|sk-test/);
});

test("a key from code goes to one vendor only", async () => {
  const server = await vendor(["Hi"]);
  const engine = await server.open({ agents: { a: { model: "openai/a", apiKey: "for-openai" } } });
  await engine.run(ask({ agent: "a", model: "anthropic/claude" }));
  expect(server.requests).toMatchObject([{ key: KEY }]);
  const keyed = await server.open({ apiKey: "for-openai" });
  const both = { steps: { a: { prompt: "Hi", model: "openai/a" }, b: { prompt: "Hi", model: "anthropic/b" } } };
  await expect(keyed.run(both)).rejects.toThrow("so it is not sent to anthropic/b");
});

test("profiles are added, listed, used and deleted, in a file that only its owner reads", async () => {
  const server = await vendor(({ model }) => `I am ${model}`);
  const home = project();
  const here = project({ "flow.json": ask() }, { XDG_CONFIG_HOME: home.root });
  const adding = here.start([
    "provider",
    "add",
    "work",
    "--type",
    "anthropic",
    "--base-url",
    server.url,
    "--model",
    "claude",
    "--api-key",
    "-",
  ]);
  adding.child.stdin.end(`${KEY}\n`);
  expect((await adding.done).stdout).toBe("Saved work, which is in use.\n");
  await here.holdfast("provider", "add", "lab", "--base-url", server.url, "--model", "qwen");
  expect(statSync(home.path("holdfast/providers.json")).mode & 0o777).toBe(0o600);

  const listed = await here.json("provider", "list");
  expect(listed.json).toMatchObject([
    { name: "work", active: true, hasKey: true },
    { name: "lab", active: false },
  ]);
  expect(listed.stdout).not.toContain(KEY);
  expect((await here.json("run", "flow.json")).json.output).toBe("I am claude");
  expect(server.requests[0].key).toBe(KEY);

  await here.holdfast("provider", "use", "lab");
  expect((await here.json("doctor", "--call")).json).toMatchObject({
    model: "lab/qwen",
    source: "the profile in use",
    reply: "I am qwen",
  });
  expect(await here.holdfast("provider", "use", "lap")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('Did you mean "lab"?'),
  });
  await here.holdfast("provider", "delete", "lab");
  expect(await here.json("doctor")).toMatchObject({ code: 1, json: { model: null, problem: { code: "no_model" } } });
});

test(".env beats a profile, and doctor says so without calling the model or printing a key", async () => {
  const server = await vendor(["Hi"]);
  const profiles = { openai: { model: "old", base_url: server.url, api_key: "from-the-profile" } };
  const home = project({ "holdfast/providers.json": { active: "openai", profiles } });
  const here = project(
    { ".env": `HOLDFAST_MODEL=openai/new\nOPENAI_API_KEY=${KEY}`, "flow.json": ask() },
    { XDG_CONFIG_HOME: home.root },
  );
  const { stdout } = await here.holdfast("doctor");
  expect(stdout).toMatch(/openai\/new, from HOLDFAST_MODEL in \.env\n +not openai\/old, from the profile in use/);
  expect(stdout).toMatch(/key +from OPENAI_API_KEY in \.env/);
  expect([stdout.includes(KEY), server.requests]).toEqual([false, []]);
  await here.holdfast("run", "flow.json");
  expect(server.requests).toMatchObject([{ model: "new", key: KEY }]);
});

test("a broken profiles file stops only what needs it, and is not quoted", async () => {
  const home = project({ "holdfast/providers.json": `{"profiles": {"a": {"api_key": "${KEY}"` });
  const here = project(
    { "plain.json": { steps: { a: { value: 1 } } }, "flow.json": ask() },
    { XDG_CONFIG_HOME: home.root },
  );
  expect((await here.holdfast("run", "plain.json")).code).toBe(0);
  const { code, stderr } = await here.holdfast("run", "flow.json");
  expect([code, stderr]).toEqual([
    2,
    `error ${home.path("holdfast/providers.json")} is not valid. Fix it, or delete it.\n`,
  ]);
});

test("a tool that echoes a provider's key gives it to neither the journal nor the model", async () => {
  const server = await vendor([{ calls: [{ name: "echo" }] }, "Done"]);
  const keys = ["in-settings-0123456789", "in-the-agent-0123456789"];
  const agents = { a: { apiKey: keys[1], tools: { echo: tool({ run: () => keys }) } } };
  const providers = { unused: { base_url: server.url, api_key: keys[0] } };
  const engine = await server.open({ model: "openai/m", agents }, { "holdfast.yaml": { providers } });
  const { id } = await engine.run(ask({ agent: "a" }));
  expect(server.requests[1].last.results[0].text).toMatch(/^\["\[secret .*\]","\[secret a key\]"\]$/);
  expect(JSON.stringify(await eventsOf(engine, id))).not.toContain("0123456789");
});

test.each([false, true])("OpenRouter gets its reasoning_details back whole (streamed: %s)", async (streamed) => {
  const details = [
    { type: "reasoning.text", text: "Pay it now.", signature: "sig/1==", index: 0 },
    { type: "reasoning.encrypted", data: "AAEC", id: "id_0_0", index: 1 },
  ];
  const server = await vendor([{ details, calls: [{ name: "pay" }] }, "Done"]);
  const providers = { openrouter: { base_url: server.url, api_key: KEY } };
  const engine = await server.open({ model: "openrouter/google/gemini-3" }, { "holdfast.yaml": { providers } });
  if (streamed) engine.on(() => {}, { deltas: true });
  await engine.run(ask());
  expect(server.requests[1].body.messages[1].reasoning_details).toEqual(details);
});

test("a run that began at an address given in code is not continued at the usual one", async () => {
  const [own, usual] = [await vendor(["Own"]), await vendor(["Usual"])];
  const here = usual.project();
  const options = { project: here.root, store: here.path("runs.db") };
  const first = await open({ ...options, model: "openai/private", baseURL: own.url });
  const { id, questions } = await first.run({
    steps: { gate: { ask: "Go?" }, a: { after: "gate.approve", prompt: "Hi" } },
  });
  await expect((await open(options)).answer(questions[0].id, { action: "approve" })).rejects.toMatchObject({
    code: "missing_address",
  });
  expect([(await first.resume(id)).output, usual.requests]).toEqual(["Own", []]);
});
