// Who may see and act on runs and questions. Every way in that knows its caller asks here.

import { isForOwner, isRole } from "../../announce/link-holder.js";
import type { EventOf } from "../../events/event.js";
import type { Identity, Question, Run } from "../../kernel/run.js";
import type { QuestionFilter } from "../../kernel/store.js";
import { HoldfastError, ignoring } from "../../plumbing/errors.js";
import { own } from "../../plumbing/json.js";
import { inGroups, paged } from "../../plumbing/pages.js";
import { mayAnswer, notApprover, OWNER, type Starters } from "../../questions/approvers.js";
import { hasQuorum } from "../../questions/votes.js";
import type { Engine } from "../engine.js";
import { audienceOf, questionFor, type Receipt, receiptOf } from "./audience.js";
import { BUILT_IN_ROLES, type Caller, demand, has, type Right } from "./roles.js";

export async function startOf(engine: Engine, run: string): Promise<EventOf<"run.started"> | undefined> {
  for await (const event of engine.events(run, { live: false }))
    return event.type === "run.started" ? event : undefined;
  return undefined;
}

/** All that it takes to say who may answer. */
type Known = Pick<Engine, "project"> & { readonly internal: Pick<Engine["internal"], "starters"> };

export async function owns(engine: Known, caller: Caller, run: string): Promise<boolean> {
  return (await engine.internal.starters(run)).user === caller.name;
}

/** The run is theirs, or they started it on its user's behalf. */
function began({ name }: Caller, { user, startedBy }: Starters): boolean {
  return user === name || startedBy === name;
}

/** Lets through whoever has `right`, and whoever began the run. To anyone else it does not exist. */
export async function demandRun(engine: Engine, caller: Caller, run: string, right: Right): Promise<void> {
  if (has(caller, right)) return;
  const started = await startOf(engine, run).catch(ignoring("unknown_run", "erased"));
  if (started && began(caller, started)) return;
  if (started && has(caller, "read")) demand(caller, right);
  throw noSuch("run");
}

/**
 * A fork reuses answers, while its inputs and later steps may differ from what was approved. So whoever began a run may
 * fork it only while nobody else has had a say in it, or is about to.
 */
export async function demandFork(engine: Engine, caller: Caller, run: string): Promise<void> {
  await demandRun(engine, caller, run, "manage");
  if (has(caller, "manage")) return;
  for await (const event of engine.events(run, { live: false })) {
    if (event.type !== "question.raised" && event.type !== "question.answered") continue;
    const others =
      event.type === "question.raised"
        ? hasQuorum(event.question) || !(await answerer(engine, caller, event.question))
        : (event.decision.approvedBy ?? [event.decision.by]).some((by) => by !== caller.name);
    if (others)
      throw new HoldfastError(
        "forbidden",
        `A fork of ${run} would reuse answers that are not yours. Start a new run, or ask an admin to fork it.`,
      );
  }
}

/** A caller as `approvers` see them. The role `owner` is not theirs to claim. */
export function identityOf(
  engine: Known,
  { name, roles, operator }: Caller,
  approvers: readonly string[] = [OWNER],
): Identity {
  const { settings } = engine.project;
  const person = own(settings.users, name) !== undefined && !isRole(name, settings) && !BUILT_IN_ROLES.includes(name);
  return {
    by: name,
    roles: approvers.includes(OWNER) ? roles.filter((role) => role !== OWNER) : roles,
    remote: { declared: operator ?? person },
  };
}

/** The identity in which a caller may answer a question, if they may. */
export async function answerer(
  engine: Known,
  caller: Caller,
  question: Pick<Question, "kind" | "run" | "path" | "approvers">,
): Promise<Identity | undefined> {
  const { kind, approvers, run } = question;
  const identity = identityOf(engine, caller, approvers ?? []);
  if (approvers ? await mayAnswer(question, identity, () => engine.internal.starters(run)) : has(caller, "manage")) {
    // `user:${run.user}` asks a customer to confirm, just as `owner` does.
    const customer = kind === "gate" && audienceOf(caller) === "public" && (await owns(engine, caller, run));
    return customer ? { ...identity, remote: { declared: false, ...identity.remote, customer } } : identity;
  }
  // Only an admin can look into what became of a call that its owner approved.
  const stands =
    kind === "unknown-outcome"
      ? approvers?.includes(OWNER) && has(caller, "manage")
      : isForOwner(question) && (await owns(engine, caller, run));
  return stands ? { ...identity, roles: [OWNER] } : undefined;
}

/** For what does not exist, and what is not the caller's to see. The engine's own words say where the store is. */
export function noSuch(thing: "run" | "question"): HoldfastError {
  return new HoldfastError(`unknown_${thing}`, `There is no such ${thing}.`);
}

/** `answerer`, which refuses a caller who may not answer. */
export async function demandAnswer(engine: Engine, caller: Caller, question: Question): Promise<Identity> {
  const identity = await answerer(engine, caller, question);
  if (identity) return identity;
  if (question.approvers) throw notApprover(question, identityOf(engine, caller, question.approvers));
  throw new HoldfastError("not_approver", `Only an admin may answer ${question.id}, and ${caller.name} is not one.`);
}

/** Lets through whoever may read or answer a question, and gives the identity in which they may answer it. */
export async function demandQuestion(engine: Engine, caller: Caller, id: string): Promise<Identity | undefined> {
  const identity = await answerer(engine, caller, await engine.question(id));
  if (!identity && !has(caller, "read")) throw noSuch("question");
  return identity;
}

/** The open questions that a caller may answer, oldest first, as that caller is shown them. */
export async function answerable(engine: Engine, caller: Caller, filter: QuestionFilter): Promise<Question[]> {
  const found: Question[] = [];
  const open = paged((page) => engine.questions({ run: filter.run, ...page }), filter.after);
  for await (const question of inGroups(open, async (one) => (await answerer(engine, caller, one)) && one))
    if (question && found.push(questionFor(caller, question)) === filter.limit) break;
  return found;
}

/** A run that the caller has just acted on: whole if they may read it, and otherwise a receipt. */
export async function runFor(engine: Engine, caller: Caller, run: Run): Promise<Run | Receipt> {
  const reads = has(caller, "read") || (has(caller, "browse") && began(caller, await engine.internal.starters(run.id)));
  return reads ? run : receiptOf(run);
}

/** The user to whose runs a caller's list is limited: the one that they ask for, if they may read everyone's. */
export function visibleUser(caller: Caller, asked?: string): string | undefined {
  if (asked !== undefined && asked !== caller.name) demand(caller, "read");
  return has(caller, "read") ? asked : caller.name;
}

/** Whose run a caller starts. For another user's, the run also records the caller. */
export function startFor(caller: Caller, user = caller.name): { user: string; startedBy?: string } {
  if (user === caller.name) return { user };
  demand(caller, "impersonate");
  return { user, startedBy: caller.name };
}
