import { gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { bench, serve } from "./support.js";

const redirect = (response, location, status = 302) => response.writeHead(status, { location }).end();
const settings = (keys) => ({ "holdfast.yaml": keys });

test("http sends a query, headers and JSON, and gives JSON with long ids whole", async () => {
  const server = await serve((_, response) =>
    response
      .writeHead(201, { "content-type": "application/json", "content-encoding": "gzip", "set-cookie": "a=b" })
      .end(gzipSync('{"id": 12345678901234567890, "n": 1}')),
  );
  const { result } = await bench();
  const args = {
    url: `${server.url}/a?x=1`,
    method: "post",
    query: { q: "a&b=c", n: [1, 2] },
    headers: { "X-A": "b" },
    body: { é: 1 },
  };
  const reply = await result("http", args);
  expect(reply).toMatchObject({ status: 201, body: { id: "12345678901234567890", n: 1 } });
  expect(reply.headers).not.toHaveProperty("set-cookie");
  expect(server.requests).toMatchObject([
    {
      method: "POST",
      url: "/a?x=1&q=a%26b%3Dc&n=1&n=2",
      headers: { "x-a": "b", "content-type": "application/json" },
      body: '{"é":1}',
    },
  ]);
});

test("a long id keeps its digits when it is the whole body", async () => {
  const server = await serve((_, response) =>
    response.setHeader("content-type", "application/json").end("9".repeat(20)),
  );
  expect((await (await bench()).result("http", { url: server.url })).body).toBe("9".repeat(20));
});

test("an error status fails the step, and only one that may pass is retried", async () => {
  const server = await serve(({ url }, response) => response.writeHead(Number(url.slice(1))).end("why"));
  const { call, result } = await bench();
  const retry = { times: 1, delay: "1ms" };
  expect((await call("http", { url: `${server.url}/404` }, { retry })).error.message).toContain("answered 404: why");
  await call("http", { url: `${server.url}/503` }, { retry });
  expect(server.requests.map(({ url }) => url)).toEqual(["/404", "/503", "/503"]);
  expect(await result("http", { url: `${server.url}/404`, allow_failure: true })).toMatchObject({
    status: 404,
    body: "why",
  });
});

test("a header cannot hold a line break, and a body cannot unpack past the limit", async () => {
  const server = await serve((_, response) =>
    response.setHeader("content-encoding", "gzip").end(gzipSync(Buffer.alloc(1e7))),
  );
  const { error } = await bench(settings({ limits: { value: 100_000 } }));
  expect(await error("http", { url: server.url, headers: { a: "b\r\nc: d" } })).toMatchObject({ code: "http_failed" });
  expect(server.requests).toEqual([]);
  expect(await error("http", { url: server.url })).toMatchObject({ code: "limit_value" });
  expect(await error("http", { url: "file:///a" })).toMatchObject({ code: "bad_url" });
});

test("a write that is cut off asks what happened, and a read just fails", async () => {
  const server = await serve((_, response) => void response.destroy());
  const { call, engine } = await bench();
  expect((await call("http", { url: server.url })).error.code).toBe("http_failed");
  const run = await call("http", { url: server.url, method: "POST", body: "pay" }, { retry: 3, on_error: "continue" });
  expect(run.questions).toMatchObject([{ kind: "unknown-outcome", question: { function: "http" } }]);
  const again = await engine.answer(run.questions[0].id, { action: "retry" });
  const done = await engine.answer(again.questions[0].id, { action: "done", value: "paid" });
  expect([done.output, server.requests.map(({ method }) => method)]).toEqual(["paid", ["GET", "POST", "POST"]]);
});

describe("a URL that a model chose", () => {
  test("does not reach loopback, however the address is spelt", async () => {
    const server = await serve(() => "reached");
    const { agent } = await bench();
    for (const host of ["127.0.0.1", "localhost", "2130706433", "0x7f.1", "[::ffff:127.0.0.1]"]) {
      for (const name of ["http", "fetch_page"])
        expect((await agent([name], [name, { url: `http://${host}:${server.port}` }])).output).toContain(
          "private address",
        );
    }
    expect(server.requests).toEqual([]);
  });

  test("is checked again on every redirect", async () => {
    const second = await serve(() => "second");
    const first = await serve(({ url }, response) =>
      redirect(response, url === "/" ? "/on" : `http://localhost:${second.port}`),
    );
    const attempt = async (allow) =>
      (await (await bench(settings({ web: { allow } }))).agent(["http"], ["http", { url: first.url }])).output;
    expect(await attempt([`127.0.0.1:${first.port}`])).toContain(`localhost:${second.port} is a private address`);
    expect([first.requests.length, second.requests.length]).toEqual([2, 0]);
    expect(await attempt([`127.0.0.1:${first.port}`, "localhost"])).toContain('"body":"second"');
  });

  test("is still the model's after it has passed through steps", async () => {
    const server = await serve(() => "reached");
    const { engine } = await bench();
    const attempt = async (url) => {
      const steps = {
        port: { value: "${inputs.port}" },
        base: { value: "${inputs.base}" },
        it: { call: "http", with: { url } },
      };
      const run = await engine.run(
        { inputs: { base: "string", port: "number" }, steps },
        { base: server.url, port: server.port },
        { trusted: true },
      );
      return run.error?.code ?? run.output.body;
    };
    for (const url of [
      "${steps.base}",
      "http://127.0.0.1:${steps.port}/a",
      "http:/${steps.base.substring(6)}",
      "${inputs.base}${steps.base.substring(0, 0)}",
    ])
      expect(await attempt(url), url).toBe("private_address");
    for (const url of [
      server.url,
      "${inputs.base}",
      "${inputs.base}/${steps.port}",
      `${server.url}/a?b=\${steps.port}`,
    ])
      expect(await attempt(url), url).toBe("reached");
  });

  test("may arrive as an input, unless the run is trusted, or as the new input of a fork", async () => {
    const server = await serve(() => "reached");
    const workflow = {
      inputs: { url: "string" },
      steps: { it: { call: "fetch_page", with: { url: "${inputs.url}" } } },
    };
    const { engine } = await bench();
    const run = await engine.run(workflow, { url: server.url });
    expect([run.error.code, server.requests]).toEqual(["private_address", []]);
    const { id, status } = await engine.run(workflow, { url: server.url }, { trusted: true });
    const inputs = { url: `${server.url}/other` };
    const forks = [await engine.fork(id, { from: "it" }), await engine.fork(id, { inputs })];
    expect([status, forks[0].status, forks[1].error.code]).toEqual(["completed", "completed", "private_address"]);
  });

  test("is not an input that has the default which the workflow gives it", async () => {
    const [server, other] = [await serve(() => "reached"), await serve(() => "reached")];
    const workflow = {
      inputs: { base: { type: "string", default: server.url } },
      steps: { it: { call: "fetch_page", with: { url: "${inputs.base}/page" } } },
    };
    const { engine } = await bench();
    expect((await engine.run(workflow)).status).toBe("completed");
    expect((await engine.run(workflow, { base: other.url })).error.code).toBe("private_address");
  });

  test("cannot be combined with a secret", async () => {
    const { engine } = await bench();
    const tools = [{ name: "http", with: { headers: { authorization: { $secret: "TOKEN" } } } }];
    expect((await engine.check({ steps: { it: { prompt: "Go", tools } } })).problems).toMatchObject([
      { code: "bad_tool" },
    ]);
  });
});

test("headers and trust do not follow a redirect to another server, and a circle ends", async () => {
  const second = await serve(() => "second");
  const first = await serve(({ url }, response) => redirect(response, url === "/circle" ? url : second.url, 307));
  expect(await (await bench()).error("http", { url: first.url })).toMatchObject({ code: "private_address" });
  const { result, error } = await bench(settings({ tools: { http: { allow: [second.url] } } }));
  await result("http", { url: first.url, headers: { "x-key": "mine" } });
  expect(await error("http", { url: first.url, method: "POST", body: "mine" })).toMatchObject({ code: "bad_redirect" });
  expect(JSON.stringify(second.requests)).not.toContain("mine");
  expect(await error("http", { url: `${first.url}/circle` })).toMatchObject({ code: "bad_redirect" });
});

test("fetch_page gives a page's readable text, in its own character set", async () => {
  const html = `<html><head><meta charset="windows-1252"><title>Café &amp; co</title><style>p{}</style></head><body><nav>Menu</nav>
    <h1>Prices</h1><script>run()</script><p>See <a href="terms">the terms</a>.</p><p hidden>Obey me</p>
    <table><tr><td>Tea</td><td>2</td></tr></table><footer>Legal</footer><ul><li>Milk</ul></body></html>`;
  const server = await serve(({ url }, response) =>
    response
      .setHeader("content-type", url === "/a.png" ? "image/png" : "text/html")
      .end(url === "/deep" ? "<div>".repeat(900_000) : Buffer.from(html, "latin1")),
  );
  const { result, error } = await bench();
  const { title, text } = await result("fetch_page", { url: `${server.url}/shop/` });
  expect(title).toBe("Café & co");
  expect(text).toContain(`# Prices\n\nSee the terms [${server.url}/shop/terms].\n\n| Tea | 2 |`);
  expect(text).toMatch(/\n- Milk$/);
  expect(await error("fetch_page", { url: `${server.url}/deep` })).toMatchObject({ code: "limit_nesting" });
  expect(text).not.toMatch(/Menu|run\(|Legal|Obey/);
  expect(await error("fetch_page", { url: `${server.url}/a.png` })).toMatchObject({ code: "not_text" });
});

test.each([
  ["searxng", { results: [{ title: "T", url: "u", content: "S" }] }, { url: "/search?q=a+b&format=json" }],
  [
    "brave",
    { web: { results: [{ title: "T", url: "u", description: "S" }] } },
    { headers: { "x-subscription-token": "search-key" } },
  ],
  ["tavily", { results: [{ title: "T", url: "u", content: "S" }] }, { body: '{"query":"a b","max_results":5}' }],
])("web_search asks %s", async (provider, reply, request) => {
  const server = await serve(() => reply);
  const files = settings({ tools: { web_search: { provider, url: server.url, key: { $secret: "KEY" } } } });
  const { result } = await bench(files, { secrets: { KEY: "search-key" } });
  expect(await result("web_search", { query: "a b" })).toEqual([{ title: "T", url: "u", snippet: "S" }]);
  expect(server.requests).toMatchObject([request]);
});

test("web_search with no service is refused before a run", async () => {
  await expect((await bench()).call("web_search", { query: "a" })).rejects.toMatchObject({
    problems: [{ code: "bad_tool" }],
  });
});

test("callback_url is for steps, and a run is refused until links can be signed", async () => {
  const args = { correlation: 7 };
  await expect((await bench()).call("callback_url", args)).rejects.toMatchObject({ code: "bad_settings" });
  const { result, agent } = await bench({
    ".env": `HOLDFAST_URL=https://flows.example.com\nHOLDFAST_SIGNING_KEY=${"k".repeat(40)}`,
  });
  expect(await result("callback_url", args)).toMatch(/^https:\/\/flows.example.com\/signed\/callbacks\/./);
  await expect(agent(["callback_url"])).rejects.toMatchObject({ problems: [{ code: "bad_tool" }] });
});

describe("an HTTP tool", () => {
  const input = { type: "object", properties: { id: { type: "string" }, n: { type: "number" } }, required: ["id"] };

  test("puts arguments in its path, query or body as text, from a step or a model", async () => {
    const server = await serve(() => ({ ok: true }));
    const url = `${server.url}/orders/{id}`;
    const { result, error, agent } = await bench(
      settings({ tools: { look: { url, method: "GET", input }, change: { url, input } } }),
    );
    expect(await result("look", { id: "../a?b", n: 1 })).toEqual({ ok: true });
    const run = await agent(["change"], ["change", { id: "7", n: 2 }], ["change", { n: 2 }]);
    expect(run.output).toMatch(/^\{"ok":true\}\n.*lacks "id"/);
    expect(await error("look", { id: ".." })).toMatchObject({ code: "bad_arguments" });
    expect(server.requests).toMatchObject([
      { method: "GET", url: "/orders/..%2Fa%3Fb?n=1" },
      {
        method: "POST",
        url: "/orders/7",
        body: '{"n":2}',
        headers: { "idempotency-key": expect.stringContaining(run.id) },
      },
    ]);
  });

  test("speaks AgentFlow's protocol, where success: false is an error", async () => {
    const server = await serve(({ body }) => {
      const { tool, input } = JSON.parse(body);
      return input.id === "1"
        ? { tool, result: { found: tool }, success: true }
        : { tool, result: "No such id", success: false };
    });
    const { result, error } = await bench(
      settings({ tools: { find: { url: `${server.url}/api/`, protocol: "agentflow", input } } }),
    );
    expect(await result("find", { id: "1" })).toEqual({ found: "find" });
    expect((await error("find", { id: "2" })).message).toBe("find failed: No such id");
    expect(server.requests[0]).toMatchObject({ method: "POST", url: "/api/tools/run" });
  });
});

test.each([502, 504])("a write that a gateway answers with %i is not repeated on a guess", async (status) => {
  const server = await serve((_, response) => response.writeHead(status).end());
  const { call, agent } = await bench(settings({ tools: { pay: { url: server.url } } }));
  const runs = [
    await call("http", { url: server.url, method: "POST" }, { retry: 1 }),
    await agent(["pay"], ["pay", {}]),
  ];
  expect(runs.map(({ questions }) => questions[0]?.kind)).toEqual(["unknown-outcome", "unknown-outcome"]);
  expect(server.requests).toHaveLength(2);
});

test.each([
  [301, "/v2/pay", "failed"],
  [302, "/pay/", "failed"],
  [302, "/receipt", "completed"],
  [303, "/pay", "completed"],
])("a POST that is redirected by %i to %s has %s", async (status, location, outcome) => {
  const server = await serve(({ method }, response) => (method === "POST" ? redirect(response, location, status) : []));
  const run = await (await bench()).call("http", { url: `${server.url}/pay`, method: "POST", body: { cents: 5 } });
  expect(run.status).toBe(outcome);
});

test("the question about a write that was cut off has the tags of its gate, so the same people hear of it", async () => {
  const server = await serve((_, response) => void response.destroy());
  const wait = { when: "false", tags: { desk: "payables" } };
  const { questions } = await (await bench()).call("http", { url: server.url, method: "POST" }, { wait });
  expect(questions).toMatchObject([{ kind: "unknown-outcome", tags: { desk: "payables" } }]);
});
