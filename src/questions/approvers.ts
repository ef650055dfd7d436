// Who may answer a question, and what they may edit.

import type { RunStarted } from "../kernel/journal/entries.js";
import type { Identity, Question } from "../kernel/run.js";
import type { Store } from "../kernel/store.js";
import { HoldfastError } from "../plumbing/errors.js";

/** Among `approvers`, this stands for whoever started the run. */
export const OWNER = "owner";

/** What an item of `approvers` names. One with no prefix may be either. */
export function parseApprover(item: string): { readonly user?: string; readonly role?: string } {
  if (item.startsWith("user:")) return { user: item.slice("user:".length).trim() };
  if (item.startsWith("role:")) return { role: item.slice("role:".length).trim() };
  return { user: item, role: item };
}

/** "Dana" and "dana " are one person. */
export function personOf(name: string | null | undefined): string {
  return (name ?? "").normalize("NFKC").trim().toLowerCase();
}

/** Who started a run: its user, and those who forked it or started it for that user on the server. */
export type Starters = Pick<RunStarted, "user" | "startedBy" | "forkedBy">;

/** The first entry of a run, if there is such a run. */
export async function startOf(store: Pick<Store, "journal">, run: string): Promise<RunStarted | undefined> {
  const started = (await store.journal(run, 0, 1, "all"))[0]?.entries[0];
  return started?.type === "run.started" ? started : undefined;
}

export async function startersOf(store: Pick<Store, "journal">, run: string): Promise<Starters> {
  return (await startOf(store, run)) ?? {};
}

function isNamed(approvers: readonly string[], { by, remote }: Identity): boolean {
  return approvers.some((item) => {
    const { user, role } = parseApprover(item);
    if (by === undefined || user !== by) return false;
    // People choose their own names in many applications, and the item may mean a role.
    return role === undefined || !remote || (remote.declared && item !== OWNER);
  });
}

function hasRole(approvers: readonly string[], { roles = [] }: Identity): boolean {
  return approvers.some((item) => roles.some((role) => role === parseApprover(item).role));
}

/** `starters` gives those who started the question's run. It is called only when that decides. */
export async function mayAnswer(
  { approvers }: Pick<Question, "approvers">,
  identity: Identity,
  starters: () => Promise<Starters>,
): Promise<boolean> {
  if (!approvers || isNamed(approvers, identity)) return true;
  if (!hasRole(approvers, identity)) return false;
  if (!identity.remote || approvers.includes(OWNER)) return true;
  const { user = [], startedBy = [], forkedBy = [] } = await starters();
  return ![user, startedBy, forkedBy].flat().some((starter) => personOf(starter) === personOf(identity.by));
}

/** The error for someone whom `mayAnswer` has turned down. */
export function notApprover({ id, approvers = [] }: Question, identity: Identity): HoldfastError {
  const { by } = identity;
  const only = `Only ${approvers.join(" or ")} may answer ${id}`;
  if (by === undefined) return new HoldfastError("not_approver", `${only}, and the answer names nobody.`);
  if (hasRole(approvers, identity)) {
    const fix = `Ask someone else, or add "${OWNER}" or "user:${by}" to "approvers".`;
    return new HoldfastError("not_approver", `${by} started this run, so their role does not count for ${id}. ${fix}`);
  }
  const fix =
    by !== OWNER && approvers.includes(by)
      ? ` "${by}" is read as a role here. To name the person, write "user:${by}" in "approvers", or list them under "users" in holdfast.yaml.`
      : "";
  return new HoldfastError("not_approver", `${only}, and ${by} is not among them.${fix}`);
}

/** The arguments of a gated call that this person may edit. Undefined means all that are not fixed. */
export function editableBy({ approvers, editable }: Question, identity: Identity) {
  const { by, roles = [], remote } = identity;
  const asOwner = approvers?.includes(OWNER) && (roles.includes(OWNER) || (by === OWNER && !remote));
  return editable ?? (asOwner || remote?.customer ? [] : undefined);
}
