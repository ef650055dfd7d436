import { isModelsCall } from "../agent/tool-path.js";
import { mayAnswer } from "../engine/answers.js";
import type { EventOf } from "../engine/event.js";
import type { Identity, Question } from "../engine/run.js";
import type { Engine } from "../project/engine.js";
import { HoldfastError, hasCode } from "../workflow/errors.js";
import { noSuch } from "./refusals.js";
import { type Caller, demand, has, type Right } from "./roles.js";

export async function startOf(engine: Engine, run: string): Promise<EventOf<"run.started"> | undefined> {
  for await (const event of engine.events(run, { live: false }))
    return event.type === "run.started" ? event : undefined;
  return undefined;
}

export async function owns(engine: Engine, caller: Caller, run: string): Promise<boolean> {
  return (await startOf(engine, run))?.user === caller.name;
}

/** Lets through whoever has `right`, and whoever began the run. To anyone else it does not exist. */
export async function demandRun(engine: Engine, caller: Caller, run: string, right: Right): Promise<void> {
  if (has(caller, right)) return;
  const started = await startOf(engine, run).catch((error: unknown) => {
    if (!hasCode(error, "unknown_run")) throw error;
  });
  if (started?.user === caller.name) return;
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
        ? !(await answerer(engine, caller, event.question))
        : event.decision.by !== caller.name;
    if (others)
      throw new HoldfastError(
        "forbidden",
        `A fork of ${run} would reuse answers that are not yours. Start a new run, or ask an admin to fork it.`,
      );
  }
}

/** Among `approvers`, this stands for whoever began the run. */
const OWNER = "owner";

/** The identity in which a caller may answer a question, if they may. */
export async function answerer(engine: Engine, caller: Caller, question: Question): Promise<Identity | undefined> {
  const { kind, approvers, path, run } = question;
  const identity = { by: caller.name, roles: caller.roles.filter((role) => role !== OWNER) };
  if (!approvers) {
    // What an agent asks with `ask_user` is for whoever began the run. They may not approve their own payment.
    const reply = kind === "ask" && isModelsCall(path);
    return has(caller, "manage") || (reply && (await owns(engine, caller, run))) ? identity : undefined;
  }
  if (mayAnswer({ ...question, approvers: approvers.filter((name) => name !== OWNER) }, identity)) return identity;
  // Only an admin can look into what became of a call that its owner approved.
  const stands =
    approvers.includes(OWNER) && (kind === "unknown-outcome" ? has(caller, "manage") : await owns(engine, caller, run));
  return stands ? { ...identity, roles: [OWNER] } : undefined;
}
