import { once } from "node:events";
import { createServer } from "node:https";
import { expect, onTestFinished, test } from "vitest";
import { project } from "../support/project.js";

const REPLY = { choices: [{ message: { role: "assistant", content: "Hi" }, finish_reason: "stop" }] };

/** A project whose workflow reaches one TLS server on loopback by each of Holdfast's clients. */
async function secured(host) {
  const here = project();
  const request = "req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=test -keyout key.pem -out cert.pem";
  expect(
    (await here.spawn("openssl", [...request.split(" "), "-addext", "subjectAltName=DNS:localhost"]).done).code,
  ).toBe(0);
  const seen = new Set();
  const server = createServer({ key: here.read("key.pem"), cert: here.read("cert.pem") }, ({ url }, response) => {
    seen.add(url);
    response.setHeader("content-type", "application/json").end(JSON.stringify(REPLY));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  const url = `https://${host}:${server.address().port}`;
  const steps = {
    pay: { call: "http", with: { url: `${url}/pay`, method: "POST" }, on_error: "continue" },
    page: { call: "fetch_page", with: { url: `${url}/page` }, on_error: "continue" },
    say: { prompt: "Hello", model: "lab/m", on_error: "continue" },
    ask: { ask: "Well?" },
  };
  here.write({
    "holdfast.yaml": { providers: { lab: { base_url: url, retries: 0 } }, announce: [{ webhook: `${url}/hook` }] },
    "flow.json": { steps },
  });
  const run = async (env) =>
    (await here.start(["run", "flow.json", "--json"], { env: { OTEL_EXPORTER_OTLP_ENDPOINT: url, ...env } }).done).json;
  return { seen, run, trust: { NODE_EXTRA_CA_CERTS: here.path("cert.pem") } };
}

test("tools, models, announcers and spans all go over HTTPS", async () => {
  const { seen, run, trust } = await secured("localhost");
  await run(trust);
  expect([...seen].sort()).toEqual(["/chat/completions", "/hook", "/page", "/pay", "/v1/traces"]);
});

test.each([
  ["nobody trusts", "localhost", false],
  ["is for another name", "127.0.0.1", true],
])("nothing is sent to a server whose certificate %s, and no outcome is in doubt", async (_why, host, trusted) => {
  const { seen, run, trust } = await secured(host);
  const { questions } = await run(trusted ? trust : {});
  expect([[...seen], questions.map(({ kind }) => kind)]).toEqual([[], ["ask"]]);
});
