// `flow.tools`.
import * as z from "zod";
import { isUncertain } from "../../kernel/program/effect.js";
import type { HoldfastError } from "../../plumbing/errors.js";
import { messageOf } from "../../plumbing/errors.js";
import { copyOf, isObject, type Json, type JsonObject, own, sameJson, toJson } from "../../plumbing/json.js";
import { suggest } from "../../plumbing/suggest.js";
import { compileSchema, isStandardSchema, type Schema, type Verdict } from "../../schema/schema.js";
import { toolWaitSchema } from "../../tools/call/gate.js";
import { runUserCode } from "../../tools/call/run-user-code.js";
import { isTool, type Tool } from "../../tools/tool.js";
import type { Frame } from "../../workflow/run/frame.js";
import { parseOptions, workKeys } from "../calls/arguments.js";
import type { OwnCode, ToolCalls } from "../calls/tools.js";
import { undoKeys } from "../calls/undo.js";
import type { Body } from "../replay/body.js";
import type { Request } from "../replay/call.js";
import { fault } from "../replay/faults.js";
import { type Asked, Loops } from "./loops.js";

/** A model hears of a failure and may call again, so there is no `retry`. */
const settingsSchema = z.strictObject({
  wait: toolWaitSchema.optional(),
  idempotent: workKeys.idempotent,
  timeout: workKeys.timeout,
  ...undoKeys,
});

type Settings = z.input<typeof settingsSchema>;
type SdkTool = Readonly<Record<string, unknown>>;

/** What the AI SDK gives `execute` beside the input. */
interface Options {
  readonly toolCallId: string;
  readonly abortSignal?: AbortSignal | undefined;
}

/** The same tools for the AI SDK, with each call a step of the run. `seen` is as for `flow.step`. */
export function durableTools(
  body: Body,
  calls: ToolCalls,
  tools: unknown,
  options: unknown,
  seen: () => string,
): object {
  if (!isObject(tools)) throw new Error("Give it the tools by name, as in { refund }.");
  if (options !== undefined && !isObject(options)) throw new Error("Its options must be an object, by tool.");
  const stray = Object.keys(options ?? {}).find((name) => !Object.hasOwn(tools, name));
  if (stray !== undefined)
    throw new Error(`It has options for "${stray}", and no such tool. ${suggest(stray, Object.keys(tools))}`);

  const wrap = (name: string, tool: unknown): unknown => {
    const written = own(options, name) ?? {};
    parseOptions(settingsSchema, written);
    const settings: Settings = written;
    if (isTool(tool)) {
      const execute = (input: unknown, { toolCallId }: Options): Promise<Json> =>
        makeCall(body, name, toolCallId, (_asked, within) => calls.call(name, tool, input, settings, within, {}));
      return { description: tool.description, inputSchema: offeredSchema(name, tool), execute };
    }
    if (!isObject(tool) || !("inputSchema" in tool || "execute" in tool))
      throw new Error(`"${name}" is not a tool. Declare it with the tool() of ai or of holdfast.`);
    const { execute: code, needsApproval: _needsApproval, ...rest } = tool;
    if (typeof code !== "function") {
      if (own(options, name) === undefined) return tool;
      throw new Error(`"${name}" has no "execute", so its options would do nothing.`);
    }
    const execute = (parsed: unknown, given: Options): Promise<Json> =>
      makeCall(body, name, given.toolCallId, ({ call, tool: offered }, within) => {
        const input = isObject(call.input) ? call.input : asArguments(parsed);
        const ownCode: OwnCode = {
          input: schemaOf(tool.inputSchema, offered?.inputSchema, input, parsed),
          digest: seen(),
          run(args, { signal }, running) {
            const abortSignal = given.abortSignal ? AbortSignal.any([signal, given.abortSignal]) : signal;
            return runUserCode(() => asGenerator(code.call(tool, args, { ...given, abortSignal })), running);
          },
        };
        return calls.call(
          name,
          undefined,
          input,
          { ...settings, wait: waitOf(tool, settings, given) },
          within,
          ownCode,
        );
      });
    return { ...rest, execute };
  };
  return Object.fromEntries(Object.entries(tools).map(([name, tool]) => [name, wrap(name, tool)]));
}

function makeCall(
  from: Body,
  name: string,
  id: string,
  requestOf: (asked: Asked, within: Frame) => Request,
): Promise<Json> {
  const asked = from.prepare("tools", name, () => {
    const found = Loops.of(from).asked.get(id);
    if (!found)
      throw new Error(
        "No reply of flow.model has asked for this call, so replay could not find it again. Use flow.model as the loop's model.",
      );
    const path = found.loop.body.pathOf(found.segment);
    if (found.madeAt) throw fault("duplicate_step", `The call at "${path}" was made a second time.`, path);
    found.madeAt = path;
    return found;
  });
  if (!asked) return new Promise(() => {});
  const { body } = asked.loop;
  return body.call("tools", name, () => ({ ...requestOf(asked, body.frame), isFatal }), asked.segment);
}

/** The AI SDK tells the model whatever a tool throws. It must not hear of a call that may have happened, and repeat it. */
function isFatal({ code }: HoldfastError, frame: Frame): boolean {
  const entry = frame.execution.journal.effects.get(frame.path)?.entry;
  if (code === "cancelled" || (entry?.type === "effect.failed" && entry.handled)) return false;
  return code !== "timeout" || isUncertain(frame);
}

/** One gate, with the policy of `wait`. A call waits if that says so, or if the tool's `needsApproval` does. */
function waitOf(tool: SdkTool, { wait }: Settings, options: Options): Settings["wait"] {
  const { needsApproval } = tool;
  const { when, ...policy } = typeof wait === "object" ? wait : {};
  if (!needsApproval || (wait && !when)) return wait;
  if (typeof needsApproval !== "function") return policy;
  return { ...policy, when: async (args) => (await needsApproval.call(tool, args, options)) || when?.(args) };
}

/** The AI SDK has made `parsed` of `input` already, and no transform may apply twice. An approver's edit is validated. */
function schemaOf(source: unknown, accepts: JsonObject | undefined, input: JsonObject, parsed: unknown): Schema {
  const validate = async (value: Json | undefined): Promise<Verdict> => {
    const schema: unknown = typeof source === "function" && !isStandardSchema(source) ? source() : source;
    if (isStandardSchema(schema)) return compileSchema(schema).validate(value);
    if (!isObject(schema) || typeof schema.validate !== "function") return compileSchema(accepts ?? {}).validate(value);
    const result = await schema.validate(value);
    return result.success ? { value: result.value } : { issues: [{ trail: [], message: messageOf(result.error) }] };
  };
  return {
    accepts,
    gives: undefined,
    validate: (value) => (sameJson(value, input) ? { value: parsed } : validate(value)),
  };
}

function asArguments(parsed: unknown): JsonObject {
  const input = toJson(parsed, "The input", { convert: String });
  return isObject(input) ? input : { input };
}

/** For the AI SDK, a tool may give any async iterable. Its last value is the result, whatever a generator returns. */
function asGenerator(result: unknown): unknown {
  const isStream = (value: unknown): value is AsyncIterable<unknown> =>
    isObject(value) && Symbol.asyncIterator in value;
  if (!isStream(result)) return result;
  return (async function* () {
    yield* result;
  })();
}

/** Describes a tool of ours to the AI SDK. It lets all through, since the call itself validates. */
function offeredSchema(name: string, { input = { type: "object" } }: Tool): object {
  const { accepts } = compileSchema(input);
  if (!accepts) throw new Error(`A model cannot be told how to call "${name}". Give it a Zod 4 or JSON Schema input.`);
  const describe = (): JsonObject => copyOf(accepts);
  const validate = (value: unknown) => (isObject(value) ? { value } : { issues: [{ message: "must be an object" }] });
  return {
    "~standard": { version: 1, vendor: "holdfast", validate, jsonSchema: { input: describe, output: describe } },
  };
}
