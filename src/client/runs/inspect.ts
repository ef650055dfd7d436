import { requestsOf } from "../../agent/context/requests.js";
import type { EffectKind } from "../../kernel/journal/entries.js";
import { isWithin } from "../../kernel/journal/paths.js";
import type { Failure, Usage } from "../../kernel/run.js";
import { isList, isObject, type Json } from "../../plumbing/json.js";
import { cached } from "../../plumbing/maps.js";
import { withoutLinks } from "../../questions/hidden-links.js";
import { Past } from "../../repair/past.js";
import type { Runner } from "../../worker/runner.js";

/** The newest attempt at one call. */
export interface Call {
  readonly path: string;
  readonly kind: EffectKind;
  readonly name: string;
  /** A tool's arguments. For a model: `{system, messages, tools, schema, temperature, maxTokens, params}`. */
  readonly sent: Json | undefined;
  /** A tool's result. For a model: `{parts, finish}`. */
  readonly output: Json | undefined;
  /** What a model was told of a tool's result, if that was not just the result. */
  readonly text: string | undefined;
  readonly error: Failure | undefined;
  /** Its error is one that `retry` skips. */
  readonly permanent: true | undefined;
  readonly usage: Usage | undefined;
}

/** In the order in which they began. The path `""` gives all. */
export async function inspect(runner: Runner, id: string, path: string): Promise<Call[]> {
  await runner.stored(id);
  const past = new Past(id, await runner.store.journal(id, 0));
  if (path !== "") past.firstAt(path);
  const requests = requestsOf(id, runner.store);
  for (const entry of past.entries) requests.add(entry);
  const calls: Call[] = [];
  for (const [at, { entry }] of past.journal.effects) {
    if (!isWithin(at, path)) continue;
    const end: Partial<Call> = entry.type === "effect.started" ? {} : entry;
    const { output, text, error, usage } = end;
    const sent = entry.kind === "model" ? await requests.at(at) : past.starts.get(at)?.entry.input;
    const permanent = entry.type === "effect.failed" ? entry.final : undefined;
    calls.push({ path: at, kind: entry.kind, name: entry.name, sent, output, text, error, permanent, usage });
  }
  const searched = new Map<Json, Json>();
  return calls.map((call) => shown(call, searched));
}

/** The requests of a conversation share their messages, so each of those is searched for links once. */
function shown(call: Call, searched: Map<Json, Json>): Call {
  const { kind, sent } = call;
  if (kind !== "model" || !isObject(sent) || !isList(sent.messages)) return withoutLinks(call);
  const rest = withoutLinks({ ...call, sent: { ...sent, messages: [] } });
  const messages = sent.messages.map((message) =>
    isObject(message) ? cached(searched, message, () => withoutLinks(message)) : message,
  );
  return { ...rest, sent: { ...rest.sent, messages } };
}
