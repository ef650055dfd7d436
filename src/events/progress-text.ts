// The console bundles this file for the browser, so it imports nothing of Node's.
import type { Json } from "../plumbing/json.js";

/** A tool's report in words. Text stays as it is, and MCP's `{progress, total, message}` reads as `3/10 message`. */
export function progressText(value: Json): string {
  if (typeof value === "string") return value;
  const { progress, total, message = "", ...others }: Record<string, unknown> = Object(value);
  const counts = typeof progress === "number" && (total === undefined || typeof total === "number");
  if (!counts || typeof message !== "string" || Object.keys(others).length > 0) return JSON.stringify(value);
  return `${progress}${total === undefined ? "" : `/${total}`} ${message}`.trimEnd();
}
