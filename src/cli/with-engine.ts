import { userInfo } from "node:os";
import { createEngine, type Engine } from "../client/engine.js";
import type { EngineOptions } from "../client/options.js";
import type { Output } from "./terminal/output.js";

export interface EngineFlags {
  readonly model?: string;
  readonly as?: string;
}

/** For a command that has no use for the project's store, which may be out of reach. */
export const NO_STORE = { store: ":memory:" } as const;

/** Opens the project for one command. */
export async function withEngine<T>(
  { model, store, workflows, announce }: EngineFlags & Pick<EngineOptions, "store" | "workflows" | "announce">,
  output: Output,
  use: (engine: Engine) => Promise<T>,
): Promise<T> {
  const engine = await createEngine({ model, store, workflows, announce });
  exportEnv(engine);
  onStop(output, () => void engine.close());
  try {
    const result = await use(engine);
    await engine.sessions.settled();
    return result;
  } finally {
    await engine.close();
  }
}

/** The first SIGINT or SIGTERM calls `stop`, which lets calls in flight finish. A second stops at once. */
export function onStop(output: Output, stop: () => void): void {
  let stopping = false;
  const onSignal = (signal: NodeJS.Signals): void => {
    if (stopping) process.exit(signal === "SIGINT" ? 130 : 143);
    stopping = true;
    output.note("Letting calls in flight finish. Send the signal again to stop at once.");
    stop();
  };
  process.on("SIGINT", onSignal).on("SIGTERM", onSignal);
}

/** User code reads `.env` through `process.env`. */
export function exportEnv({ project }: Pick<Engine, "project">): void {
  for (const [name, value] of Object.entries(project.env)) process.env[name] ??= value;
}

/** The command trusts whoever can open the store, and only asks who they are. */
export function whoAmI({ as }: EngineFlags): string {
  if (as !== undefined) return as;
  try {
    return userInfo().username;
  } catch {
    return `uid ${process.getuid?.()}`;
  }
}
