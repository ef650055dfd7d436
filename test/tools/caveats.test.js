import { join } from "node:path";
import { expect, test } from "vitest";
import { project } from "../support/project.js";
import { bench, serve } from "./support.js";

test("a model's command that was stopped partway is not left for the model to repeat", async () => {
  const { agent } = await bench({ "holdfast.yaml": { tools: { run_command: { allow: ["**"], timeout: "100ms" } } } });
  for (const command of [
    ["sleep", "60"],
    ["sh", "-c", "kill -9 $$"],
  ])
    expect((await agent(["run_command"], ["run_command", { command }])).questions).toMatchObject([
      { kind: "unknown-outcome" },
    ]);
});

test("a model is told of the timeout of a command that is marked idempotent", async () => {
  const settings = { tools: { run_command: { allow: ["**"], timeout: "100ms", idempotent: true } } };
  const { agent } = await bench({ "holdfast.yaml": settings });
  expect((await agent(["run_command"], ["run_command", { command: ["sleep", "60"] }])).output).toContain("was stopped");
});

test("a step's command that a signal ended is not retried", async () => {
  const { call, lines } = await bench();
  const run = await call("run_command", { shell: "echo paid >> log; kill -9 $$" }, { retry: 2 });
  expect([run.error.code, lines("log")]).toEqual(["command_failed", ["paid"]]);
});

test("only the author can make a result of a write's 502", async () => {
  const { url } = await serve((_, response) => response.writeHead(502).end());
  const { agent, result } = await bench();
  const run = await agent([{ name: "http", with: { url } }], ["http", { method: "POST", allow_failure: true }]);
  expect(run.questions).toMatchObject([{ kind: "unknown-outcome" }]);
  expect((await result("http", { url, method: "POST", allow_failure: true })).status).toBe(502);
});

test("a secret is not sent with a Host header that a model chose", async () => {
  const { url, requests } = await serve(() => ({}));
  const { agent } = await bench({}, { secrets: { K: "made-up-0123456789" } });
  const tools = [{ name: "http", with: { url, query: { key: { $secret: "K" } } } }];
  expect((await agent(tools, ["http", { headers: { Host: "other.example" } }])).output).toContain("Host header");
  expect(requests).toEqual([]);
});

test("XML is read in the encoding that it declares", async () => {
  const body = Buffer.from('<?xml version="1.0" encoding="windows-1252"?><price>\x805</price>', "latin1");
  const { url } = await serve((_, response) => response.setHeader("content-type", "application/xml").end(body));
  expect((await (await bench()).result("http", { url })).body).toContain("€5");
});

test("credentials that code reads from the environment are masked, and other variables are not", async () => {
  const env = {
    STRIPE_SECRET_KEY: "made-up-stripe-0123",
    SLACK_BOT_TOKEN: "made-up-slack-01234",
    DB_PASSWORD: "made-up-password-01",
    DATABASE_URL: "postgres://app:made-up-password@db.example/app",
    PAYMENT_TOKEN: "0x0123456789abcdef0123",
    SHOP_URL: "https://shop.example/orders/2024",
  };
  const tools = `export const read = () => ${JSON.stringify(Object.keys(env))}.map((name) => process.env[name]);`;
  const here = project({ "tools.mjs": tools, "w.yaml": { steps: { a: { call: "read" } } } }, env);
  expect((await here.json("run", "w.yaml")).json.output).toEqual([
    ...Object.keys(env)
      .slice(0, 4)
      .map((name) => `[secret ${name}]`),
    env.PAYMENT_TOKEN,
    env.SHOP_URL,
  ]);
});

test("a credential in .mcp.json is masked though it has a default, or its name ends in PWD", async () => {
  const env = { A: "${CRM_TOKEN:-}", B: "${MYSQL_PWD}", C: "${REGION:-eu}" };
  const args = ["-e", "console.error(process.env.A, process.env.B, process.env.C)"];
  const here = project(
    { ".mcp.json": { mcpServers: { s: { command: process.execPath, args, env } } } },
    { CRM_TOKEN: "made-up-token", MYSQL_PWD: "made-up-password", REGION: "us-east-1" },
  );
  expect((await here.holdfast("mcp", "tools", "s")).stderr).toContain(
    "[secret CRM_TOKEN] [secret MYSQL_PWD] us-east-1",
  );
});

test("a broken line of JSON Lines is not read as YAML", async () => {
  const here = project({
    "rows.jsonl": '{"paid": true}\n{"paid": None}\n',
    "w.yaml": { inputs: { rows: "array" }, steps: { a: { value: "${inputs.rows}" } } },
  });
  expect((await here.holdfast("run", "w.yaml", "-i", "rows=@rows.jsonl")).stderr).toMatch(/line 2.*not valid JSON/);
});

test("private keys and cloud credentials are out of the file tools' reach", async () => {
  const paths = [join("deploy", "id_ed25519"), ".kube/config", ".pypirc"];
  const { error, result } = await bench(
    Object.fromEntries([...paths, "deploy/id_ed25519.pub"].map((path) => [path, "a"])),
  );
  for (const path of paths) expect((await error("read_file", { path })).code).toBe("private_path");
  expect(await result("read_file", { path: "deploy/id_ed25519.pub" })).toBe("a");
});
