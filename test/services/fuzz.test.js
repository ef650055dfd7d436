import { dirname, join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { company } from "../server/sign-in/provider.js";
import { served, shop, TOKEN, tokenOf } from "../server/support.js";
import { startPostgres } from "../support/postgres.js";
import { project } from "../support/project.js";
import { pythonOf } from "../support/python.js";

// For a longer search, set HOLDFAST_TEST_SEED and HOLDFAST_TEST_EXAMPLES. HOLDFAST_TEST_STORE=sqlite changes the store.
const { HOLDFAST_TEST_SEED: SEED = "7", HOLDFAST_TEST_EXAMPLES: EXAMPLES = "15", HOLDFAST_TEST_STORE } = process.env;

const CHECKS = [
  "not_a_server_error",
  "status_code_conformance",
  "content_type_conformance",
  "response_headers_conformance",
  "response_schema_conformance",
];

/** Slack's requests are left unsigned, since a signed one names an address for the server to call. */
const ALWAYS_REFUSED = ["slackInteraction"];

const approvers = ["dana", "admin"];
const FILES = {
  "evals/echo.eval.yaml": {
    workflow: "echo",
    data: "rows.csv",
    inputs: { text: "${row.text}" },
    scores: { ran: "true" },
  },
  "evals/rows.csv": "text\nHello\n",
  "workflows/broken.yaml": { steps: { a: { fail: "Out of stock" } } },
  "workflows/parcel.yaml": { steps: { a: { ask: "Has it arrived?", correlation: "parcel-${run.id}" } } },
  "workflows/review.yaml": { steps: { a: { ask: "Send it?", approvers, timeout: "2d" } } },
  "workflows/quorum.yaml": { steps: { a: { ask: "Sign it?", approvers, quorum: 2 } } },
  "workflows/talk.yaml": { inputs: { text: "string" }, steps: { a: { agent: "support", prompt: "${inputs.text}" } } },
  "workflows/hooked.yaml": {
    inputs: { event: "string" },
    triggers: { order: { webhook: "bearer", secret: { $secret: "ORDER_SECRET" }, with: { event: "Got ${body}" } } },
    steps: { a: { value: "${inputs.event}" } },
  },
};
const INPUTS = {
  refund: { amount: 41000 },
  echo: { text: "Hello" },
  talk: { text: "refund me" },
  hooked: { event: "paid" },
  broken: {},
  parcel: {},
  review: {},
  quorum: {},
};

let postgres;
beforeAll(async () => {
  // It is the stricter store: it refuses a NUL in text, and a number that is too large for its column.
  if (HOLDFAST_TEST_STORE !== "sqlite") postgres = await startPostgres({ settings: { fsync: "off" } });
});
afterAll(() => postgres?.stop());

test("Schemathesis gets no server error, and no reply that breaks the OpenAPI description", async () => {
  const signingKey = "s".repeat(32);
  const { files } = await company();
  const home = project(
    { ...files(), ...FILES },
    {
      HOLDFAST_DATABASE_URL: await postgres?.database(),
      HOLDFAST_ENCRYPTION_KEY: Buffer.alloc(32, 1).toString("base64"),
      HOLDFAST_SIGNING_KEY: signingKey,
      ORDER_SECRET: TOKEN,
    },
  );
  expect((await home.json("eval")).json.ok).toBe(true);
  const server = await served(home);
  const description = (await server.get("/v1/openapi.json")).body;
  home.write({ "openapi.json": description });

  const world = {
    url: server.url,
    seed: SEED,
    signingKey,
    admin: TOKEN,
    others: ["dana", "vera", "rita", "cleo"].map(tokenOf),
    inputs: INPUTS,
    asking: ["review", "review", "quorum", "refund"],
  };
  const options = {
    url: server.url,
    seed: SEED,
    checks: CHECKS.join(),
    phases: "fuzzing",
    "max-examples": EXAMPLES,
    "max-redirects": 0,
    "request-timeout": 60,
    "generation-database": "none",
    "suppress-health-check": "all",
    warnings: "off",
  };
  const flags = Object.entries(options).map(([name, value]) => `--${name}=${value}`);
  const env = {
    WORLD: JSON.stringify(world),
    SCHEMATHESIS_HOOKS: join(import.meta.dirname, "fuzz/hooks.py"),
    no_proxy: "127.0.0.1",
  };
  const fuzzer = join(dirname(pythonOf("schemathesis")), "schemathesis");
  const args = ["run", "openapi.json", "--no-shrink", "--continue-on-failure", ...flags];
  const { code, stdout, stderr } = await home.spawn(fuzzer, args, { env }).done;
  expect(code, stdout + stderr + server.seen.stderr.replace(/^.* failed .*Out of stock.*\n/gm, "")).toBe(0);
  // A stream has sent its 200 before it can fail.
  expect(server.seen.stderr).not.toContain("A request failed");

  const operations = Object.values(description.paths).flatMap((path) => Object.values(path));
  const taken = new Set(home.lines("replies").map((line) => /^(\w+) [23]/.exec(line)?.[1]));
  expect(operations.map(({ operationId }) => operationId).filter((id) => !taken.has(id))).toEqual(ALWAYS_REFUSED);
}, 1_200_000);

test("what longer searches found: a seq beyond 32 bits, and replies that have no body", async () => {
  const server = await served(project(shop(), { HOLDFAST_DATABASE_URL: await postgres?.database() }));
  const { id } = await server.run("echo", { text: "Hello" });
  const { paths } = (await server.get("/v1/openapi.json")).body;
  const events = await server.get(`/v1/runs/${id}/events?after=${Number.MAX_SAFE_INTEGER}`);
  const notified = await server.send("/v1/mcp", {
    body: { jsonrpc: "2.0", method: "notifications/initialized" },
    headers: { accept: "application/json, text/event-stream", "content-type": "application/json" },
  });
  const long = await server.get(`/v1/me?${"x".repeat(20_000)}`);
  expect([long.status, long.body, Object.keys(paths["/v1/me"].get.responses[431])]).toEqual([431, "", ["description"]]);
  expect([events.status, events.body, notified.status, notified.body]).toEqual([204, "", 202, ""]);
  for (const described of [paths["/v1/runs/{id}/events"].get.responses[204], paths["/v1/mcp"].post.responses[202]])
    expect(Object.keys(described)).toEqual(["description"]);
});
