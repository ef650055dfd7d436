import { wholeInput } from "../../events/long-prompts.js";
import { turnAt } from "../../events/paths.js";
import { turnsOf } from "../../events/turns.js";
import type { Entry } from "../../kernel/journal/entries.js";
import type { Store } from "../../kernel/store.js";
import { isObject, type Json } from "../../plumbing/json.js";
import type { Requests } from "../../telemetry/tracer.js";
import { modelRequest } from "../transcript.js";
import { sentMessages } from "./sent-messages.js";

/** Rebuilds each request from the entries of its own conversation, so that a run with many is not read once for each. */
export function requestsOf(run: string, store: Pick<Store, "journal">): Requests {
  const shared: Entry[] = [];
  const kept = new Map<string, Json>();
  const conversations = new Map<string, Entry[]>();
  let own = 0;
  // The run may have continued by the time that a request is asked for.
  const stored: Pick<Store, "journal"> = {
    journal: (id, after, limit, generation) =>
      store.journal(id, after, limit, generation ?? (id === run ? own : undefined)),
  };
  /** An entry with what it needs of the values that the run keeps. */
  const withKept = (entry: Entry): Entry | Entry[] => {
    if (entry.type !== "effect.started" || entry.kind !== "model" || !isObject(entry.input)) return entry;
    const hash = String(entry.input.setup);
    const [value, whole] = [kept.get(hash), { ...entry, input: wholeInput(entry.input, kept) }];
    return value === undefined ? whole : [{ type: "value.kept", hash, value }, whole];
  };

  return {
    add(entry) {
      if (entry.type === "run.started") own = entry.generation ?? 0;
      if (entry.type === "run.started") shared.push(entry);
      if (entry.type === "value.kept") kept.set(entry.hash, entry.value);
      const step = "path" in entry ? turnAt(entry.path)?.step : undefined;
      if (step !== undefined && !conversations.get(step)?.push(entry)) conversations.set(step, [entry]);
    },
    async at(path) {
      const { step = "", turn = 0 } = turnAt(path) ?? {};
      const entries = conversations.get(step)?.flatMap(withKept) ?? [];
      const sent = sentMessages(turnsOf(entries, step).slice(0, turn + 1));
      if (sent) return sent;
      // One that continues another conversation needs that one's entries too.
      const continues = entries.some((entry) => "input" in entry && isObject(entry.input) && "history" in entry.input);
      const batches = [shared, entries].map((some) => ({ seq: 1, at: 0, entries: some }));
      const request = await modelRequest(continues ? stored : { journal: async () => batches }, run, path);
      return request && JSON.parse(JSON.stringify({ ...request, model: undefined, reply: undefined }));
    },
  };
}
