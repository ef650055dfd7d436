import type { ScheduleFault } from "../../announce/alerts.js";
import { type Announcer, wantsQuestion } from "../../announce/announcer.js";
import type { Announce } from "../../announce/announcers.js";
import type { Receiver } from "../../announce/answer-queue.js";
import { noticesOf } from "../../announce/notices.js";
import type { OutboxSender, Undelivered } from "../../announce/outbox-sender.js";
import type { Clock } from "../../kernel/clock.js";
import type { Store } from "../../kernel/store.js";
import { findModule, loadUserCode } from "../../loader/code/user-code.js";
import type { Project } from "../../loader/project/project.js";
import { SETTINGS_FILE } from "../../loader/project/project-settings.js";
import { HoldfastError } from "../../plumbing/errors.js";
import { own } from "../../plumbing/json.js";
import type { WorkerServices } from "../../worker/services.js";

interface Given {
  readonly announce?: Announce | undefined;
  readonly tools?: Readonly<Record<string, unknown>> | undefined;
}

/** An engine's announcers, and its queue of answers. A project with neither loads no more than this. */
export class Announcing {
  #announcers: readonly Announcer[] = [];
  #sender: Promise<OutboxSender> | undefined;
  #alerts: typeof import("../../announce/alerts.js") | undefined;
  #woken: Promise<unknown> | undefined;

  constructor(
    private readonly project: Project,
    private readonly given: Given,
    private readonly clock: Clock,
  ) {}

  /** Checks the announcers. Those given in code take the place of the project's. */
  async ready(): Promise<void> {
    const { root, settings, secrets } = this.project;
    const { announce, tools } = this.given;
    if (!announce && !settings.announce) return;
    const { announcerOf, parseAnnouncers } = await import("../../announce/announcers.js");
    const exported = async (name: string): Promise<unknown> =>
      own((await loadUserCode(findModule(root, SETTINGS_FILE, undefined), tools)).exports, name);
    const list = announce ? parseAnnouncers(announce) : (settings.announce ?? []);
    this.#announcers = list.map((keys) =>
      announcerOf(keys, { fill: (value) => secrets.fill(value), exported, users: settings.users }),
    );
    if (this.#announcers.some(({ runs }) => runs.length > 0)) this.#alerts = await import("../../announce/alerts.js");
    checkNames(this.#announcers);
  }

  /** The part of a runner's services that fills the outbox. */
  hooks(): Pick<WorkerServices, "announcers" | "notices"> {
    const now = (): number => this.clock.now();
    return {
      announcers: ({ tags }) => this.#announcers.filter((one) => wantsQuestion(one, tags)).map(({ name }) => name),
      notices: (run, entries, journal) => {
        const notices = noticesOf(entries, journal, now);
        const alerts = this.#alerts?.runAlerts(run, entries, journal, this.#announcers, now());
        return alerts?.length ? [...notices, ...alerts] : notices;
      },
    };
  }

  async scheduleFailed(store: Store, fault: ScheduleFault): Promise<void> {
    const message = this.project.secrets.masker.text(fault.message);
    for (const notice of this.#alerts?.scheduleAlerts({ ...fault, message }, this.#announcers) ?? [])
      await store.addNotice(notice);
    this.wake(store);
  }

  /** Has what is due delivered in the background, and what fails retried for as long as the engine is open. */
  wake(store: Store): void {
    this.#woken = this.#open(store)?.then((sender) => void sender.pass());
  }

  async deliver(store: Store): Promise<Undelivered[]> {
    const sender = await this.#open(store);
    await sender?.pass();
    return sender?.takeFailures() ?? [];
  }

  /** A worker's share: it starts on the outbox, and gives the loop that takes answers from the project's queue, if any. */
  async work(store: Store, receiver: Receiver): Promise<((signal: AbortSignal) => Promise<void>) | undefined> {
    const { settings, secrets } = this.project;
    this.wake(store);
    if (!settings.answers) return undefined;
    const { openAnswerQueue } = await import("../../announce/answer-queue.js");
    return openAnswerQueue(await secrets.fill(settings.answers), receiver);
  }

  async close(): Promise<void> {
    await this.#woken;
    await (await this.#sender)?.close();
  }

  #open(store: Store): Promise<OutboxSender> | undefined {
    const { settings, secrets } = this.project;
    const { answers } = settings;
    if (this.#announcers.length === 0) return undefined;
    this.#sender ??= import("../../announce/outbox-sender.js").then(
      ({ OutboxSender }) =>
        new OutboxSender({
          store,
          clock: this.clock,
          announcers: this.#announcers,
          site: this.project,
          replyTo: async () => (answers ? { kind: "sqs", url: await secrets.fill(answers.sqs) } : null),
          mask: (text) => secrets.masker.text(text),
        }),
    );
    return this.#sender;
  }
}

/** A name that came from a place in the list would send what is queued to the wrong receiver once the list was edited. */
function checkNames(announcers: readonly Announcer[]): void {
  const named = new Map(announcers.map((announcer) => [announcer.name, announcer]));
  const twin = announcers.find((announcer) => named.get(announcer.name) !== announcer);
  if (!twin) return;
  const message = `Two announcers are called "${twin.name}". Give each a different "name", which identifies its undelivered notifications.`;
  throw new HoldfastError("bad_settings", message);
}
