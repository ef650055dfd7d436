import * as z from "zod";
import { decodeText } from "../../plumbing/text.js";
import { refused } from "../refused.js";

export const encodingArgument = z
  .string()
  .optional()
  .describe("The file's encoding, such as windows-1252 or utf-16le. Default: UTF-8.");

/** A file's text, in the encoding that a call names. */
export async function textOf(
  bytes: Uint8Array,
  { path, encoding }: { path: string; encoding?: string | undefined },
): Promise<string> {
  // Node's own decoder misreads Windows-1252, Shift_JIS and EUC-KR.
  const standard = encoding === undefined ? undefined : await import("@exodus/bytes/encoding.js");
  try {
    return standard ? new standard.TextDecoder(encoding, { fatal: true }).decode(bytes) : decodeText(bytes, path);
  } catch {
    const fix = 'Save it as UTF-8, or give its "encoding", such as windows-1252 or utf-16le.';
    throw refused("bad_encoding", `${path} is not ${encoding ?? "UTF-8"} text. ${fix}`);
  }
}
