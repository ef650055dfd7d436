import type { Clock } from "../kernel/clock.js";
import type { Store, StoredNotice } from "../kernel/store.js";
import { spreadBackoff } from "../plumbing/backoff.js";
import { messageOf } from "../plumbing/errors.js";
import { clip } from "../plumbing/json.js";
import { emitWarning } from "../plumbing/text.js";
import { isOpen } from "../questions/answers.js";
import { startersOf } from "../questions/approvers.js";
import { publicUrl } from "../questions/links.js";
import { alertOf } from "./alerts.js";
import { envelopeOf } from "./announcement-envelope.js";
import { type Announcer, attempt, Refused } from "./announcer.js";
import type { Alert, ReplyTo } from "./envelope.js";
import { inviteesOf } from "./invitees.js";
import { type LinkSite, linksFor } from "./links.js";
import { type Announcement, announcementOf } from "./notices.js";

/** An announcement whose latest attempt failed. It stays in the outbox. */
export interface Undelivered {
  readonly announcer: string;
  /** The question's id. For an alert: `run:ID`, or `schedule:WORKFLOW:TRIGGER`. */
  readonly question: string;
  readonly attempts: number;
  readonly message: string;
}

export interface OutboxSenderOptions {
  readonly store: Store;
  readonly clock: Clock;
  readonly announcers: readonly Announcer[];
  readonly site: LinkSite;
  replyTo(): Promise<ReplyTo | null>;
  /** Takes secrets out of an error's text. */
  mask(text: string): string;
}

const POLL_INTERVAL = 1000;
const FIRST_BACKOFF = 1000;
const LONGEST_BACKOFF = 300_000;
const LONGEST_RETRY_AFTER = 3_600_000;
/** How long after an attempt's timeout another process may take it over. */
const GRACE = 5000;
/** An alert, or an announcement of a closed question, is given up when it is this old and has been tried this often. Others never are. */
const STALE = 7 * 86_400_000;
const FEWEST_ATTEMPTS = 20;
const CLOSING_TIME = 5000;
const MOST_FAILURES_KEPT = 1000;

/**
 * Delivers the outbox, at least once and off the path of any run. Each announcer has a lane of its own, so one that is
 * down holds up no other.
 */
export class OutboxSender {
  /** The pass under way in each lane, and whether something was queued since it last looked. */
  readonly #lanes = new Map<Announcer, { done: Promise<void>; again: boolean }>();
  readonly #failures = new Map<number, Undelivered>();
  // Retries do not keep a process alive: the outbox outlives it.
  readonly #poller = setInterval(() => void this.pass(), POLL_INTERVAL).unref();
  #lastStart = Infinity;

  constructor(private readonly options: OutboxSenderOptions) {}

  /** Attempts all that is due. It never rejects. */
  async pass(): Promise<void> {
    await Promise.all(this.options.announcers.map((announcer) => this.#drain(announcer)));
  }

  /** The failures that nobody has yet been told of. */
  takeFailures(): Undelivered[] {
    const failures = [...this.#failures.values()];
    this.#failures.clear();
    return failures;
  }

  async close(): Promise<void> {
    clearInterval(this.#poller);
    this.#lastStart = Date.now() + CLOSING_TIME;
    await Promise.all([...this.#lanes.values()].map(({ done }) => done));
    const [first, ...others] = this.takeFailures();
    if (first) warn(first, others.length);
  }

  #drain(announcer: Announcer): Promise<void> {
    const running = this.#lanes.get(announcer);
    if (running) {
      running.again = true;
      return running.done;
    }
    const lane = { again: false, done: Promise.resolve() };
    this.#lanes.set(announcer, lane);
    lane.done = this.#work(announcer, lane).catch((error: unknown) =>
      emitWarning(`The outbox could not be read: ${messageOf(error)}`),
    );
    return lane.done;
  }

  async #work(announcer: Announcer, lane: { again: boolean }): Promise<void> {
    const { store, clock } = this.options;
    // What fails falls due after this, so a pass tries nothing twice.
    const now = clock.now();
    const { atOnce: limit } = announcer;
    try {
      while (Date.now() < this.#lastStart) {
        lane.again = false;
        const until = clock.now() + announcer.timeout + GRACE;
        const notices = await store.takeNotices({ announcers: [announcer.name], now, until, limit });
        if (notices.length === 0 && !lane.again) return;
        const delivered = await Promise.all(notices.map((notice) => this.#deliver(announcer, notice)));
        // The receiver is down, and the rest can wait for the next pass.
        if (notices.length === limit && !delivered.includes(true)) return;
      }
    } finally {
      this.#lanes.delete(announcer);
    }
  }

  async #deliver(announcer: Announcer, notice: StoredNotice): Promise<boolean> {
    const { store, clock, mask } = this.options;
    const { id, attempts, subject } = notice;
    const alert = alertOf(notice);
    const announcement = announcementOf(notice);
    const wanted = alert
      ? !this.#isStale(Date.parse(alert.at), attempts)
      : await this.#isWanted(announcement, attempts);
    let retryAt: number | undefined;
    this.#failures.delete(id);
    try {
      if (wanted) await (alert ? attempt(announcer, this.#withUrl(alert)) : this.#announce(announcer, announcement));
      else if (announcement.reminder === undefined)
        emitWarning(
          `${announcer.name} was never notified of ${subject}${alert ? "" : ", which has closed"}. Delivery was abandoned after a week.`,
        );
    } catch (error) {
      retryAt = clock.now() + backoff(attempts, error);
      const failure = {
        announcer: announcer.name,
        question: subject,
        attempts,
        message: clip(mask(messageOf(error)), 500),
      };
      if (this.#failures.size < MOST_FAILURES_KEPT) this.#failures.set(id, failure);
      if (attempts >= 4 && Number.isInteger(Math.log2(attempts))) warn(failure);
    }
    await store.settleNotice(id, retryAt);
    return retryAt === undefined;
  }

  async #announce(announcer: Announcer, announcement: Announcement): Promise<void> {
    const { store, clock, site, replyTo } = this.options;
    const { question, transition } = announcement;
    const now = transition === "created" ? clock.now() : undefined;
    const starters = () => startersOf(store, question.run);
    const links = now !== undefined && (await linksFor(announcer, question, starters, site, now));
    const envelope = { ...envelopeOf(announcement, await replyTo()), ...links };
    const invitees = (others: readonly string[]) => inviteesOf(question, others, starters, site, now);
    await attempt(announcer, envelope, { question, invitees });
  }

  #withUrl(alert: Alert): Alert {
    const site = publicUrl(this.options.site);
    const [section, name] = alert.run_id === null ? ["workflows", alert.workflow] : ["runs", alert.run_id];
    return site === undefined ? alert : { ...alert, url: `${site}/#/${section}/${encodeURIComponent(name)}` };
  }

  #isStale(at: number, attempts: number): boolean {
    return this.options.clock.now() - at >= STALE && attempts > FEWEST_ATTEMPTS;
  }

  /** A receiver that comes back gets one reminder of an open question, not all that it missed. */
  async #isWanted({ question, reminder, at }: Announcement, attempts: number): Promise<boolean> {
    const { store, clock } = this.options;
    const now = clock.now();
    if (reminder === undefined && !this.#isStale(at, attempts)) return true;
    if (reminder !== undefined && now >= Date.parse(question.askedAt) + (reminder + 1) * (question.remind ?? 0))
      return false;
    const stored = await store.question(question.id);
    return stored !== undefined && isOpen(stored, now);
  }
}

function backoff(attempts: number, error: unknown): number {
  const doubled = spreadBackoff(attempts - 1, FIRST_BACKOFF, LONGEST_BACKOFF);
  return Math.ceil(Math.max(doubled, error instanceof Refused ? Math.min(error.retryAfter, LONGEST_RETRY_AFTER) : 0));
}

function warn({ announcer, question, message }: Undelivered, others = 0): void {
  const what = others > 0 ? `${question} and ${others} more were` : `${question} was`;
  emitWarning(`${what} not announced to ${announcer}, and will be tried again: ${message}`);
}
