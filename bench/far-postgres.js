// A PostgreSQL server behind a proxy that holds back what passes. The proxy has a thread of its own, so that its clients add nothing to that.
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { setTimeout } from "node:timers/promises";
import { isMainThread, parentPort, Worker, workerData } from "node:worker_threads";
import { startPostgres } from "../test/support/postgres.js";

/** `use` gets the server, the proxy's URL, and a function that sets the milliseconds added to each round trip. */
export async function withFarPostgres(use) {
  const postgres = await startPostgres();
  const oneWay = new Int32Array(new SharedArrayBuffer(4));
  const thread = new Worker(import.meta.filename, { workerData: { port: postgres.port, oneWay } });
  try {
    const [port] = await once(thread, "message");
    const { href } = Object.assign(new URL(postgres.url), { port });
    return await use(postgres, href, (roundTrip) => Atomics.store(oneWay, 0, roundTrip / 2));
  } finally {
    await thread.terminate();
    await postgres.stop();
  }
}

async function proxy({ port, oneWay }) {
  const pass = (from, to) => {
    // Nothing overtakes what was held back for longer.
    let sent = Promise.resolve();
    from
      .on("data", (data) => {
        const delay = Atomics.load(oneWay, 0);
        sent = Promise.all([sent, delay > 0 && setTimeout(delay)]).then(() => to.write(data));
      })
      .on("error", () => {})
      .on("close", () => to.destroy());
  };
  const server = createServer({ noDelay: true }, (client) => {
    const upstream = connect({ port, host: "127.0.0.1", noDelay: true });
    pass(client, upstream);
    pass(upstream, client);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  parentPort.postMessage(server.address().port);
}

if (!isMainThread) await proxy(workerData);
