import { ChildProcess, type ChildProcessWithoutNullStreams, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { Socket } from "node:net";
import { LONGEST_TIMER } from "../plumbing/duration.js";
import { hasCode, messageOf } from "../plumbing/errors.js";
import { refused } from "./refused.js";

/** What programs need to start at all. Keys and tokens are not among them. */
const INHERITED = (
  "PATH HOME USER LOGNAME LANG LC_ALL LC_CTYPE TZ TMPDIR " +
  "SYSTEMROOT SYSTEMDRIVE COMSPEC PATHEXT TEMP TMP USERPROFILE APPDATA LOCALAPPDATA PROGRAMFILES"
).split(" ");

const WINDOWS = process.platform === "win32";

export interface Launch {
  readonly command: readonly string[];
  readonly cwd: string;
  readonly env?: Readonly<Record<string, string>> | undefined;
  /** The one word of `command` is a line for the system's shell. */
  readonly shell?: boolean;
}

interface Ending {
  readonly code: number | null;
  readonly signal: string | null;
}

export interface Child {
  readonly process: ChildProcessWithoutNullStreams;
  /** Settles once it has exited and its output has been read. */
  readonly ended: Promise<Ending>;
  /** Lets this process exit while it runs, until `within` is called. */
  release(): void;
  /** Waits for its end, and brings that about, for it and all that it started, at the timeout or on an abort. */
  within(timeout: number, abort?: AbortSignal): Promise<Ending & { late: boolean }>;
}

/** How long output may go on after the exit. Only a process that has left the group can hold the pipes open. */
const LAST_OUTPUT = 1000;

/**
 * Says on descriptor 3 whether the program exists, and becomes it once told to. Until then it has no guard, and if this
 * process dies it just ends. The words of the command are its arguments, which the shell never parses.
 */
const LAUNCHER = 'command -v -- "$1" >/dev/null && echo found >&3 && read go <&3 && exec "$@" 3<&-';
/** Nothing in this process runs after SIGKILL, but the system closes its end of the guard's input. */
const GUARD = 'read done || kill -s KILL -- "-$0"';

async function launch({
  command,
  cwd,
  env,
  shell = false,
}: Launch): Promise<{ child: ChildProcessWithoutNullStreams; pid: number }> {
  const [program = "", ...args] = command;
  const options = { cwd, env: { ...Object.fromEntries(INHERITED.map((name) => [name, process.env[name]])), ...env } };
  const words = shell ? ["/bin/sh", "-c", program] : command;
  const child = WINDOWS
    ? spawn(program, args, { ...options, shell, windowsHide: true })
    : spawn("/bin/sh", ["-c", LAUNCHER, "sh", ...words], {
        ...options,
        detached: true,
        stdio: ["pipe", "pipe", "pipe", "pipe"],
      });
  const refuse = (cause: string): never => {
    throw refused("no_program", `"${program}" could not be started: ${cause}.`);
  };
  if (child.pid === undefined) {
    const [error] = await once(child, "error");
    return refuse(hasCode(error, "ENOENT") ? `it, or the folder ${cwd}, does not exist` : messageOf(error));
  }
  const control = child.stdio[3]?.on("error", () => {});
  const found =
    !control || (await new Promise((resolve) => control.once("data", resolve).once("close", () => resolve(false))));
  return found ? { child, pid: child.pid } : refuse("there is no such program on the PATH");
}

/** Starts a program in a process group of its own, which ends when the program does, and when this process does. */
export async function startChild(how: Launch): Promise<Child> {
  const { child, pid } = await launch(how);
  const guard = WINDOWS
    ? undefined
    : spawn("/bin/sh", ["-c", GUARD, String(pid)], { detached: true, env: {}, stdio: ["pipe", "ignore", "ignore"] });
  const control = child.stdio[3];
  if (control instanceof Socket) control.end("\n");
  for (const source of [child.stdin, guard, guard?.stdin]) source?.on("error", () => {});
  let gone = false;
  const kill = (): void => {
    // Once the group is empty, its number may be given to another.
    if (gone) return;
    gone = true;
    try {
      if (WINDOWS) spawnSync("taskkill", ["/pid", String(pid), "/t", "/f"]);
      else process.kill(-pid, "SIGKILL");
    } catch {
      // Nothing of it was left.
    }
    guard?.stdin.end("\n");
  };
  child.once("exit", () => {
    kill();
    setTimeout(() => [child.stdout, child.stderr].map((stream) => stream.destroy()), LAST_OUTPUT).unref();
  });
  const ended: Child["ended"] = new Promise((resolve) =>
    child.once("close", (code, signal) => resolve({ code, signal })),
  );
  const hold = (how: "ref" | "unref"): void => {
    for (const handle of [child, child.stdin, child.stdout, child.stderr, guard, guard?.stdin])
      if (handle instanceof Socket || handle instanceof ChildProcess) handle[how]();
  };
  const within: Child["within"] = async (timeout, abort) => {
    let late = false;
    hold("ref");
    const timer = setTimeout(
      () => {
        late = !gone;
        kill();
      },
      Math.min(timeout, LONGEST_TIMER),
    );
    if (abort?.aborted) kill();
    abort?.addEventListener("abort", kill);
    const ending = await ended;
    clearTimeout(timer);
    abort?.removeEventListener("abort", kill);
    return { ...ending, late };
  };
  return { process: child, ended, within, release: () => hold("unref") };
}
