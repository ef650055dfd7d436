import { createHash, createHmac } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { text as read } from "node:stream/consumers";
import { EventStreamCodec } from "@smithy/eventstream-codec";
import { SignatureV4 } from "@smithy/signature-v4";
import { tool } from "holdfast";
import { expect, onTestFinished, test, vi } from "vitest";
import { open } from "../support/engine.js";
import { project } from "../support/project.js";
import { KEY } from "../support/vendor.js";
import { anthropic } from "../support/vendors/anthropic.js";
import { google } from "../support/vendors/google.js";

// With these, neither cloud's library looks for a metadata server.
vi.stubEnv("AWS_EC2_METADATA_DISABLED", "true");
vi.stubEnv("METADATA_SERVER_DETECTION", "none");

const CLAUDE = "global.anthropic.claude-sonnet-5-5";
const AWS = { accessKeyId: "AKIDTEST", secretAccessKey: "not-a-real/secret+key", sessionToken: "not-a-real-token" };
const AWS_ENV = {
  AWS_REGION: "eu-north-1",
  AWS_ACCESS_KEY_ID: AWS.accessKeyId,
  AWS_SECRET_ACCESS_KEY: AWS.secretAccessKey,
  AWS_SESSION_TOKEN: AWS.sessionToken,
};
const TOTAL = { type: "object", properties: { total: { type: "number" } }, required: ["total"] };
const ask = (keys = {}) => ({ steps: { a: { prompt: "Grüße", tools: ["look"], schema: TOTAL, ...keys } } });
const usage = { input: 10, output: 5, cacheRead: 0, cacheWrite: 0 };
const TURNS = [
  { thinking: "Look first.", signature: "sig==", calls: [{ id: "call_1", name: "look", args: {} }], usage },
  { text: '{"total": 3}', calls: [], usage },
];

/** A server whose `answer(request, turn)` gives `[status, content type, body]`. */
async function cloud(answer) {
  const requests = [];
  const server = createServer(async (incoming, response) => {
    const request = { url: incoming.url, headers: incoming.headers, raw: await read(incoming) };
    const [status, type, body] = answer(request, requests.push(request) - 1);
    response.writeHead(status, { "content-type": type }).end(body);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}`, requests };
}

const json = (value, status = 200) => [status, "application/json", JSON.stringify(value)];
const events = (all) => [200, "text/event-stream", [...all].map((one) => `data: ${JSON.stringify(one)}\n\n`).join("")];
const dotenv = (env) => Object.entries(env).reduce((text, [name, value]) => `${text}${name}=${value}\n`, "");
const tools = { look: tool({ run: () => 3 }) };
const engineWith = (model, env) => open({ project: project({ ".env": dotenv(env) }).root, model, tools });

/** Frames `[kind, name, payload]` with AWS's own encoder. */
function frames(all) {
  const codec = new EventStreamCodec((bytes) => Buffer.from(bytes).toString(), Buffer.from);
  const encoded = all.map(([kind, name, payload]) =>
    codec.encode({
      headers: { ":message-type": { type: "string", value: kind }, [`:${kind}-type`]: { type: "string", value: name } },
      body: Buffer.from(JSON.stringify(payload)),
    }),
  );
  return [200, "application/vnd.amazon.eventstream", Buffer.concat(encoded)];
}

const claudeFrames = (reply) =>
  [...anthropic.stream(reply)].map((event) => ["event", "chunk", { bytes: btoa(JSON.stringify(event)) }]);

/** The Authorization header that the AWS SDK's signer gives a request as it was received. */
async function signatureOf({ url, headers, raw }, credentials = AWS) {
  function sha256(secret) {
    const hash = secret ? createHmac("sha256", secret) : createHash("sha256");
    return { update: (data) => hash.update(data), digest: async () => hash.digest() };
  }
  const names = /SignedHeaders=([^,]+)/.exec(headers.authorization)[1].split(";");
  const signer = new SignatureV4({
    credentials,
    region: "eu-north-1",
    service: "bedrock",
    sha256,
    applyChecksum: false,
  });
  const signed = await signer.sign(
    { method: "POST", path: url, headers: Object.fromEntries(names.map((name) => [name, headers[name]])), body: raw },
    { signingDate: new Date(headers["x-amz-date"].replace(/(....)(..)(..T..)(..)(..)/, "$1-$2-$3:$4:$5")) },
  );
  return signed.headers.authorization;
}

test("Claude on Bedrock thinks, calls a tool and answers, in requests that are signed as they were sent", async () => {
  const { url, requests } = await cloud((_request, turn) => frames(claudeFrames(TURNS[turn])));
  const engine = await engineWith(`bedrock/${CLAUDE}`, { ...AWS_ENV, AWS_ENDPOINT_URL_BEDROCK_RUNTIME: url });
  const run = await engine.run(ask({ params: { thinking: { type: "adaptive" } } }));
  expect(run).toMatchObject({ output: { total: 3 }, usage: { input: 20, output: 10 } });
  const [, second] = requests;
  const body = JSON.parse(second.raw);
  expect(second.url).toBe(`/model/${CLAUDE}/invoke-with-response-stream`);
  expect(body).toMatchObject({ anthropic_version: "bedrock-2023-05-31", thinking: { type: "adaptive" } });
  expect(anthropic.read(body)).toMatchObject({
    schema: undefined,
    tools: [{ name: "look" }],
    messages: [{}, { thinking: "Look first.", signature: "sig==" }, { results: [{ text: "3" }] }],
  });
  expect(second.headers.authorization).toBe(await signatureOf(second));
});

test.each([false, true])("other models on Bedrock are called in Converse (streamed: %s)", async (streamed) => {
  const toolUse = { toolUseId: "call_1", name: "look" };
  const ending = (turn) => ({ stopReason: turn ? "end_turn" : "tool_use" });
  const counts = { usage: { inputTokens: 10, outputTokens: 5, totalTokens: 15 } };
  const whole = (turn) => {
    const content = [turn ? { text: '{"total": 3}' } : { toolUse: { ...toolUse, input: {} } }];
    return json({ output: { message: { role: "assistant", content } }, ...ending(turn), ...counts });
  };
  const stream = (turn) =>
    frames([
      ...(turn ? [] : [["event", "contentBlockStart", { contentBlockIndex: 0, start: { toolUse } }]]),
      [
        "event",
        "contentBlockDelta",
        { contentBlockIndex: 0, delta: turn ? { text: '{"total": 3}' } : { toolUse: { input: "{}" } } },
      ],
      ["event", "contentBlockStop", { contentBlockIndex: 0 }],
      ["event", "messageStop", ending(turn)],
      ["event", "metadata", counts],
    ]);
  const { url, requests } = await cloud((_request, turn) => (streamed ? stream : whole)(turn));
  const engine = await engineWith("bedrock/amazon.nova-2-lite-v1:0", {
    ...AWS_ENV,
    AWS_ENDPOINT_URL_BEDROCK_RUNTIME: url,
  });
  if (streamed) engine.on(() => {}, { deltas: true });
  const run = await engine.run(ask({ max_tokens: 99, params: { inferenceConfig: { topP: 0.5 } } }));
  expect(run).toMatchObject({ output: { total: 3 }, usage: { input: 20, output: 10 } });
  const [, second] = requests;
  expect(second.url).toBe(`/model/amazon.nova-2-lite-v1%3A0/converse${streamed ? "-stream" : ""}`);
  expect(JSON.parse(second.raw)).toMatchObject({
    inferenceConfig: { maxTokens: 99, topP: 0.5 },
    messages: [{}, {}, { content: [{ toolResult: { toolUseId: "call_1" } }] }],
  });
  expect(second.headers.authorization).toBe(await signatureOf(second));
});

test("Bedrock takes an API key, or a profile of AWS's own", async () => {
  const { url, requests } = await cloud(() => frames(claudeFrames(TURNS[1])));
  const address = { AWS_ENDPOINT_URL_BEDROCK_RUNTIME: url };
  await (await engineWith(`bedrock/${CLAUDE}`, { ...address, AWS_BEARER_TOKEN_BEDROCK: KEY })).run(ask());
  expect(requests[0].headers.authorization).toBe(`Bearer ${KEY}`);

  const here = project({
    ".env": dotenv({ ...address, AWS_REGION: "eu-north-1", AWS_PROFILE: "work" }),
    credentials: "[work]\naws_access_key_id = AKIDWORK\naws_secret_access_key = not-real\n",
    "flow.json": { steps: { a: { prompt: "Hi", model: `bedrock/${CLAUDE}` } } },
  });
  const env = { AWS_SHARED_CREDENTIALS_FILE: here.path("credentials"), AWS_CONFIG_FILE: here.path("none") };
  expect((await here.start(["run", "flow.json"], { env }).done).code).toBe(0);
  const work = { accessKeyId: "AKIDWORK", secretAccessKey: "not-real" };
  expect(requests[1].headers.authorization).toBe(await signatureOf(requests[1], work));
});

test("Bedrock's throttling in the middle of a stream is tried again", async () => {
  const throttled = [
    "exception",
    "throttlingException",
    { message: "Too many tokens, please wait before trying again." },
  ];
  const reply = claudeFrames(TURNS[1]);
  const { url } = await cloud((_request, turn) => frames(turn ? reply : [...reply.slice(0, 3), throttled]));
  const engine = await engineWith(`bedrock/${CLAUDE}`, { ...AWS_ENV, AWS_ENDPOINT_URL_BEDROCK_RUNTIME: url });
  expect((await engine.run(ask())).output).toEqual({ total: 3 });
});

test.each([
  [400, "The provided model identifier is invalid.", "unknown_model", "aws bedrock list-inference-profiles"],
  [403, "The security token included in the request is expired", "bad_key", "Check your AWS credentials."],
])("Bedrock's %i %j is %s", async (status, message, code, fix) => {
  const { url } = await cloud(() => json({ message }, status));
  const engine = await engineWith(`bedrock/${CLAUDE}`, { ...AWS_ENV, AWS_ENDPOINT_URL_BEDROCK_RUNTIME: url });
  expect((await engine.run(ask())).error).toMatchObject({ code, message: expect.stringContaining(fix) });
});

/** Credentials of workload identity federation, whose token Google's library gets from this server. */
function federated(url) {
  const here = project({ subject: "subject-token" });
  const credentials = {
    type: "external_account",
    audience: "//iam.googleapis.com/test",
    subject_token_type: "urn:ietf:params:oauth:token-type:jwt",
    token_url: `${url}/token`,
    credential_source: { file: here.path("subject") },
  };
  return here.write({ "credentials.json": credentials }).path("credentials.json");
}

test.each([
  ["gemini-3.8-flash", "google/models/gemini-3.8-flash:generateContent", google, (turn) => json(google.whole(turn))],
  [
    "claude-sonnet-5-5",
    "anthropic/models/claude-sonnet-5-5:streamRawPredict",
    anthropic,
    (turn) => events(anthropic.stream(turn)),
  ],
])("%s on Vertex thinks, calls a tool and answers, on one token", async (model, path, format, reply) => {
  const token = json({ access_token: "vertex-token", token_type: "Bearer", expires_in: 3600 });
  const { url, requests } = await cloud((request, number) =>
    request.url === "/token" ? token : reply(TURNS[number - 1]),
  );
  const engine = await engineWith(`vertex/${model}`, {
    GOOGLE_VERTEX_BASE_URL: `${url}/v1/projects/shop/locations/global`,
    GOOGLE_APPLICATION_CREDENTIALS: federated(url),
  });
  expect((await engine.run(ask())).output).toEqual({ total: 3 });
  const called = {
    url: `/v1/projects/shop/locations/global/publishers/${path}`,
    headers: { authorization: "Bearer vertex-token" },
  };
  expect(requests).toMatchObject([{ url: "/token" }, called, called]);
  expect(format.read(JSON.parse(requests[2].raw), called.url)).toMatchObject({
    tools: [{ name: "look" }],
    messages: [{}, { thinking: "Look first.", signature: "sig==" }, { results: [{ text: "3" }] }],
  });
});

test("the command finds Google's credentials in its environment", async () => {
  const token = json({ access_token: "vertex-token", token_type: "Bearer", expires_in: 3600 });
  const { url, requests } = await cloud((request) => (request.url === "/token" ? token : json(google.whole(TURNS[1]))));
  const here = project(
    { "flow.json": { steps: { a: { prompt: "Hi", model: "vertex/gemini-3.8-flash" } } } },
    {
      GOOGLE_VERTEX_BASE_URL: `${url}/v1/projects/shop/locations/global`,
      GOOGLE_APPLICATION_CREDENTIALS: federated(url),
    },
  );
  expect((await here.holdfast("run", "flow.json")).code).toBe(0);
  expect(requests).toMatchObject([{ url: "/token" }, { headers: { authorization: "Bearer vertex-token" } }]);
});

test("Gemini on Vertex takes an API key, and is held to a schema", async () => {
  const { url, requests } = await cloud(() => json(google.whole(TURNS[1])));
  const engine = await engineWith("vertex/gemini-3.8-flash", {
    GOOGLE_VERTEX_BASE_URL: url,
    GOOGLE_VERTEX_API_KEY: KEY,
  });
  expect((await engine.run(ask({ tools: [] }))).output).toEqual({ total: 3 });
  expect(requests[0].headers["x-goog-api-key"]).toBe(KEY);
  expect(JSON.parse(requests[0].raw).generationConfig).toEqual({
    responseMimeType: "application/json",
    responseJsonSchema: TOTAL,
  });
});

test.each([
  ["bedrock", { AWS_REGION: "eu-north-1" }, "https://bedrock-runtime.eu-north-1.amazonaws.com/"],
  ["vertex", {}, "https://aiplatform.googleapis.com/v1"],
  ["vertex", { GOOGLE_CLOUD_PROJECT: "shop" }, "https://aiplatform.googleapis.com/v1/projects/shop/locations/global"],
  [
    "vertex",
    { GOOGLE_CLOUD_PROJECT: "shop", GOOGLE_CLOUD_LOCATION: "europe-west4" },
    "https://europe-west4-aiplatform.googleapis.com/v1/projects/shop/locations/europe-west4",
  ],
])("the address of %s with %j is %s", async (provider, env, address) => {
  const here = project({ ".env": dotenv({ ...env, AWS_BEARER_TOKEN_BEDROCK: KEY, GOOGLE_VERTEX_API_KEY: KEY }) });
  expect((await here.json("doctor", "--model", `${provider}/m`)).json).toMatchObject({ ok: true, address });
});

test.each([
  ["bedrock/m", {}, "missing_address", "Set AWS_REGION"],
  ["vertex/m", {}, "missing_address", "Set GOOGLE_CLOUD_PROJECT"],
  [
    "vertex/m",
    { GOOGLE_CLOUD_PROJECT: "shop", GOOGLE_APPLICATION_CREDENTIALS: "none.json" },
    "missing_key",
    "gcloud auth",
  ],
])("%s with %j is refused before the run starts", async (model, env, code, fix) => {
  await expect((await engineWith(model, env)).run(ask())).rejects.toMatchObject({
    code,
    message: expect.stringContaining(fix),
  });
});
