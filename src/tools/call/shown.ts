// What a gate's question shows besides the call's arguments.
import { HALTED } from "../../kernel/journal/failure.js";
import { messageOf } from "../../plumbing/errors.js";
import { isObject, type Json, type JsonObject, toJson } from "../../plumbing/json.js";
import { mapSubschemas } from "../../schema/keywords.js";
import { amountsIn, MONEY } from "../../schema/money.js";
import type { Schema } from "../../schema/schema.js";
import type { Frame } from "../../workflow/run/frame.js";
import type { Arguments } from "./arguments.js";
import type { Gate } from "./gate.js";

const NOT_FOUND = "Something that should be shown here could not be looked up.";

/** The `show` of the step that makes the call, with the gate's own. `written` is that, if a workflow wrote it. */
export async function contextOf(
  frame: Frame,
  { lookUp }: Gate,
  { live }: Arguments,
  written: Json | undefined,
): Promise<Json | undefined> {
  const [outer, own] = [frame.show, lookUp ? await lookedUp(frame, () => lookUp(live)) : written];
  if (outer === undefined || own === undefined) return outer ?? own;
  const apart = isObject(outer) && isObject(own) && !Object.keys(own).some((key) => Object.hasOwn(outer, key));
  return apart ? { ...outer, ...own } : [outer, own];
}

/** A fault here must neither let the call by nor stop it. The approver is told, and decides. */
async function lookedUp(frame: Frame, lookUp: () => unknown): Promise<Json | undefined> {
  try {
    const found = await frame.busy(lookUp());
    return found === undefined ? undefined : toJson(found, "show", { convert: String });
  } catch (error) {
    if (error === HALTED) throw error;
    frame.warn("show_failed", `The gate's "show" failed: ${messageOf(error)}`);
    return NOT_FOUND;
  }
}

/**
 * The schema of what the tool accepts. An approver sees the arguments as that schema gave them back, so if it has turned
 * euros into cents, what it says of their unit is no longer true.
 */
export function schemaOf(schema: Schema | undefined, { input, shown }: Arguments): JsonObject | undefined {
  const accepts = schema?.accepts;
  const after = amountsIn(shown, accepts);
  if (!accepts || after.length === 0) return accepts;
  const texts = new Map(after.map(({ trail, text }) => [JSON.stringify(trail), text]));
  const kept = amountsIn({ ...shown, ...input }, accepts).every(
    ({ trail, text }) => texts.get(JSON.stringify(trail)) === text,
  );
  return kept ? accepts : withoutMoney(accepts);
}

function withoutMoney({ [MONEY]: _mark, ...schema }: JsonObject): JsonObject {
  return mapSubschemas(schema, (inner) => (isObject(inner) ? withoutMoney(inner) : inner));
}
