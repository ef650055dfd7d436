import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { Agent, request } from "node:http";
import { createServer } from "node:http2";
import { createRequire } from "node:module";
import { json } from "node:stream/consumers";
import * as restate from "@restatedev/restate-sdk";
import { freePort } from "../../test/support/port.js";
import { startServer, whenUp } from "./service.js";

const SERVER = `@restatedev/restate-server-${process.platform}-${process.arch}/bin/restate-server`;

/** One Restate server with two partitions and its synced log. It is called over HTTP, and calls this process back. */
export async function open(folder) {
  const [ingress, admin, node] = [await freePort(), await freePort(), await freePort()];
  const flags = { "base-dir": folder, "listen-mode": "tcp", "bind-port": node, "default-num-partitions": 2 };
  const stop = startServer(
    createRequire(import.meta.url).resolve(SERVER),
    Object.entries(flags).map(([name, value]) => `--${name}=${value}`),
    {
      RESTATE_DISABLE_TELEMETRY: "true",
      RESTATE_BIND_IP: "127.0.0.1",
      RESTATE_ADVERTISED_HOST: "127.0.0.1",
      RESTATE_LOG_FILTER: "error",
      RESTATE_INGRESS__BIND_ADDRESS: `127.0.0.1:${ingress}`,
      RESTATE_ADMIN__BIND_ADDRESS: `127.0.0.1:${admin}`,
    },
  );
  // `fetch` would take a good part of the time.
  const agent = new Agent({ keepAlive: true });
  const post = async (port, path, body) => {
    const headers = { "content-type": "application/json" };
    const sent = request({ host: "127.0.0.1", port, path, method: "POST", headers, agent }).end(JSON.stringify(body));
    const [response] = await once(sent, "response");
    const reply = await json(response).catch(() => null);
    if (response.statusCode >= 300) throw new Error(`${path}: ${JSON.stringify(reply)}`);
    return reply;
  };
  const deploy = async (service) => {
    const handler = restate.createEndpointHandler({ services: [service], logger() {} });
    const server = createServer(handler).listen(0, "127.0.0.1");
    await once(server, "listening");
    await whenUp(() => post(admin, "/deployments", { uri: `http://127.0.0.1:${server.address().port}` }));
  };
  const serve = async (run) => {
    await deploy(restate.service({ name: "bench", handlers: { run } }));
    return (input) => whenUp(() => post(ingress, "/bench/run", input));
  };

  return {
    close: stop,

    chain: (length) =>
      serve(async (context, first) => {
        let n = first;
        for (let index = 0; index < length; index++) n = await context.run("add", () => n + 1);
        return n;
      }),

    fanout: (width) =>
      serve(async (context, items) => {
        let sum = 0;
        for (let from = 0; from < items.length; from += width) {
          const calls = items.slice(from, from + width).map((n) => context.run("one", () => n * 2));
          for (const n of await restate.RestatePromise.all(calls)) sum += n;
        }
        return sum;
      }),

    async park() {
      const parked = new Map();
      const run = await serve(async (context, { id, first }) => {
        const n = await context.run("before", () => first + 1);
        const gate = context.awakeable();
        parked.get(id)(gate.id);
        return (await gate.promise) === "approve" ? context.run("last", () => n + 1) : -1;
      });
      return {
        start: (first) =>
          new Promise((resolve) => {
            const id = randomUUID();
            parked.set(id, (gate) => resolve({ gate, result }));
            const result = run({ id, first });
          }),
        answer: ({ gate, result }) =>
          post(ingress, `/restate/awakeables/${gate}/resolve`, "approve").then(() => result),
      };
    },
  };
}
