import type { Question } from "../kernel/run.js";
import { HoldfastError } from "../plumbing/errors.js";
import { own } from "../plumbing/json.js";
import {
  type Announced,
  dedupeKey,
  type Ending,
  type Envelope,
  isAlert,
  type Transition,
  transitionOf,
} from "./envelope.js";

export interface Delivery {
  /** The same on every attempt. */
  readonly dedupeKey: string;
  /** Aborts when the attempt has run out of time. */
  readonly signal: AbortSignal;
  /** All that Holdfast knows of the question, such as its approvers. Undefined for an alert, and in `holdfast/wait`. */
  readonly question: Question | undefined;
}

/** Sends one announcement somewhere. If it throws, it is tried again later. */
export type Deliver<Event extends Announced = Envelope> = (envelope: Event, delivery: Delivery) => unknown;

/** Someone to write to about a question. */
export interface Invitee {
  readonly name: string;
  readonly email: string | undefined;
  /** They started the run, so they may be a customer. */
  readonly owner: boolean;
  /** Their own signed link, if they may answer. */
  readonly link?: string | undefined;
  /** Where they can sign in, if the server's address is set. */
  readonly site?: string | undefined;
}

/** What a built-in kind is told beyond what a user's `deliver` is. */
export interface Sending extends Delivery {
  /** The question's approvers, and the `others` too. */
  readonly invitees?: ((others: readonly string[]) => Promise<Invitee[]>) | undefined;
}

export type Channel = (announced: Announced, sending: Sending) => unknown;

export interface Announcer {
  /** The outbox keeps undelivered announcements under this name. */
  readonly name: string;
  /** Sends only questions that have all of these tags. Give each tag a value, or a list of allowed values. */
  readonly tags: Readonly<Record<string, string | readonly string[]>>;
  readonly only: readonly Transition[];
  /** The endings of runs that it hears of. */
  readonly runs: readonly Ending[];
  /** The person for whom it gets approval links. */
  readonly approver: string | undefined;
  /** It gets callback URLs. */
  readonly callback: boolean;
  /** The milliseconds that one attempt may take. */
  readonly timeout: number;
  /** The most attempts at a time. */
  readonly atOnce: number;
  readonly deliver: Channel;
}

/** A receiver's refusal, with the time that it asked to be left alone for. */
export class Refused extends HoldfastError {
  constructor(
    message: string,
    override readonly retryAfter = 0,
    readonly status: number | undefined = undefined,
  ) {
    super("delivery_failed", message);
  }
}

/** Whether an announcer hears of a question that has these tags. */
export function wantsQuestion({ tags: wanted, only }: Announcer, tags: Envelope["tags"] | undefined): boolean {
  if (only.length === 0) return false;
  return Object.entries(wanted).every(([name, values]) => [values].flat().some((value) => value === own(tags, name)));
}

/** One attempt, which ends in time even if `deliver` ignores its signal. */
export async function attempt(
  announcer: Announcer,
  envelope: Announced,
  about: Partial<Pick<Sending, "question" | "invitees">> = {},
): Promise<void> {
  if (!isAlert(envelope) && !announcer.only.includes(transitionOf(envelope))) return;
  const controller = new AbortController();
  const { signal } = controller;
  const late = new Promise((_, reject) => signal.addEventListener("abort", () => reject(signal.reason)));
  const timer = setTimeout(
    () => controller.abort(new Refused(`There was no reply in ${announcer.timeout / 1000}s.`)),
    announcer.timeout,
  );
  const deliver = async (): Promise<unknown> =>
    announcer.deliver(structuredClone(envelope), {
      dedupeKey: dedupeKey(envelope),
      signal,
      question: undefined,
      ...about,
    });
  await Promise.race([late, deliver()]).finally(() => clearTimeout(timer));
}

/** An announcer that keeps what it is given, for tests. */
export function inMemory() {
  const events: Envelope[] = [];
  return {
    name: "memory",
    events,
    deliver: (envelope: Envelope): void => void events.push(envelope),
    of: (transition: Transition): Envelope[] => events.filter((event) => transitionOf(event) === transition),
    last: (): Envelope | undefined => events.at(-1),
    clear: (): void => void events.splice(0),
  };
}
