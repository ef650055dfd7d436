import { execFileSync } from "node:child_process";
import { chmodSync, chownSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { globalCommand, linkPackages } from "../support/global.js";
import { startPostgres } from "../support/postgres.js";
import { project } from "../support/project.js";
import { bench } from "../tools/support.js";

let plain;
let server;
let certificate;
beforeAll(async () => {
  [plain, server] = [await startPostgres(), await startPostgres()];
  const folder = await server.sql("SHOW data_directory");
  const key = join(folder, "server.key");
  certificate = join(folder, "server.crt");
  const request = "req -new -x509 -days 2 -nodes -subj /CN=localhost -addext subjectAltName=DNS:localhost";
  execFileSync("openssl", [...request.split(" "), "-keyout", key, "-out", certificate], { stdio: "ignore" });
  chownSync(key, statSync(folder).uid, statSync(folder).gid);
  chmodSync(key, 0o600);
  await server.sql("ALTER SYSTEM SET ssl = on");
  writeFileSync(join(folder, "pg_hba.conf"), "hostssl all all 127.0.0.1/32 trust\n");
  await server.down();
  await server.up();
});
afterAll(() => Promise.all([plain.stop(), server.stop()]));

const byName = (options) => `${server.url.replace("127.0.0.1", "localhost")}?${options}`;

/** What comes of a URL as the store, and as the database of the sql tool. */
async function outcomes(url, env) {
  const steps = { a: { call: "sql", with: { database: url, query: "SELECT 1" } } };
  const here = project({ "store.yaml": { steps: { a: { value: 1 } } }, "tool.yaml": { steps } }, env);
  const runs = [
    await here.start(["run", "store.yaml", "--json"], { env: { HOLDFAST_DATABASE_URL: url } }).done,
    await here.json("run", "tool.yaml"),
  ];
  return runs.map(({ json }) => json.error?.message ?? json.status);
}

test("each TLS failure gives its cause and a fix, and the fix works", async () => {
  const wrongName = `${server.url}?sslmode=verify-full&sslrootcert=${certificate}`;
  const trusted = byName(`sslmode=verify-full&sslrootcert=${certificate}`);
  for (const [url, advice, fixed] of [
    [byName("sslmode=require"), /self-signed.*sslrootcert=FILE/, trusted],
    [byName("sslmode=require"), /sslmode=no-verify/, byName("sslmode=no-verify")],
    [byName(""), /no encryption.*add sslmode=verify-full/, trusted],
    [byName("sslrootcert=absent.pem"), /absent\.pem.*Check the files/, trusted],
    [wrongName, /another host name/, wrongName.replace("verify-full", "verify-ca&uselibpqcompat=true")],
    [`${plain.url}?sslmode=verify-full`, /sslmode=disable/, `${plain.url}?sslmode=disable`],
  ]) {
    for (const message of await outcomes(url)) expect(message, url).toMatch(advice);
    expect(await outcomes(fixed), fixed).toEqual(["completed", "completed"]);
  }
}, 240_000);

test("sslrootcert=system checks the server against the trusted authorities", async () => {
  for (const name of ["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"])
    expect(await outcomes(byName("sslrootcert=system"), { SSL_CERT_FILE: "", [name]: certificate })).toEqual([
      "completed",
      "completed",
    ]);
  for (const message of await outcomes(byName("sslrootcert=system")))
    expect(message).toContain("not from a trusted authority");
});

test("the sql tool reads infinity and microseconds, alone and in lists, in any style of date", async () => {
  const database = await plain.database();
  await plain.sql(`ALTER DATABASE ${new URL(database).pathname.slice(1)} SET DateStyle = 'German, DMY'`);
  const { result } = await bench();
  const query = `SELECT 'infinity'::timestamptz AS until, '-infinity'::timestamp AS since, 'infinity'::date AS day,
    '2024-01-31 10:00:00.123456+01'::timestamptz AS fine, '01.02.2024'::date AS february, 'Infinity'::numeric AS most,
    '{{-infinity, NULL}, {2024-01-31 10:00+01, infinity}}'::timestamptz[] AS times, '{1.5, NaN, Infinity}'::float8[] AS sizes,
    ARRAY['{"id": 12345678901234567890}'::jsonb] AS data`;
  expect((await result("sql", { database, query })).rows).toEqual([
    {
      until: "infinity",
      since: "-infinity",
      day: "infinity",
      fine: "2024-01-31T09:00:00.123456Z",
      february: "2024-02-01",
      most: "Infinity",
      times: [
        ["-infinity", null],
        ["2024-01-31T09:00:00.000Z", "infinity"],
      ],
      sizes: [1.5, "NaN", "Infinity"],
      data: [{ id: "12345678901234567890" }],
    },
  ]);
});

test("a global command runs on the project's pg, and its heartbeat thread finds it too", async () => {
  const url = await plain.database();
  // The tool blocks the main thread, so only the heartbeat can move the lease on.
  const here = project({
    "holdfast.yaml": {},
    ".env": `HOLDFAST_DATABASE_URL=${url}\nHOLDFAST_LEASE=1s`,
    "tools.mjs": `import { execFileSync } from "node:child_process";
      const program = 'const c = new (require("pg").Client)(process.env.HOLDFAST_DATABASE_URL); c.connect().then(() => c.query("SELECT h::text FROM holdfast.holders h")).then((r) => { console.log(r.rows); c.end(); })';
      const holders = () => String(execFileSync(process.execPath, ["-e", program]));
      export function renewed() {
        const first = holders();
        for (let tries = 0; tries < 100; tries++) if (holders() !== first) return true;
        return false;
      }`,
    "w.yaml": { steps: { a: { call: "renewed" } } },
  });
  linkPackages(here.root, ["pg", "graphile-worker"]);
  const { json } = await here.spawn(process.execPath, [globalCommand(), "run", "w.yaml", "--json"]).done;
  expect(json).toMatchObject({ status: "completed", output: true });
});
