import { mayAnswer } from "../engine/answers.js";
import type { EventOf } from "../engine/event.js";
import type { Identity, Question } from "../engine/run.js";
import type { Engine } from "../project/engine.js";
import { HoldfastError, hasCode } from "../workflow/errors.js";
import { type Caller, demand, has, type Right } from "./roles.js";

export async function startOf(engine: Engine, run: string): Promise<EventOf<"run.started"> | undefined> {
  for await (const event of engine.events(run, { live: false }))
    return event.type === "run.started" ? event : undefined;
  return undefined;
}

/** Lets through whoever has `right`, and whoever began the run. To anyone else it does not exist. */
export async function demandRun(engine: Engine, caller: Caller, run: string, right: Right): Promise<void> {
  if (has(caller, right)) return;
  const started = await startOf(engine, run).catch((error: unknown) => {
    if (!hasCode(error, "unknown_run")) throw error;
  });
  if (started?.user === caller.name) return;
  if (started && has(caller, "read")) demand(caller, right);
  throw new HoldfastError("unknown_run", `You have no run "${run}".`);
}

/** Among `approvers`, this stands for whoever began the run. */
const OWNER = "owner";

/** The identity in which a caller may answer a question, if they may. */
export async function answerer(engine: Engine, caller: Caller, question: Question): Promise<Identity | undefined> {
  const { kind, approvers, correlation } = question;
  const owns = async (): Promise<boolean> => (await startOf(engine, question.run))?.user === caller.name;
  const identity = { by: caller.name, roles: caller.roles.filter((role) => role !== OWNER) };
  if (!approvers) {
    // Whoever began a run may reply to it. They may not approve their own payment, or speak for another system.
    const reply = kind === "ask" && correlation === undefined && !question.actions.includes("approve");
    return has(caller, "approve") || (reply && (await owns())) ? identity : undefined;
  }
  if (mayAnswer({ ...question, approvers: approvers.filter((name) => name !== OWNER) }, identity)) return identity;
  return approvers.includes(OWNER) && (await owns()) ? { ...identity, roles: [OWNER] } : undefined;
}
