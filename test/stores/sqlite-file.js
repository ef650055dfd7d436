import { readFileSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";
import { DatabaseSync } from "@photostructure/sqlite";

/** Opens a file beside Holdfast, as another program would. */
export async function withFile(path, use) {
  const database = new DatabaseSync(path, { timeout: 60_000 });
  try {
    return await use(database);
  } finally {
    database.close();
  }
}

/** Stops a process while it is not in a commit, since one that is would keep the file's write lock. */
export function freeze(child, path) {
  return withFile(path, async (database) => {
    database.exec("BEGIN IMMEDIATE");
    child.kill("SIGSTOP");
    while (process.platform === "linux" && !/\) T /.test(readFileSync(`/proc/${child.pid}/stat`, "utf8")))
      await delay(5);
    database.exec("ROLLBACK");
  });
}
