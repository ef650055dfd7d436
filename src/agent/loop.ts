import { HALTED } from "../kernel/journal/failure.js";
import { forEach } from "../kernel/program/concurrency.js";
import { isUncertain, recorded, refuse } from "../kernel/program/effect.js";
import { step } from "../kernel/program/step.js";
import { withTimeout } from "../kernel/program/timeout.js";
import { inputFault } from "../models/call-input.js";
import { type Call, callsOf, textOf } from "../models/model.js";
import { answerText } from "../models/text/reasoning.js";
import { HoldfastError } from "../plumbing/errors.js";
import { isObject, type Json } from "../plumbing/json.js";
import { suggest } from "../plumbing/suggest.js";
import { isIdempotent } from "../tools/call/binding.js";
import { callTool } from "../tools/call/call.js";
import type { Frame } from "../workflow/run/frame.js";
import type { Agent } from "./agent.js";
import { loadAttachments } from "./context/attachments.js";
import { summariser } from "./context/summary.js";
import { afterRun, beforeRun } from "./hooks.js";
import { Review } from "./review.js";
import { type Result, resultOf, type Turn } from "./round.js";
import { FINISH, meantArguments, setupOf, wireName } from "./setup.js";
import { citeSources } from "./sources.js";
import { Steering } from "./steering.js";
import type { Link, Task } from "./task.js";
import { addTranscript, loadHistory, type Transcript } from "./transcript.js";
import { type Judge, Turns } from "./turn.js";

/** Runs an agent on a task, within its hooks and its timeout. `depth` counts the agents that handed the task down. */
export function runAgent(within: Frame, agent: Agent, given: Task, depth = 0): Promise<Json> {
  return withTimeout(within.child(""), agent.timeout?.(within), async (frame) => {
    const task = agent.beforeRun ? { ...given, prompt: await beforeRun(frame, agent, agent.beforeRun, given) } : given;
    const briefed = agent.brief ? await agent.brief(frame, { agent, task }) : { agent, task };
    const output = await converse(frame, briefed.agent, briefed.task, depth);
    citeSources(frame, output);
    return agent.afterRun ? await afterRun(frame, agent, agent.afterRun, task, output) : output;
  });
}

/**
 * The turn loop. Each model call and each tool call is an effect of its own, and the conversation is rebuilt from them,
 * so nothing is stored twice and a restart picks up in the middle of a turn.
 */
async function converse(frame: Frame, agent: Agent, task: Task, depth: number): Promise<Json> {
  const turns = await open(frame, agent, task);
  const review = new Review(agent);
  const steering = new Steering(frame, agent, turns.conversation);
  turns.mailbox = steering;
  const judge: Judge = async (reply, at) => {
    const turn = await review.judge(reply, at);
    return steering.waits() && isAnswer(turn) && !review.isLast(at) ? { ...turn, superseded: true } : turn;
  };
  for (;;) {
    if (agent.beforeRun) await steering.screen(agent.beforeRun, turns.number);
    const { turn, frame: turnFrame } = await turns.next(judge);
    const answers = isAnswer(turn);
    if (answers && !turn.superseded) return turn.value === undefined ? answerText(textOf(turn)) : turn.value;
    const calls = answers || turn.correction !== undefined ? [] : callsOf(turn);
    turns.conversation.add(turn, await runCalls(turnFrame, agent, calls, depth));
    review.add(turn, calls);
  }
}

function isAnswer(turn: Turn): boolean {
  return turn.value !== undefined || (turn.correction === undefined && turn.parts.every(({ type }) => type !== "call"));
}

async function open(frame: Frame, agent: Agent, task: Task): Promise<Turns> {
  const { execution } = frame;
  const setup = setupOf(agent);
  const opening = { ...(agent.name !== undefined && { agent: agent.name }), ...task };
  const turns = new Turns(frame, agent.model, setup, opening, agent.context.tokens);
  // The hook sees the result last, and may keep any of it from the reader.
  turns.streams = agent.afterRun === undefined;
  if (agent.context.compact === "summary") turns.summarise = summariser(frame, agent, turns.conversation);
  const earlier = task.history ? await frame.load(historyOf(frame, task.history)) : [];
  const earlierFiles = earlier.flatMap(({ opening }) => opening.files ?? []);
  const { files = [] } = task;
  const load =
    files.length + earlierFiles.length > 0
      ? await frame.load(loadAttachments(execution, files, earlierFiles))
      : () => undefined;
  for (const transcript of earlier) addTranscript(transcript, turns.conversation, load);
  turns.earlierRefusal = earlier.at(-1)?.refusal;
  turns.conversation.ask(task, setup, load);
  return turns;
}

async function historyOf({ execution }: Frame, link: Link): Promise<Transcript[]> {
  // The end of a conversation of this very run may not be stored yet. Code that is replaying has added nothing to one.
  if (link.run === execution.id && execution.replays === 0) await execution.batcher.committed();
  return loadHistory(link, execution.store, execution.journal.started.user);
}

/** Every call has ended before this does. One that fails the step withdraws the questions of the others. */
async function runCalls(frame: Frame, agent: Agent, calls: readonly Call[], depth: number): Promise<Result[]> {
  const results: (Result | undefined)[] = [];
  await forEach(frame.child("/tool"), calls, Infinity, async (scope, call, index) => {
    results[index] = await runCall(scope, agent, call, depth);
  });
  return results.filter((result) => result !== undefined);
}

/**
 * What became of a call whose tool the agent has lost since. A model that was told "no such tool" of a call that was made
 * could make it again through another, so one that has not ended is left to a process that has the tool.
 */
function madeBefore(frame: Frame, name: string): Result | Promise<never> | undefined {
  const handedOn = frame.execution.journal.steps.get(frame.path);
  const made = recorded(frame) && frame.execution.journal.effects.get(frame.path)?.entry;
  const result = resultOf(made || handedOn?.end);
  if (result || !(handedOn || isUncertain(frame))) return result;
  const message = `The run cannot go on here, and stays as it is. At "${frame.path}": the agent has begun a call of "${name}", which it no longer has.`;
  return frame.handOver(new HoldfastError("code_missing", message, { path: frame.path }));
}

/** Whatever goes wrong with a tool is the model's to hear of, unless nobody knows whether it happened. */
async function runCall(frame: Frame, agent: Agent, { name, input }: Call, depth: number): Promise<Result | undefined> {
  const { effects, steps } = frame.execution.journal;
  const offered = agent.tools.get(wireName(name));
  const refused = (code: string, message: string): HoldfastError => {
    recorded(frame);
    return refuse(frame, new HoldfastError(code, message), true, name);
  };
  try {
    if (agent.finish && name === FINISH)
      throw refused("bad_arguments", `Call ${FINISH} by itself, once you have seen the results of your other calls.`);
    if (!offered) {
      const result = await madeBefore(frame, name);
      if (result) return result;
      throw refused("unknown_tool", `There is no tool "${name}". ${suggest(name, agent.tools.keys())}`);
    }
    if (!isObject(input)) throw refused("bad_arguments", inputFault(name, input));
    if ("binding" in offered) {
      const fixed = offered.fixed.evaluate(frame);
      const args = { ...meantArguments(agent, wireName(name), input), ...(isObject(fixed) && fixed) };
      await callTool(frame, offered.binding, args, { fixed: offered.fixedNames, handled: true });
      return resultOf(effects.get(frame.path)?.entry, isIdempotent(offered.binding, args, frame));
    }
    if (typeof input.prompt !== "string") throw refused("bad_arguments", `${name} needs a "prompt", as text.`);
    if (depth >= frame.limits.delegation)
      throw refused(
        "limit_delegation",
        `A task can be handed down only limits.delegation (${frame.limits.delegation}) times. Do it yourself.`,
      );
    // Its failure fails the step. Were its caller told instead, it might hand the task over again and repeat what was done.
    const task = { prompt: input.prompt };
    await step(frame, { kind: "agent" }, (scope) => runAgent(scope, offered, task, depth + 1));
    return resultOf(steps.get(frame.path)?.end);
  } catch (thrown) {
    const result = thrown === HALTED ? undefined : resultOf(effects.get(frame.path)?.entry);
    if (!result?.failed) throw thrown;
    return result;
  }
}
