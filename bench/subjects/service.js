import { spawn } from "node:child_process";
import { once } from "node:events";
import { setTimeout as delay } from "node:timers/promises";

/** Starts a peer's server, and gives what stops it. It is also stopped if the sample ends or is timed out. */
export function startServer(program, args, env = {}) {
  const child = spawn(program, args, { env: { ...process.env, ...env }, stdio: "ignore" });
  process.on("exit", () => child.kill("SIGKILL")).on("SIGTERM", () => process.exit(1));
  return () => child.kill("SIGKILL") && once(child, "exit");
}

/** Tries until a server that is starting answers. */
export async function whenUp(attempt) {
  for (let left = 300; ; left--) {
    try {
      return await attempt();
    } catch (error) {
      if (left === 0) throw error;
    }
    await delay(100);
  }
}
