import type { Entry } from "../engine/entries.js";
import type { Requests } from "../telemetry/tracer.js";
import type { Json } from "../workflow/json.js";

/** What the journal records of each model call's request. */
export function requestsOf(): Requests {
  const inputs = new Map<string, Json | undefined>();
  return {
    add(entry: Entry) {
      if (entry.type === "effect.started" && entry.kind === "model") inputs.set(entry.path, entry.input);
    },
    at: async (path) => inputs.get(path),
  };
}
