import { placeOf } from "../../kernel/journal/paths.js";
import type { Failure } from "../../kernel/run.js";
import type { Sql } from "../backend.js";

/** What runs that failed alike have in common: `tool_failed@handled/pay`, or `timeout@` if no step is to blame. */
export function causeOf({ code, path }: Failure): string {
  return `${code}@${placeOf(path ?? "")}`;
}

export function failureIn({ cipher }: Sql, { id, error }: { id: string; error: string | null }): Failure | null {
  return JSON.parse(cipher.open("runs.error", [id], error ?? "null"));
}

/** A code alone fits at any step. */
export function hasCause(failure: Failure | null, cause: string): boolean {
  return failure !== null && (failure.code === cause || causeOf(failure) === cause);
}
