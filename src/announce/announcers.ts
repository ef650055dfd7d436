import { HoldfastError, refusal } from "../plumbing/errors.js";
import { onFirstUse } from "../plumbing/first-use.js";
import { isObject } from "../plumbing/json.js";
import type { Filled } from "../tools/secrets/secrets.js";
import { Reporter } from "../workflow/check/reporter.js";
import { dataDocument } from "../workflow/syntax/document.js";
import { abridging } from "./abridge.js";
import type { Announcer, Channel } from "./announcer.js";
import { type AnnouncerSettings, type AnnouncerSource, schemas } from "./announcer-settings.js";
import { TRANSITIONS } from "./envelope.js";
import type { Users } from "./link-holder.js";

/** What settings may refer to by name. */
export interface AnnouncerContext {
  /** Puts in the values of secrets. */
  fill<T>(settings: T): Promise<Filled<T>>;
  readonly users?: Users | undefined;
  /** An export of user code. */
  exported(name: string): Promise<unknown>;
}

export type Announce = AnnouncerSource | readonly AnnouncerSource[];

/** How long an attempt may take, and how many may go at once. */
const USUAL_PACE = { timeout: 10_000, atOnce: 16 };
const PACES: Readonly<Record<string, typeof USUAL_PACE>> = {
  // Its messages wait their turn, and that must fit in an attempt's time.
  slack: { timeout: 10_000, atOnce: 3 },
  // Microsoft 365 takes three connections, and one attempt writes to every approver.
  email: { timeout: 60_000, atOnce: 3 },
};

/** Checks announcers that were given in code. */
export function parseAnnouncers(given: Announce): AnnouncerSettings[] {
  const reporter = new Reporter(dataDocument("announce", null), []);
  const parsed = [given].flat().map((source, index) => reporter.parse(schemas().announcer, keysOf(source), [index]));
  if (reporter.problems.length > 0) throw refusal("bad_settings", reporter.problems);
  return parsed.filter((settings) => settings !== undefined);
}

/** An object with a `deliver` method may have state and methods of its own. */
function keysOf(source: unknown): unknown {
  if (typeof source === "function") return { name: source.name || undefined, deliver: source };
  if (!isObject(source) || typeof source.deliver !== "function") return source;
  const { name, tags, only, runs, approver, callback, timeout } = source;
  return { name, tags, only, runs, approver, callback, timeout, deliver: source.deliver.bind(source) };
}

/** Nothing is loaded, and no secret is read, until the first delivery. What fails then is tried again with the next. */
export function announcerOf(settings: AnnouncerSettings, context: AnnouncerContext): Announcer {
  const kind = Object.keys(schemas().kinds).find((key) => key in settings) ?? "";
  const pace = PACES[kind] ?? USUAL_PACE;
  const { tags = {}, runs = [], approver, callback = false, timeout = pace.timeout } = settings;
  // Whoever is on call must not be sent questions, and their buttons, unasked.
  const { only = runs.length > 0 ? [] : TRANSITIONS } = settings;
  const name =
    settings.name ?? ("deliver" in settings && typeof settings.deliver === "string" ? settings.deliver : kind);
  const channel = onFirstUse(() => connect(settings, context));
  const deliver: Channel = async (envelope, delivery) => (await channel())(envelope, delivery);
  return { name, tags, only, runs, approver, callback, timeout, atOnce: pace.atOnce, deliver };
}

async function connect(settings: AnnouncerSettings, { fill, exported, users }: AnnouncerContext): Promise<Channel> {
  if ("webhook" in settings) return abridging((await import("./channels/webhook.js")).webhook(await fill(settings)));
  if ("slack" in settings) return (await import("./channels/slack.js")).slack(await fill(settings));
  if ("email" in settings) return (await import("./channels/email.js")).email(await fill(settings), users);
  if ("log" in settings) return (await import("./channels/log.js")).log(settings);
  if (!("deliver" in settings))
    return abridging(await (await import("./channels/aws.js")).aws(await filled(settings, fill)));
  const { deliver } = settings;
  const found = typeof deliver === "string" ? await exported(deliver) : deliver;
  if (typeof found === "function")
    return (envelope, { dedupeKey, signal, question }) => found(envelope, { dedupeKey, signal, question });
  throw new HoldfastError(
    "unknown_function",
    `There is no function "${deliver}". Export it from the project's tools.ts.`,
  );
}

/** A client is no data, so it is not searched for secrets. */
async function filled<T extends { client?: object | undefined }>(
  settings: T,
  fill: AnnouncerContext["fill"],
): Promise<Filled<T>> {
  const { client } = settings;
  return Object.assign(await fill<T>({ ...settings, client: undefined }), { client });
}
