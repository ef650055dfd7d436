import { readFileSync } from "node:fs";
import { afterAll, describe, expect, test } from "vitest";
import { longPromptsContract } from "../agent/long-prompts-contract.js";
import { encryptionContract, rekey } from "../encryption/contract.js";
import { encryptedMemoryTests, encryptedReleaseTests } from "../encryption/suites.js";
import { begin, engineOn, FILES, newKey, SECRETS, secretsIn } from "../encryption/workload.js";
import { restoreOnPostgres } from "../stores/released/postgres.js";
import { startPostgres } from "../support/postgres.js";
import { project } from "../support/project.js";

const server = await startPostgres({ settings: { fsync: "off" } });
afterAll(server.stop);

const bytesOf = (url) => server.dump(url);

let copies = 0;
async function copy(url) {
  const name = `copy_${++copies}`;
  await server.sql(`CREATE DATABASE ${name} TEMPLATE ${new URL(url).pathname.slice(1)} STRATEGY FILE_COPY`);
  return new URL(name, url).href;
}

encryptionContract({
  fresh: server.database,
  bytesOf,
  contentsOf: bytesOf,
  async columnsOf(url) {
    const query =
      "SELECT table_name || '.' || column_name FROM information_schema.columns WHERE table_schema = 'holdfast'";
    return (await server.sql(query, url)).split("\n");
  },
});

describe("long prompts", () => longPromptsContract(server.database, bytesOf));

describe("encrypted memory", () => encryptedMemoryTests(server.database));

describe("a database that the release wrote, once it is encrypted", () =>
  encryptedReleaseTests("postgres", () => restoreOnPostgres(server), bytesOf, copy));

test("encrypting in place leaves no clear text in the files of the tables and indexes, or in the statistics", async () => {
  const store = await server.database();
  await begin(await engineOn(store, undefined, { project: project(FILES).root }), store);
  await server.sql("ANALYZE", store);
  const found = async () => {
    await server.sql("CHECKPOINT", store);
    const paths = await server.sql(
      `SELECT current_setting('data_directory') || '/' || pg_relation_filepath(oid) FROM pg_class
       WHERE relnamespace IN ('holdfast'::regnamespace, 'holdfast_queue'::regnamespace, 'pg_toast'::regnamespace)
         AND relfilenode <> 0 AND relname NOT LIKE 'pg_toast_2619%'`,
      store,
    );
    const statistics = await server.sql("SELECT * FROM pg_stats WHERE schemaname = 'holdfast'", store);
    const files = Buffer.concat(paths.split("\n").map((path) => readFileSync(path)));
    return [secretsIn(files), secretsIn(statistics).length > 0];
  };
  expect(await found()).toEqual([SECRETS, true]);
  await rekey(store, newKey());
  expect(await found()).toEqual([[], false]);
});
