import { expect, test, vi } from "vitest";
import { filesOf } from "../support/docs.js";
import { bench, serve } from "./support.js";

const KEY = "madeUp/forThis+test0123456789";
const secret = { $secret: "K" };
const headers = { "x-key": secret };

/** Loopback stands for the open internet, which `web.allow` lets any URL reach. */
async function setUp(handle = () => ({})) {
  const here = await bench({ "holdfast.yaml": { web: { allow: ["127.0.0.1"] } } }, { secrets: { K: KEY } });
  const fromStep = (link, args) =>
    here.engine.run({
      steps: { pick: { value: link }, it: { call: "http", with: { url: "${steps.pick}", ...args } } },
    });
  return { ...here, ...(await serve(handle)), fromStep };
}

test("a secret is not sent to a host that data chose, wherever in the request it is", async () => {
  const { fromStep, url, requests } = await setUp();
  for (const args of [{ headers }, { query: { key: secret } }, { method: "POST", body: { key: secret } }])
    expect((await fromStep(url, args)).error).toMatchObject({
      code: "secret_host",
      message: expect.stringContaining(url),
    });
  expect((await fromStep("@127.0.0.1/", { url: "http://api.example.com${steps.pick}", headers })).error.code).toBe(
    "secret_host",
  );
  expect(requests).toEqual([]);
  expect((await fromStep(url, {})).status).toBe("completed");
});

test("a secret goes to a host that is written in the URL, or is in a trusted input", async () => {
  const { fromStep, engine, url, requests } = await setUp();
  await fromStep("a", { url: `${url}/\${steps.pick}`, headers });
  const workflow = {
    inputs: { api: "string" },
    steps: { it: { call: "http", with: { url: "${inputs.api}/b", headers } } },
  };
  expect((await engine.run(workflow, { api: url })).error.code).toBe("secret_host");
  await engine.run(workflow, { api: url }, { trusted: true });
  expect(requests.map(({ url, headers }) => [url, headers["x-key"]])).toEqual([
    ["/a", KEY],
    ["/b", KEY],
  ]);
});

test("secret_hosts names the services that may have it, if the author wrote the list", async () => {
  const { fromStep, agent, url, port, requests } = await setUp();
  for (const entry of [
    "127.0.0.1",
    "http://127.0.0.1",
    `https://127.0.0.1:${port}`,
    `localhost:${port}`,
    "${steps.pick}",
  ])
    expect((await fromStep(url, { headers, secret_hosts: [entry] })).error?.code, entry).toBe("secret_host");
  expect(requests).toEqual([]);
  expect((await fromStep(url, { headers, secret_hosts: [`127.0.0.1:${port}`] })).status).toBe("completed");

  const other = await serve(() => ({}));
  const tools = [{ name: "http", with: { headers, secret_hosts: [url] } }];
  expect((await agent(tools, ["http", { url }], ["http", { url: other.url }])).output).toContain("is not sent to");
  expect([requests.map(({ headers }) => headers["x-key"]), other.requests]).toEqual([[KEY, KEY], []]);
});

test("a redirect does not carry a secret in its URL to another host", async () => {
  const other = await serve(() => ({}));
  const { call, url } = await setUp(({ url }, response) =>
    response.writeHead(302, { location: other.url + url }).end(),
  );
  expect((await call("http", { url, query: { key: secret } })).error.code).toBe("secret_host");
  expect(other.requests).toEqual([]);
  await call("http", { url, headers });
  await call("http", { url, query: { key: secret }, secret_hosts: [other.url] });
  expect(other.requests.map(({ url, headers }) => [url, headers["x-key"]])).toEqual([
    ["/", undefined],
    [`/?key=${encodeURIComponent(KEY)}`, undefined],
  ]);
});

test("a database whose URL comes from data gets neither a secret nor PGPASSWORD", async () => {
  const { engine, port } = await setUp();
  const errorOf = async (params) => {
    const it = { call: "sql", with: { database: "${steps.pick}", query: "SELECT $1", params } };
    return (await engine.run({ steps: { pick: { value: `postgres://app@127.0.0.1:${port}/app` }, it } })).error.code;
  };
  expect(await errorOf([secret])).toBe("secret_host");
  vi.stubEnv("PGPASSWORD", KEY);
  const code = await errorOf([1]).finally(() => vi.unstubAllEnvs());
  expect(code).toBe("secret_host");
});

test("the example in secrets.md keeps its key from a host that it does not list", async () => {
  const { engine } = await bench(filesOf("docs/guides/secrets.md"), { secrets: { PAYMENTS_KEY: KEY } });
  const { url, requests } = await serve(() => ({}));
  expect([(await engine.run("next-page", { link: url })).error.code, requests]).toEqual(["secret_host", []]);
});
