import { once } from "node:events";
import { createServer } from "node:http";
import { createProxy } from "proxy";
import { expect, onTestFinished, test } from "vitest";
import { vendor } from "../support/vendor.js";

const NODE = Number.parseInt(process.versions.node, 10);
const imported = (name) => JSON.stringify(import.meta.resolve(name));

/** Runs an application that begins with `setup`. Gives what its model said, and the requests that passed the proxy. */
async function application(setup, env = () => ({})) {
  const server = await vendor(["Hi"]);
  const proxy = createProxy(createServer());
  const passed = [];
  for (const event of ["request", "connect"]) proxy.on(event, ({ url }) => passed.push(url));
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => proxy.close().closeAllConnections());
  const address = `http://127.0.0.1:${proxy.address().port}`;
  const here = server.project({
    "app.mjs": `const PROXY = "${address}";
${setup}
const { createEngine } = await import(${imported("holdfast")});
const engine = await createEngine({ store: ":memory:", model: "openai/m" });
const run = await engine.run({ steps: { a: { prompt: "Hello" } } });
console.log(run.output ?? run.error.message);
await engine.close();`,
  });
  const { stdout, stderr } = await here.spawn(process.execPath, ["app.mjs"], { env: env(address) }).done;
  return { said: stdout || stderr, proxied: passed.some((url) => url.includes(new URL(server.url).host)) };
}

// undici 8 cannot be loaded before Node 22.
const UNDICI = NODE >= 22 ? ["undici", "undici-7", "undici-8"] : ["undici", "undici-7"];

test.each(UNDICI)("an application that imports %s can call a model", async (undici) => {
  expect(await application(`await import(${imported(undici)});`)).toEqual({ said: "Hi\n", proxied: false });
});

test.each(UNDICI)("the proxy that an application sets with %s carries its models' requests", async (undici) => {
  const setup = `const undici = await import(${imported(undici)}); undici.setGlobalDispatcher(new undici.ProxyAgent(PROXY));`;
  expect(await application(setup)).toEqual({ said: "Hi\n", proxied: true });
});

test.runIf(NODE >= 24)("the proxy that Node takes from the environment carries models' requests", async () => {
  const env = (proxy) => ({
    NODE_USE_ENV_PROXY: "1",
    HTTP_PROXY: proxy,
    http_proxy: proxy,
    NO_PROXY: "",
    no_proxy: "",
  });
  expect(await application("", env)).toEqual({ said: "Hi\n", proxied: true });
});
