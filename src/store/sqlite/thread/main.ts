// The thread that makes a process's commits on a slow disk. The build makes it a file of its own.
import { parentPort, workerData } from "node:worker_threads";
import { Connection, fileAt } from "../connection.js";
import { operationsOn, perform } from "../operations.js";
import type { Reply, Request, ThreadData } from "./messages.js";

const { path, file, keys, author, stop, active }: ThreadData = workerData;

/** A thread that is torn down inside SQLite's native code aborts the process, so an exit waits for this. */
async function unlessExiting<Result>(work: () => Result | Promise<Result>): Promise<Result> {
  Atomics.store(active, 0, 1);
  try {
    if (Atomics.load(stop, 0) === 0) return await work();
  } finally {
    Atomics.store(active, 0, 0);
    Atomics.notify(active, 0);
  }
  return new Promise(() => {});
}

// The process would go on reading one store while its commits went to another.
if (fileAt(path) !== file) throw new Error("the file has been moved or replaced since the store was opened");
const connection = await unlessExiting(() => Connection.open(path, keys));
const operations = operationsOn(connection, author);
const reply = (message: Reply): void => parentPort?.postMessage(message);

function serve(request: Request): void {
  if (request === "close") {
    connection.close();
    parentPort?.close();
    return;
  }
  for (const extension of request.extensions) connection.loadExtension(extension);
  const commit = connection.commit(request.writes, (write) => perform(operations, write));
  if (commit.type !== "failed") reply(commit);
  else
    reply({ ...commit, error: { code: commit.error.code, message: commit.error.message, final: commit.error.final } });
}

// A rejection that nothing handles need not end a thread, and the commit would then never return.
const end = (error: unknown): void =>
  process.nextTick(() => {
    throw error;
  });

parentPort?.on("message", (request: Request) => void unlessExiting(() => serve(request)).catch(end));
reply("ready");
