// Messages, answers and signals as the tables hold them.
import type { Cipher } from "../encryption/cipher.js";
import type { Decide, Mail } from "../kernel/commits.js";
import type { Message } from "../kernel/journal/entries.js";
import type { Signal } from "../kernel/store.js";
import type { Json } from "../plumbing/json.js";
import { erasedHash } from "./erasure/hash.js";
import { columnText, storedCorrelation } from "./rows.js";
import { LONGEST_PERSON } from "./schema/answers.js";

export interface MailRow {
  readonly number: number;
  readonly message: string;
}

export interface DecideRow extends Omit<Decide, "decision" | "message"> {
  readonly decision: string | undefined;
  /** Who gave the decision and when, if it names anyone. */
  readonly answer: { readonly person: string; readonly at: number } | undefined;
  readonly message: string;
}

export interface SignalRow {
  readonly id: string;
  readonly correlation: string;
  readonly body: string;
}

export interface NewSignalRow extends SignalRow {
  /** It is not kept if `erased_ids` has one of these: of its id as it is stored now, or as it was before encryption. */
  readonly erasedAs: readonly [string, string];
}

/** The messages that a commit posts by itself. The database has no key to seal them with, and they hold only ids. */
const FROM_THE_STORE: readonly Message["type"][] = ["lock.granted", "run.cancelled", "throttle.turn"];

export function messageText(cipher: Cipher, message: Message): string {
  return cipher.seal("inbox.message", [], JSON.stringify(message));
}

export function mailOf(cipher: Cipher, { number, message }: MailRow): Mail {
  const clear: Message | undefined = cipher.encrypts && message.startsWith("{") ? JSON.parse(message) : undefined;
  if (clear && FROM_THE_STORE.includes(clear.type)) return { number, message: clear };
  return { number, message: JSON.parse(cipher.open("inbox.message", [], message)) };
}

export function storedPerson(cipher: Cipher, name: string): string {
  return cipher.hash("person", [...columnText(name)].slice(0, LONGEST_PERSON).join(""));
}

export function decideRow(cipher: Cipher, { id, seen, state, decision, message, signal }: Decide): DecideRow {
  return {
    id,
    seen,
    state,
    decision: decision && cipher.seal("questions.decisions", [id], JSON.stringify(decision)),
    answer: decision?.by ? { person: storedPerson(cipher, decision.by), at: Date.parse(decision.at) } : undefined,
    message: messageText(cipher, message),
    signal: signal && cipher.hash("signal", columnText(signal)),
  };
}

/** What is sealed of a signal. Its column `id` is a hash, so the id itself goes with the body. */
export function signalText(id: string, body: string): string {
  return `[${JSON.stringify(id)},${body}]`;
}

export function signalRow(cipher: Cipher, signal: Signal): NewSignalRow {
  const [name, body] = [columnText(signal.id), JSON.stringify(signal.body)];
  const [id, correlation] = [cipher.hash("signal", name), storedCorrelation(cipher, signal.correlation)];
  const text = cipher.encrypts ? signalText(name, body) : body;
  const erasedAs = [erasedHash("signal", id), erasedHash("signal", name)] as const;
  return { id, correlation, body: cipher.seal("signals.body", [id, correlation], text), erasedAs };
}

export function signalOf(cipher: Cipher, row: SignalRow, correlation: string): Signal {
  const kept = JSON.parse(cipher.open("signals.body", [row.id, row.correlation], row.body));
  const [id, body]: [string, Json] = cipher.encrypts ? kept : [row.id, kept];
  return { id, correlation, body };
}
