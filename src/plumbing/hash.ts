/** SHA-256 in hex, cut to `length` digits. */
export function hashOf(content: string | Uint8Array, length = 64): string {
  return process.getBuiltinModule("node:crypto").createHash("sha256").update(content).digest("hex").slice(0, length);
}
