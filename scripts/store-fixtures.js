// Writes today's format of each store to test/stores/fixtures, with runs that every later version must finish.
// Run it after a build, when a format is added or an unreleased one changes. It needs PostgreSQL.
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createEngine } from "../dist/index.js";
import { withFile } from "../test/stores/sqlite-file.js";
import { FIXTURES, fill, settingsFor } from "../test/stores/stored.js";
import { startPostgres } from "../test/support/postgres.js";

const folder = mkdtempSync(join(tmpdir(), "holdfast-fixtures-"));
const server = await startPostgres();
try {
  const file = join(folder, "runs.db");
  for (const store of [file, server.url]) {
    const engine = await createEngine({ project: folder, ...settingsFor(store, "2026-01-01") });
    await fill(engine);
    await engine.close();
  }
  await withFile(file, (database) => {
    const target = join(FIXTURES, `format-${database.prepare("PRAGMA user_version").get().user_version}.db`);
    rmSync(target, { force: true });
    // A plain copy would keep deleted rows, which name this machine.
    database.prepare("VACUUM INTO ?").run(target);
  });
  const latest = await server.sql("SELECT format FROM holdfast.holdfast");
  // Graphile Worker's schema is its own to make.
  writeFileSync(
    join(FIXTURES, `format-${latest}.sql`),
    await server.dump(server.url, "--schema=holdfast", "--inserts"),
  );
} finally {
  await server.stop();
  rmSync(folder, { recursive: true });
}
