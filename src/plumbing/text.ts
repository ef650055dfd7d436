import { HoldfastError } from "./errors.js";

/** A file's bytes as text, without a byte-order mark. `name` is what an error calls the file. */
export function decodeText(bytes: Uint8Array, name: string): string {
  try {
    const text = new TextDecoder("utf-8", { fatal: true }).decode(bytes);
    if (!text.includes("\0")) return text;
  } catch {
    // Refused below, together with the UTF-16 that happens to decode.
  }
  throw new HoldfastError("bad_encoding", `${name} is not UTF-8 text. Save it with the UTF-8 encoding.`);
}

/** Text from users and models must not move the cursor, or hide part of what an approver is shown. */
export function safe(text: string): string {
  const escaped = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return text.replace(/\r\n/g, "\n").replace(/[^\P{Cc}\n\t]|[\u2028-\u202e\u2066-\u2069]/gu, escaped);
}

/** {@link safe}, for one entry of a log. Its later lines are indented, so that none can pass for an entry of its own. */
export function logText(text: string): string {
  return safe(text).replaceAll("\n", "\n  ");
}

/** A process warning. Node prints one as it is, and it may quote a stranger's text. */
export function emitWarning(message: string, options: { readonly code?: string } = {}): void {
  process.emitWarning(logText(message), options);
}

/** The match of a sticky pattern at one place. */
export function matchAt(pattern: RegExp, text: string, at: number): RegExpExecArray | null {
  pattern.lastIndex = at;
  return pattern.exec(text);
}

/** `issue_refund` and `issueRefund` as a person would write them. */
export function words(name: string): string {
  const spaced = name
    .replace(/[_-]+/g, " ")
    .replace(/(?<=[a-z]{2})[A-Z](?=[a-z])/g, (letter) => ` ${letter.toLowerCase()}`);
  return spaced.charAt(0).toUpperCase() + spaced.slice(1);
}
