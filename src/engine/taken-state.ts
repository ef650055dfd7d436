// A fork that takes a relative's result also takes what that call did to the state. The fork's state may differ by then.
import { clip, isList, isObject, type Json, type JsonObject, own, put, sameJson } from "../workflow/json.js";
import type { Policy } from "../workflow/policy.js";
import type { Deed, StateChange } from "./deeds.js";
import type { Frame } from "./frame.js";
import { ask } from "./question.js";

interface Taking {
  readonly deed: Deed;
  /** The deed had the same arguments as the call that it stands for. */
  readonly sameCall: boolean;
  /** Whether the relative came to this value of a key only after the deed, so that the value already counts it. */
  isLater(name: string, value: Json): boolean;
  /** Begins the keys of its questions. */
  readonly key: string;
  readonly policy: Policy;
}

/**
 * Asks a person about each key whose right value cannot be worked out. Then it gives `commit` the values to write, in
 * the same turn in which it read the state.
 */
export async function takeState(frame: Frame, taking: Taking, commit: (values: JsonObject) => void): Promise<void> {
  const chosen = new Map<string, string | undefined>();
  for (;;) {
    const values: Record<string, Json> = {};
    const unclear = taking.deed.changes?.find((change) => {
      const current = frame.stateValue(change.name, Infinity) ?? null;
      const value = chosen.has(change.name)
        ? byChoice(chosen.get(change.name), change, current)
        : byRule(taking, change, current);
      if (value !== undefined) put(values, change.name, value);
      return value === undefined;
    });
    if (!unclear) return commit(values);
    chosen.set(unclear.name, await askAbout(frame, taking, unclear));
  }
}

function byRule({ sameCall, isLater }: Taking, change: StateChange, current: Json): Json | undefined {
  const { name, before, after, updated } = change;
  if (!sameCall) return undefined;
  if (sameJson(current, before)) return after;
  const carried = updated ? withChange(current, before, after) : undefined;
  if (carried !== undefined) return carried;
  return isLater(name, current) ? current : undefined;
}

function byChoice(action: string | undefined, { before, after }: StateChange, current: Json): Json {
  if (action === "replace") return after;
  return (action === "add" ? withChange(current, before, after) : undefined) ?? current;
}

/** `current`, with what was added between `before` and `after`. Undefined if that change was no addition. */
function withChange(current: Json | undefined, before: Json | undefined, after: Json | undefined): Json | undefined {
  if (before === undefined) return undefined;
  if (typeof after === "number") {
    const [from, now] = [before ?? 0, current ?? 0];
    return typeof from === "number" && typeof now === "number" ? now + (after - from) : undefined;
  }
  if (isList(after)) {
    const [from, now] = [before ?? [], current ?? []];
    const appended = isList(from) && isList(now) && sameJson(after.slice(0, from.length), from);
    return appended ? [...now, ...after.slice(from.length)] : undefined;
  }
  const [from, now] = [before ?? {}, current ?? {}];
  if (!isObject(after) || !isObject(from) || !isObject(now)) return undefined;
  const merged: Record<string, Json> = { ...now };
  for (const key of Object.keys({ ...from, ...after })) {
    const [was, is, here] = [own(from, key), own(after, key), own(now, key)];
    if (sameJson(was, is)) continue;
    const value = sameJson(here, was) ? is : withChange(here, was, is);
    if (value === undefined) return undefined;
    put(merged, key, value);
  }
  return merged;
}

async function askAbout(frame: Frame, { deed, key, policy }: Taking, change: StateChange): Promise<string | undefined> {
  const { name, before, after } = change;
  const text = (value: Json): string => clip(JSON.stringify(value), 500);
  const { action } = await ask(frame, `${key}.${name}`, () => {
    const current = frame.stateValue(name, Infinity) ?? null;
    const adds = withChange(current, before, after) !== undefined;
    const sentences = [
      `In the run ${deed.run}, ${deed.name} changed state.${name} ${before === undefined ? "" : `from ${text(before)} `}to ${text(after)}.`,
      `In this run it is ${text(current)}. What should it become?`,
      adds ? '"add" adds to it what that call added.' : "",
      `"replace" takes that run's value. "keep" leaves it as it is.`,
    ];
    const actions = [...(adds ? ["add"] : []), "replace", "keep"];
    return { kind: "ask", question: sentences.filter(Boolean).join(" "), actions, policy };
  });
  return action;
}
