import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { freePort } from "./port.js";
import { program } from "./postgres.js";

/** Starts PgBouncer in transaction mode on loopback, in front of every database of a test's own server. */
export async function startPgBouncer(target, settings = {}) {
  const pgbouncer = program("pgbouncer", "pgbouncer");
  const folder = mkdtempSync(join(tmpdir(), "holdfast-pgbouncer-"));
  chmodSync(folder, 0o755);
  const port = await freePort();
  const all = {
    listen_addr: "127.0.0.1",
    listen_port: port,
    unix_socket_dir: "",
    auth_type: "trust",
    auth_file: join(folder, "users"),
    pool_mode: "transaction",
    // Each statement is likely to get another server connection than the last, so nothing works by luck.
    server_round_robin: 1,
    server_login_retry: 1,
    log_connections: 0,
    log_disconnections: 0,
    // It refuses to run as root.
    ...(process.getuid() === 0 && { user: "nobody" }),
    ...settings,
  };
  const lines = Object.entries(all).map(([name, value]) => `${name} = ${value}`);
  const config = ["[databases]", `* = host=127.0.0.1 port=${new URL(target).port}`, "[pgbouncer]", ...lines, ""];
  writeFileSync(join(folder, "users"), '"postgres" ""\n');
  writeFileSync(join(folder, "pgbouncer.ini"), config.join("\n"));

  const child = spawn(pgbouncer, [join(folder, "pgbouncer.ini")]);
  const closed = once(child, "close");
  const kill = () => child.kill("SIGKILL");
  process.on("exit", kill);
  const through = (url) => Object.assign(new URL(url), { port }).href;
  const self = {
    url: through(target),
    /** The URL by which to reach another of the server's databases. */
    through,
    log: "",
    async stop() {
      kill();
      await closed;
      process.off("exit", kill);
      rmSync(folder, { recursive: true, force: true });
    },
  };
  child.stderr.on("data", (text) => (self.log += text));
  while (!self.log.includes("process up")) {
    if (child.exitCode !== null) throw new Error(`PgBouncer did not start:\n${self.log}`);
    await delay(20);
  }
  return self;
}
