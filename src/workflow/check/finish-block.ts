import { ANY } from "../expression/shape.js";
import { type BlockDraft, type StepDraft, testOf, type WorkflowDraft } from "./draft.js";
import { Order } from "./order.js";
import type { Behaviour, Step } from "./plan.js";
import { checkStateRaces } from "./state.js";

/** Once every step of the workflow is compiled: checks a block's order, works out its shapes and fills in its plan. */
export function finishBlock<Run>(draft: BlockDraft<Run>, workflow: WorkflowDraft): void {
  const order = new Order(draft.steps);
  for (const step of order.sorted) {
    for (const inner of step.blocks) finishBlock(inner, workflow);
    step.shape = step.behaviour?.shape?.() ?? ANY;
    if (step.undo) finishBlock(step.undo.draft, workflow);
  }
  if (draft.finally) finishBlock(draft.finally.draft, workflow);
  checkStateRaces(order);
  const fires = checkCycles(draft, order);
  for (const step of resultSteps(draft)) {
    step.used = true;
    step.givesResult = true;
  }

  for (const step of draft.steps.values()) {
    checkHeeded(step, order, workflow);
    if (step.behaviour) draft.block.steps.push(planStep(step, step.behaviour, order, fires.get(step) ?? []));
    else workflow.runnable = false;
  }
}

/** The steps that may give a block with no `output` its result: the last, and those before it while it may be skipped. */
export function resultSteps<Run>({ steps, block }: BlockDraft<Run>): StepDraft<Run>[] {
  if (block.output) return [];
  const all = [...steps.values()];
  const sure = new Set<string>();
  for (const { name, after, reads, if: condition } of all) {
    const follows = after ? "step" in after && after.outcome === undefined && sure.has(after.step) : true;
    if (!condition && follows && (after || reads.size === 0 || [...reads].some((read) => sure.has(read))))
      sure.add(name);
  }
  return all.slice(
    Math.max(
      0,
      all.findLastIndex(({ name }) => sure.has(name)),
    ),
  );
}

function checkCycles<Run>({ steps }: BlockDraft<Run>, order: Order<Run>): Map<StepDraft<Run>, Step<Run>["fires"]> {
  const fires = new Map<StepDraft<Run>, Step<Run>["fires"]>();
  for (const target of steps.values()) {
    for (const { step: name, outcome } of target.again) {
      const source = steps.get(name);
      if (source && (source === target || order.follows(source, target))) {
        fires.set(source, [...(fires.get(source) ?? []), { outcome, target: target.position }]);
      } else if (source?.behaviour) {
        const message = `"${name}" does not need "${target.name}", so it would not run again to end the cycle.`;
        target.reporter.error(
          "bad_again",
          ["again"],
          message,
          `Make ${name} read steps.${target.name}, or add "after" to it.`,
        );
      }
    }
  }
  return fires;
}

/** Reports a step that never runs, or that nothing heeds. */
function checkHeeded<Run>(step: StepDraft<Run>, order: Order<Run>, workflow: WorkflowDraft): void {
  const at = { trail: [], key: true };
  if (order.neverRuns(step)) {
    step.reporter.warn(
      "never_runs",
      at,
      `"${step.name}" can never run.`,
      "A list in `after` needs all to hold. For one of them, write {any: […]}.",
    );
  } else if (workflow.whole && step.behaviour?.choice && !step.used && !step.set) {
    // Whoever takes steps to run from top to bottom would have one act on what this asks about, without its approval.
    const goesAhead = (other: StepDraft<Run>): boolean =>
      other.position > step.position &&
      acts(other) &&
      [...step.subjects].some((subject) => other.subjects.has(subject)) &&
      !order.follows(step, other) &&
      !order.exclusive(step, other);
    step.reporter[!workflow.document.reword && order.sorted.some(goesAhead) ? "error" : "warn"](
      "unchecked_answer",
      at,
      `Nothing tests the answer to "${step.name}". The steps below it do not wait for it.`,
      `Add "${testOf(step)}" to those that should.`,
    );
  } else if (workflow.whole && step.behaviour?.pure && !step.used && !step.set && !step.undo) {
    step.reporter.warn(
      "unused_result",
      at,
      `Nothing uses the result of "${step.name}".`,
      `Read steps.${step.name}, or remove the step.`,
    );
  }
}

/** It may do more than give a value or an outcome, or wait. */
function acts<Run>({ behaviour }: StepDraft<Run>): boolean {
  return !behaviour?.pure && !behaviour?.idle && !behaviour?.outcomes;
}

function planStep<Run>(
  step: StepDraft<Run>,
  behaviour: Behaviour<Run>,
  order: Order<Run>,
  fires: Step<Run>["fires"],
): Step<Run> {
  const { keys } = step;
  return {
    name: step.name,
    kind: step.kind,
    description: keys.description,
    source: step.source,
    document: step.reporter.document,
    trail: step.reporter.trail,
    needs: [...step.needs].map(({ position }) => position),
    dependants: (order.dependants[step.position] ?? []).map(({ position }) => position),
    reads: [...step.reads],
    after: step.after,
    if: step.if,
    fires,
    set: step.set,
    retry: keys.retry,
    timeout: step.timeout,
    idempotent: keys.idempotent,
    continueOnError: keys.on_error === "continue",
    undo: keys.undo === true || step.undo?.deferred,
    expiryHandled: step.expiryHandled && behaviour.expiry !== undefined,
    read: step.read,
    givesResult: step.givesResult,
    remembered: step.remembered,
    blocks: step.blocks.map(({ block }) => block),
    // An object that begins with a spread gets a hidden class of its own, which would slow every read of every step.
    ...behaviour,
  };
}
