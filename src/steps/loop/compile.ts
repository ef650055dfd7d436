import type * as z from "zod";
import { endItem } from "../../kernel/journal/progress.js";
import { HoldfastError } from "../../plumbing/errors.js";
import { asText, describe, isList, isObject, type Json } from "../../plumbing/json.js";
import { broken } from "../../workflow/check/check.js";
import type { Behaviour } from "../../workflow/check/plan.js";
import { listShape, NUMBER, type Shape } from "../../workflow/expression/shape.js";
import type { Frame, StepRun } from "../../workflow/run/frame.js";
import { runBlock } from "../../workflow/run/scheduler.js";
import { decide } from "../agents/decide.js";
import { modelFor } from "../agents/step-model.js";
import type { Check, Resources } from "../kind.js";
import type { argumentsSchema } from "../tools/arguments.js";
import { loadCalling } from "../tools/load.js";
import type { LoopStep, untilSchema } from "./keys.js";

type Judge = Extract<z.output<typeof untilSchema>, { judge: string }>;

/** Whether the pass that gave `result` was the last, and if not, why not. */
type Until = (pass: Frame, result: Json) => Promise<{ done: boolean; reason: string }>;

/** What is kept of the passes that have ended. */
interface Ended {
  /** Their results. If no expression reads them, only the last. */
  readonly earlier: Json[];
  feedback: string;
}

export async function compileLoop(step: LoopStep, check: Check, resources: Resources): Promise<Behaviour<StepRun>> {
  const most = check.expression(step.loop, ["loop"]);
  check.expect(most, "number", ["loop"], "Give it the most passes.");
  const { block, inside } = await check.block(step, {
    index: () => NUMBER,
    earlier: (): Shape => listShape([block.shape()]),
  });
  const until =
    step.until === undefined
      ? undefined
      : await compileUntil(step.until, inside.seeing({ result: block.shape }), resources);
  if (step.on_max && !until)
    check.error("bad_value", ["on_max"], 'With no "until", a loop always makes all its passes.', 'Remove "on_max".');

  const run = async (frame: Frame): Promise<Json> => {
    const passes = countPasses(most.evaluate(frame), frame.limits.items);
    const progress = frame.execution.journal.progressAt(frame.path, true, (): Ended => ({ earlier: [], feedback: "" }));
    const ended = progress.data;
    const readsEarlier = check.level.within?.subjects.has("earlier");
    for (let index = progress.next; index < passes; index++) {
      const { earlier, feedback } = ended;
      const pass = frame.child(`[${index}]`).define({ index, earlier, ...(index > 0 && { feedback }) });
      const result = await runBlock(block, pass);
      const verdict = await until?.(pass.child("/(until)").define({ result }), result);
      if (verdict?.done) return result;
      ended.feedback = verdict?.reason ?? "";
      earlier[readsEarlier ? index : 0] = result;
      endItem(progress, index);
    }
    const { earlier, feedback } = ended;
    if (!until || step.on_max === "continue") return earlier.at(-1) ?? null;
    const message = `"until" did not hold in ${passes} passes${feedback && ` (${feedback})`}. Allow more, or add "on_max: continue".`;
    throw new HoldfastError("loop_exhausted", message, { final: true });
  };
  return { run, shape: block.shape };
}

function countPasses(value: Json, limit: number): number {
  if (typeof value !== "number" || !Number.isInteger(value) || value < 1) {
    throw new HoldfastError("expression_failed", `"loop" gave ${describe(value)}, not a whole number above zero.`, {
      final: true,
    });
  }
  if (value <= limit) return value;
  throw new HoldfastError(
    "limit_items",
    `${value} passes are more than limits.items (${limit}). Lower them, or raise the limit.`,
    { final: true },
  );
}

async function compileUntil(until: z.output<typeof untilSchema>, check: Check, resources: Resources): Promise<Until> {
  if (typeof until !== "object") {
    const condition = check.condition(until, ["until"]);
    return async (pass) => ({ done: condition.evaluate(pass) === true, reason: "" });
  }
  const place = check.at(check.under("until"));
  return "call" in until ? untilCall(until.call, until.with, place, resources) : untilJudge(until, place, resources);
}

async function untilCall(
  name: string,
  given: z.output<typeof argumentsSchema> | undefined,
  check: Check,
  resources: Resources,
): Promise<Until> {
  const standard = { result: "${result}", index: "${index}", feedback: "${feedback}" };
  const { calledTool, callTool } = await loadCalling();
  const { binding, args } = await calledTool({ call: name, with: given }, check, resources, standard);
  return async (pass) => {
    const verdict = await callTool(pass, binding ?? broken(), args(pass));
    const [done, reason = ""] = isObject(verdict)
      ? [verdict.done, verdict.reason]
      : isList(verdict)
        ? verdict
        : [verdict];
    if (typeof done === "boolean") return { done, reason: asText(reason) };
    if (typeof verdict === "string" && verdict !== "") return { done: false, reason: verdict };
    const message = `${name} gave ${describe(verdict)}. Return true to stop; to go on, false, a reason, or {done: false, reason}.`;
    throw new HoldfastError("bad_result", message, { final: true });
  };
}

function untilJudge({ judge, of, model: named }: Judge, check: Check, resources: Resources): Until {
  const text = check.prose(judge, ["judge"]);
  const work = of === undefined ? undefined : check.template(of, ["of"]);

  const model = modelFor(named, check, resources, true);
  const task = "Judge whether a piece of work meets a condition. If it does not, your reason says what to change.";
  const choices = new Map([
    ["stop", "The work meets the condition."],
    ["continue", "It does not yet."],
  ]);
  const message = 'The judge said neither "stop" nor "continue", twice. Use a stronger model.';
  const otherwise = new HoldfastError("bad_reply", message);
  return async (pass, result) => {
    const evidence = `Condition: ${asText(text.evaluate(pass))}\n\nWork:\n${asText(work ? work.evaluate(pass) : result)}`;
    const verdict = await decide(pass, model, { task, choices, evidence, otherwise });
    if (!verdict) throw otherwise;
    return { done: verdict.choice === "stop", reason: verdict.reason };
  };
}
