// What a path says about the work at it. The console bundles this file, so it imports nothing of Node's.

/** Whether the call at this path is one that a model asked for, rather than a step of the workflow. */
export function isModelsCall(path: string): boolean {
  return /\/tool\[\d+\]$/.test(path);
}

/** The path of a step's model call. Turns count from 0. */
export function turnPath(step: string, turn: number): string {
  return `${step}/turn[${turn}]`;
}

/** The step and the turn that a model call belongs to, or a call that the model asked for. */
export function turnAt(path: string): { step: string; turn: number } | undefined {
  const [, step, turn] = /^(.*)\/turn\[(\d+)\](?:\/tool\[\d+\])?$/.exec(path) ?? [];
  return step === undefined ? undefined : { step, turn: Number(turn) };
}

/** For a call that an agent step makes by itself, to its session or its memory: the step, and which call it is. */
export function implicitCallAt(path: string): { step: string; name: string } | undefined {
  const [, step, name = ""] = /^(.*)\/(history|recall|lessons|learn)(?:\[\d+\])?$/.exec(path) ?? [];
  return step === undefined ? undefined : { step, name };
}

/** Whether this is where a detached call runs, once it is approved. */
export function isDetached(path: string): boolean {
  return path.endsWith("/detached");
}

/** Whether the path lies inside one of the workflow's own steps. */
export function isNested(path: string): boolean {
  return path.includes("/");
}

/** `draft@2` is the second visit to the step `draft`. */
export function withoutVisits(path: string): string {
  return path.replace(/@\d+/g, "");
}

/** `team/replan[1]/tasks/a` is a task of `team/tasks` under a revised plan. */
export function withoutReplans(path: string): string {
  return path.replace(/\/replan\[\d+\](?=\/)/g, "");
}

/** The name of the step at a path. */
export function stepNameAt(path: string): string {
  return withoutVisits(path.slice(path.lastIndexOf("/") + 1));
}
