import type { Mail } from "../kernel/commits.js";
import type { Cancel, Message } from "../kernel/journal/entries.js";
import { unknownType } from "../kernel/journal/failure.js";

const KNOWN: Record<Message["type"], true> = {
  "question.voted": true,
  "question.answered": true,
  "question.expired": true,
  "value.noted": true,
  "steer.received": true,
  "run.cancelled": true,
  "lock.granted": true,
  "family.joined": true,
  "code.continued": true,
  "throttle.turn": true,
};

/** Throws if a message is of a type that this release does not know, since to read it is to take it from the inbox. */
export function checkMail(mail: readonly Mail[]): readonly Mail[] {
  for (const { message } of mail) if (!Object.hasOwn(KNOWN, message.type)) throw unknownType(message);
  return mail;
}

export function cancelsIn(mail: readonly Mail[]): Cancel[] {
  return mail.flatMap(({ message }) => (message.type === "run.cancelled" ? message : []));
}
