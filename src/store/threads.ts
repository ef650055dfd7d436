// What the store's worker threads have in common.

export const sharedFlag = (): Int32Array => new Int32Array(new SharedArrayBuffer(4));

const hooks = new Set<(code: number) => void>();

function runHooks(code: number): void {
  for (const hook of hooks) hook(code);
}

/**
 * Has `stop` called when the process exits, and gives the way to take that back. A thread that is torn down inside
 * SQLite's native code aborts the process, so an exit must wait for it to get out. All threads share one listener.
 */
export function stopAtExit(stop: (code: number) => void): () => void {
  if (hooks.add(stop).size === 1) process.on("exit", runHooks);
  return () => {
    if (hooks.delete(stop) && hooks.size === 0) process.off("exit", runHooks);
  };
}
