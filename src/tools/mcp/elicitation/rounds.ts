// A call whose server asks takes several requests. This is what happens between them, with nothing in flight.
import { isToBeUndone } from "../../../kernel/journal/cleanups.js";
import { HALTED } from "../../../kernel/journal/failure.js";
import { finishEffect, refuse } from "../../../kernel/program/effect.js";
import type { Decision } from "../../../kernel/run.js";
import type { Settled } from "../../../kernel/seams.js";
import { HoldfastError, hasCode } from "../../../plumbing/errors.js";
import type { Json } from "../../../plumbing/json.js";
import { UnusableAnswer } from "../../../questions/ask-again.js";
import { askOutcome } from "../../../questions/unknown-outcome.js";
import { type Dialogue, InputNeeded, UNASKED, type Waiting } from "./dialogue.js";

/** Before a request is sent again to a server that wants no answer, but only time. */
const POLL_INTERVAL = 1000;

/** Makes a call's requests, by `request`, until one gives its result. */
export async function inRounds(dialogue: Dialogue, request: () => Promise<Json>): Promise<Json> {
  const { execution, path } = dialogue.scope;
  for (let asking: Promise<unknown> | undefined; ; ) {
    try {
      if (asking) await asking;
      const { waiting } = dialogue.state;
      // A clean-up only wants to know what became of the call.
      const settled = waiting && !isToBeUndone(execution.journal.cleanup, path) && (await prepare(dialogue, waiting));
      return settled ? settled.output : await request();
    } catch (thrown) {
      if (thrown instanceof InputNeeded) {
        asking = thrown.asking;
        continue;
      }
      const { state } = dialogue;
      if (state.rounds > 0 && !keepsAnswers(thrown)) dialogue.state = { ...UNASKED, failures: state.failures + 1 };
      throw thrown;
    }
  }
}

/** The server has not seen the request, so its answers are still good. After any other failure it asks anew. */
function keepsAnswers(thrown: unknown): boolean {
  const unsent = hasCode(thrown, "mcp_unreachable") || hasCode(thrown, "mcp_login_needed");
  return unsent || thrown === HALTED || thrown instanceof UnusableAnswer;
}

/** Gets the answers. Gives the call's result, if a person has settled it. */
async function prepare(dialogue: Dialogue, waiting: Waiting): Promise<Settled | undefined> {
  const { scope, call, server } = dialogue;
  const { execution, path } = scope;
  const { waiting: _waiting, ...state } = dialogue.state;
  const round = `${state.failures}.${state.rounds}`;
  const decisions: (Decision | undefined)[] = [];
  for (const question of Object.values(waiting.questions)) decisions.push(await dialogue.answerTo(question));
  if (decisions.length === 0 && !waiting.lost)
    await scope.driver.sleep(scope, `input@${round}`, (now) => now + POLL_INTERVAL);
  const refusals = decisions.filter((decision) => decision?.action !== "approve");
  if (waiting.how === "prerequisite" && refusals.length > 0) throw notAnswered(dialogue, refusals[0]);
  if (waiting.how !== "in-call" && !waiting.lost) return undefined;

  // The server has forgotten the call, which can only begin again. What it did before it asked would be done twice.
  if (!call.idempotent && !dialogue.settings.restart) {
    if (refusals.length > 0) throw notAnswered(dialogue, refusals[0]);
    const cause = waiting.lost ?? "The call was open in a process that has ended, or is not this one.";
    const reason = `${cause} So ${server} never took the answer. "retry" makes the call again and gives it that answer, which repeats whatever the tool does before it asks.`;
    const done = await askOutcome(scope, call, `unanswered@${round}`, "was interrupted", { policy: { reason } });
    if (done) return finishEffect(scope, call, done);
  }
  if (!call.idempotent && execution.journal.effects.get(path)?.entry.type === "effect.started")
    execution.record({ type: "effect.abandoned", path, kind: call.kind, name: call.name });
  dialogue.state = state;
  return undefined;
}

function notAnswered({ scope, call, server }: Dialogue, decision: Decision | undefined): HoldfastError {
  const what = `what ${server} asked for ${call.name}`;
  const [code, message] = decision
    ? ["rejected", `${decision.by ?? "The reviewer"} rejected ${what}${decision.text ? `: ${decision.text}` : "."}`]
    : ["expired", `Nobody answered in time ${what}.`];
  return refuse(scope, new HoldfastError(code, message, { final: true }), call.handled ?? false, call.name);
}
