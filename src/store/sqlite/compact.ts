import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { HoldfastError, messageOf } from "../../plumbing/errors.js";
import { IN_MEMORY } from "./connection.js";
import { driverPath } from "./driver.js";
import type { Writer } from "./writer.js";

/** The text index keeps the words of deleted memories until it is rebuilt. */
const REBUILD_INDEX = "INSERT INTO memory_terms (memory_terms) VALUES ('rebuild')";

/** How long it waits for another writer, and for the readers of the old pages. */
const TIMEOUT = 30_000;

/** A truncating checkpoint keeps writers out while it waits, so it waits in short turns. It prints whether it got through. */
const PROGRAM = `
const database = new (require(process.argv[1]).DatabaseSync)(process.argv[2], { timeout: ${TIMEOUT} });
try {
  database.exec("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON");
  database.exec(${JSON.stringify(REBUILD_INDEX)});
  database.exec("VACUUM; PRAGMA busy_timeout = 50");
  const end = Date.now() + ${TIMEOUT};
  const truncate = () => {
    const { busy } = database.prepare("PRAGMA wal_checkpoint(TRUNCATE)").get();
    if (busy && Date.now() < end) setTimeout(truncate, 100);
    else process.stdout.write(busy ? "busy" : "done");
  };
  truncate();
} catch (error) {
  process.stdout.write(error.message);
}`;

/**
 * Rebuilds the text index and the file, and empties the log, so that none of them holds a byte of an old value.
 * `secure_delete` would not do: it leaves copies where pages were split, and in all that was deleted without it.
 * This takes as long as the file is large, so a process of its own does it, and this one goes on serving reads.
 */
export async function compact(path: string, writer: Writer): Promise<void> {
  // This also upgrades the store.
  await writer.write("script", path === IN_MEMORY ? [REBUILD_INDEX] : []);
  if (path === IN_MEMORY) return;
  const env = { ...process.env, NODE_OPTIONS: "" };
  const outcome = await promisify(execFile)(process.execPath, ["-e", PROGRAM, driverPath(), path], { env }).then(
    ({ stdout }) => stdout,
    (error: Error & { signal?: string }) =>
      error.signal ? `it got ${error.signal}` : messageOf(error).replace(PROGRAM, ""),
  );
  if (outcome === "done") return;
  if (outcome === "busy") {
    const message = `Another program is reading ${path}, which keeps old values in it. Close that, and try again.`;
    throw new HoldfastError("store_busy", message);
  }
  const advice = "That needs free space of its size, both beside it and in the temporary folder.";
  throw new HoldfastError("store_failed", `The store ${path} could not be rewritten: ${outcome}. ${advice}`);
}
