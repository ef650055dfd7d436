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

/** The character set that HTML or XML declares at its start. */
export function declaredCharset(bytes: Uint8Array): string | undefined {
  const start = Buffer.from(bytes.subarray(0, 1024)).toString("latin1");
  return /(?:^<\?xml[^>]*encoding|<meta[^>]*charset)=["']?([\w-]+)/i.exec(start)?.[1];
}

/** An HTML file's source. Word and old editors save it in a set of their own, and say which. */
export async function markupOf(bytes: Uint8Array, file: Parameters<typeof textOf>[1]): Promise<string> {
  if (file.encoding !== undefined) return textOf(bytes, file);
  const { legacyHookDecode, normalizeEncoding } = await import("@exodus/bytes/encoding.js");
  const declared = normalizeEncoding(declaredCharset(bytes) ?? "");
  // To have been read above, the declaration was not in UTF-16, whatever it says.
  return declared && !declared.startsWith("utf-") ? legacyHookDecode(bytes, declared) : decodeText(bytes, file.path);
}
