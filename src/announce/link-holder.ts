import { isModelsCall } from "../events/paths.js";
import type { Identity, Question } from "../kernel/run.js";
import { own } from "../plumbing/json.js";
import { mayAnswer, OWNER, parseApprover, type Starters } from "../questions/approvers.js";
import { hasQuorum } from "../questions/votes.js";

/** The people under `users` in holdfast.yaml. */
export type Users = Readonly<
  Record<string, { readonly roles: readonly string[]; readonly email?: string | undefined }>
>;

type Roles = readonly string[];

/** The settings that give people roles. */
export interface RoleSettings {
  readonly users?: Users | undefined;
  readonly server?:
    | {
        readonly oidc?:
          | { readonly groups?: Record<string, Roles> | undefined; readonly everyone?: Roles | undefined }
          | undefined;
      }
    | undefined;
}

export function isRole(name: string, { users = {}, server }: RoleSettings): boolean {
  const { groups = {}, everyone = [] } = server?.oidc ?? {};
  const held = [...Object.values(users).map(({ roles }) => roles), ...Object.values(groups), everyone];
  return held.some((roles) => roles.includes(name));
}

/**
 * Whether a question is for whoever started its run. What an agent asks with `ask_user` is. They cannot look into what
 * became of a call, and they may not approve their own payment unless the gate says so.
 */
export function isForOwner({ kind, approvers, path }: Pick<Question, "kind" | "approvers" | "path">): boolean {
  if (kind === "unknown-outcome") return false;
  return approvers ? approvers.includes(OWNER) : kind === "ask" && isModelsCall(path);
}

/** The identity in which whoever holds an approval link for `approver` may answer a question, if they may. */
export async function linkHolder(
  approver: string,
  question: Question,
  starters: () => Promise<Starters>,
  settings: RoleSettings,
): Promise<Identity | undefined> {
  const remote = { declared: true };
  // Under their own name, so that the link and their token are one vote.
  if (approver === OWNER)
    return isForOwner(question) ? { by: (await starters()).user ?? OWNER, roles: [OWNER], remote } : undefined;
  const { user, role } = parseApprover(approver);
  const forRole = user === undefined || (role !== undefined && isRole(role, settings));
  // Whoever held a link for a role would count as two people: as the role, and as themselves.
  if (forRole && hasQuorum(question)) return undefined;
  const by = user ?? role ?? approver;
  const identity = { by, roles: forRole ? [by] : own(settings.users, by)?.roles, remote };
  return (await mayAnswer(question, identity, starters)) ? identity : undefined;
}
