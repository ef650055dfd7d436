import { mayAnswer } from "../engine/answers.js";
import { approvalLink, callbackUrl, type Site } from "../engine/links.js";
import type { Question } from "../engine/run.js";
import { own } from "../workflow/json.js";
import type { Announcer } from "./announcer.js";
import type { Envelope } from "./envelope.js";

/** A site, and the roles of its people. */
export type LinkSite = Site & {
  readonly settings: { readonly users?: Readonly<Record<string, { readonly roles: readonly string[] }>> | undefined };
};

type Links = Pick<Envelope, "approval_url" | "callback_url" | "callback_urls">;

/** The signed links that an announcer has asked for. They are made at each attempt, so the outbox holds none. */
export function linksFor({ approver, callback }: Announcer, question: Question, site: LinkSite, now: number): Links {
  const roles = approver === undefined ? [] : own(site.settings.users, approver)?.roles;
  // Whoever held a link for a role would count as two people: as the role, and as themselves.
  const isRole = (name: string): boolean =>
    Object.values(site.settings.users ?? {}).some(({ roles }) => roles.includes(name));
  const invited =
    approver !== undefined &&
    !((question.quorum ?? 1) > 1 && isRole(approver)) &&
    mayAnswer(question, { by: approver, roles });
  return {
    ...(invited && { approval_url: approvalLink(site, question, approver, now) }),
    ...(callback && callbacksFor(question, site, now)),
  };
}

function callbacksFor({ id, correlation, actions, expiresAt }: Question, site: Site, now: number): Links {
  if (correlation === undefined) return {};
  const life = expiresAt === null ? undefined : Date.parse(expiresAt) - now;
  const urlOf = (action: string | undefined): string =>
    callbackUrl(site, { correlation, question: id, action, life }, now);
  if (actions.length <= 1) return { callback_url: urlOf(actions[0]) };
  return { callback_urls: Object.fromEntries(actions.map((action) => [action, urlOf(action)])) };
}
