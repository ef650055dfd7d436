import { readFileSync } from "node:fs";
import { DatabaseSync } from "@photostructure/sqlite";
import { eventually } from "../support/project.js";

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
    if (process.platform === "linux")
      await eventually(() => /\) T /.test(readFileSync(`/proc/${child.pid}/stat`, "utf8")));
    database.exec("ROLLBACK");
  });
}
