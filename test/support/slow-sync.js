import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";

/**
 * The environment of a process whose syncs take this many milliseconds longer. It needs Linux and cc.
 * `syncs` gives a letter for each so far: "m" for one on a main thread, and "t" for one on another.
 */
export function slowSyncs(folder, milliseconds) {
  const [shim, log] = [join(folder, "slow-sync.so"), join(folder, "syncs")];
  execFileSync("cc", ["-shared", "-fPIC", "-o", shim, join(import.meta.dirname, "slow-sync.c")]);
  return {
    env: { LD_PRELOAD: shim, SYNC_LOG: log, SYNC_DELAY_US: String(milliseconds * 1000) },
    syncs: () => readFileSync(log, "latin1"),
  };
}
