import { hash } from "node:crypto";

/** A short stand-in for a value that is too large to record, by which to tell later whether it is the same. */
export function digestOf(value: unknown): string {
  return hash("sha256", JSON.stringify(value) ?? "", "base64url").slice(0, 16);
}
