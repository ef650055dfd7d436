import * as z from "zod";
import { undoIfFails } from "../../cleanup/boundaries.js";
import { endItem } from "../../kernel/journal/progress.js";
import { forEach } from "../../kernel/program/concurrency.js";
import { orFailure } from "../../kernel/program/step.js";
import { HoldfastError } from "../../plumbing/errors.js";
import { describe, isList, type Json } from "../../plumbing/json.js";
import { jsonSchema, textSchema } from "../../schema/basics.js";
import type { Block } from "../../workflow/check/plan.js";
import { itemShape, listShape, NUMBER, type Shape } from "../../workflow/expression/shape.js";
import type { Frame, StepRun } from "../../workflow/run/frame.js";
import { runBlock } from "../../workflow/run/scheduler.js";
import { blockKeys } from "../../workflow/syntax/definition.js";
import { defineKind } from "../kind.js";
import { recordListing } from "../listing.js";

export const each = defineKind({
  key: "each",
  summary: "Runs a block for every item of a list, and gives the results in item order.",
  keys: {
    each: z.union([textSchema, z.array(jsonSchema)]).describe("An expression that gives a list, or the list."),
    as: z.string().default("item").describe("The name of the item in expressions."),
    concurrency: z
      .int()
      .positive()
      .default(8)
      .describe("How many items may run at once. A waiting item does not count, unless this is 1."),
    on_item_error: z
      .enum(["fail", "continue"])
      .default("fail")
      .describe("`continue` gives null for a failed item, and lists it under `errors`."),
    ...blockKeys,
  },
  async compile(step, check) {
    const list = check.expression(step.each, ["each"]);
    check.expect(list, "array", ["each"], "Give it a list.");
    check.variableName(step.as, ["as"]);
    const shape = (): Shape => listShape([block.shape()]);
    const variables = {
      [step.as]: () => itemShape(list.shape()),
      index: () => NUMBER,
      ...(step.concurrency === 1 && { earlier: shape }),
    };
    const { block } = await check.block(step, variables);
    const options = { block, name: step.as, concurrency: step.concurrency, carryOn: step.on_item_error === "continue" };

    const run = (frame: Frame): Promise<Json> => {
      const items = list.evaluate(frame);
      if (!isList(items))
        throw new HoldfastError("expression_failed", `"each" gave ${describe(items)}, not a list.`, { final: true });
      if (items.length > frame.limits.items) {
        const message = `The list has ${items.length} items, more than limits.items (${frame.limits.items}). Split it, or raise the limit.`;
        throw new HoldfastError("limit_items", message, { final: true });
      }
      recordListing(frame, items.length, items);
      return runItems(frame, items, options);
    };
    return { run, shape, partial: options.carryOn, concurrent: step.concurrency > 1 };
  },
});

interface Options {
  readonly block: Block<StepRun>;
  readonly name: string;
  readonly concurrency: number;
  readonly carryOn: boolean;
}

/** What is kept of the items that have ended. */
interface Ended {
  readonly results: Json[];
  readonly failures: { index: number; code: string; message: string }[];
  /** Of both, as JSON. */
  bytes: number;
}

async function runItems(frame: Frame, items: readonly Json[], options: Options): Promise<Json> {
  const { block, name, concurrency, carryOn } = options;
  const ordered = concurrency === 1;
  const none = (): Ended => ({ results: ordered ? [] : items.map(() => null), failures: [], bytes: 0 });
  const progress = frame.execution.journal.progressAt(frame.path, ordered, none);
  const { results, failures } = progress.data;
  const shared = { ...frame.variables, [name]: null, index: 0, ...(ordered && { earlier: results }) };
  const keep = (index: number, result: Json, failure?: Ended["failures"][number]): void => {
    count(progress.data, failure ?? result, frame.limits.value);
    results[index] = result;
    if (failure) failures.push(failure);
    endItem(progress, index);
  };
  const runItem = (scope: Frame, item: Json, index: number): Promise<void> => {
    // To copy an object and set its keys takes a fraction of the time that adding keys does.
    const variables: Record<string, Json> = { ...shared };
    variables[name] = item;
    variables.index = index;
    scope.variables = variables;
    if (!carryOn) return runBlock(block, scope).then((output) => keep(index, output));
    return orFailure(scope, () => undoIfFails(scope, () => runBlock(block, scope))).then((end) =>
      "output" in end
        ? keep(index, end.output)
        : keep(index, null, { index, code: end.error.code, message: end.error.message }),
    );
  };
  await forEach(frame, items, concurrency, runItem, progress);
  failures.sort((a, b) => a.index - b.index);
  const message = `${failures.length} of ${items.length} items failed. The first: ${failures[0]?.message}`;
  if (failures.length > 0) frame.errors = { code: "items_failed", message, items: failures };
  return results;
}

/** The results are one value, and are stored as one. */
function count(ended: Ended, value: Json, limit: number): void {
  const bytes = ended.bytes + Buffer.byteLength(JSON.stringify(value)) + 1;
  if (bytes > limit) {
    const message = `The items' results are together larger than limits.value (${limit} bytes). Give the block a smaller "output", or raise the limit in holdfast.yaml and resume the run.`;
    throw new HoldfastError("limit_value", message, { final: true });
  }
  ended.bytes = bytes;
}
