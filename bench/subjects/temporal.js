import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { Client, Connection } from "@temporalio/client";
import { DefaultLogger, NativeConnection, Runtime, Worker } from "@temporalio/worker";
import { freePort } from "../../test/support/port.js";
import { startServer, whenUp } from "./service.js";

/**
 * Temporal's development server on a SQLite file, which is not how it is deployed. Calls are local activities, its fastest
 * kind: their results are stored together, when the workflow next waits or ends.
 */
export async function open(folder) {
  const port = await freePort();
  const address = `127.0.0.1:${port}`;
  const flags = ["--headless", "--ip=127.0.0.1", `--port=${port}`, `--db-filename=${join(folder, "runs.db")}`];
  const stop = startServer("temporal", ["server", "start-dev", ...flags]);
  Runtime.install({ logger: new DefaultLogger("ERROR"), shutdownSignals: [] });
  const client = new Client({ connection: await whenUp(() => Connection.connect({ address })) });
  await whenUp(() => client.workflowService.describeNamespace({ namespace: "default" }));
  const worker = await Worker.create({
    connection: await NativeConnection.connect({ address }),
    taskQueue: "bench",
    workflowsPath: join(import.meta.dirname, "temporal-workflows.js"),
    activities: { add: async (n) => n + 1, double: async (n) => n * 2 },
    maxCachedWorkflows: 2000,
  });
  void worker.run();
  const options = (...args) => ({ taskQueue: "bench", workflowId: randomUUID(), args });

  return {
    close: stop,
    chain: (length) => (n) => client.workflow.execute("chain", options(length, n)),
    fanout: (width) => (items) => client.workflow.execute("fanout", options(width, items)),
  };
}
