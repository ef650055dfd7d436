import { randomInt } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:net";

/**
 * A port for a program that must be told one. It is below those that the system hands out, so no connection and no server
 * on port 0 takes it before that program has, or while the program is down.
 */
export async function freePort() {
  const port = randomInt(10_000, 32_000);
  const probe = createServer().listen(port, "127.0.0.1");
  const [free] = await Promise.allSettled([once(probe, "listening")]);
  if (free.status === "rejected") return freePort();
  await once(probe.close(), "close");
  return port;
}
