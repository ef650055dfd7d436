// `flow.step` and `flow.call`.
import * as z from "zod";
import type { Json, JsonObject } from "../../plumbing/json.js";
import { idOf } from "../../plumbing/maps.js";
import { checkEditable } from "../../steps/tools/policy.js";
import { calledTool, withStub } from "../../steps/tools/tools.js";
import { editValidator } from "../../tools/call/arguments.js";
import { type Binding, bindTool, isCallable, PLAIN_CODE } from "../../tools/call/binding.js";
import { callTool } from "../../tools/call/call.js";
import { type Gate, toolGates, toolWaitSchema } from "../../tools/call/gate.js";
import { runUserCode } from "../../tools/call/run-user-code.js";
import type { ToolContext } from "../../tools/tool.js";
import type { Frame } from "../../workflow/run/frame.js";
import type { Request } from "../replay/call.js";
import { keepValidators } from "../validators.js";
import { argumentsOf, checked, digestOfArguments, parseOptions, workKeys } from "./arguments.js";
import { type Binder, type Bindings, type Bound, DATA, NO_DETACHING } from "./binder.js";
import type { ToolNames } from "./tool-names.js";
import { undoableSchema, undoKeys, withUndo } from "./undo.js";

const callSchema = z.strictObject({ ...workKeys, ...undoKeys, wait: toolWaitSchema.optional() });

/** A tool of the AI SDK, for one call. It is made anew in each run, so only its name is bound. */
export type OwnCode = Pick<Binding, "input" | "digest" | "run">;

/** Stands for such a tool while its name is bound. */
const BY_NAME = (): void => {};

const NO_ARGUMENTS = Object.freeze({});
const NO_GATES: readonly Gate[] = [];

/** One `flow.call`. */
interface Use {
  readonly name: string;
  /** Undefined for a tool that is given by its name. */
  readonly callee: unknown;
  readonly gates: readonly Gate[];
  readonly anonymous: boolean;
  readonly args: JsonObject;
  readonly byModel: Partial<OwnCode> | undefined;
}

export class ToolCalls {
  readonly #bindings: Bindings<Binding>;
  /** Items, and runs that go side by side, call the same tool many times in a row. */
  #last: (Pick<Use, "callee" | "name"> & { readonly bound: Bound<Binding> }) | undefined;

  constructor(
    private readonly binder: Binder,
    private readonly names: ToolNames,
  ) {
    this.#bindings = binder.cache();
  }

  /** A step has no arguments to record. `seen` stands for those of the function around it, which it may close over. */
  step(name: string, code: (context: ToolContext) => unknown, options: unknown, seen: () => string): Request {
    if (typeof code !== "function") throw new Error("Give it a function, as in () => charge(order).");
    const { resources } = this.binder;
    const work = (frame: Frame): Promise<Json> => {
      const stub = this.names.override(name, false);
      const source = stub === undefined ? undefined : bindTool(name, stub);
      const binding: Binding = {
        name,
        id: name,
        ...PLAIN_CODE,
        secrets: resources.secrets,
        digest: seen(),
        run: source && "run" in source ? source.run : (_args, context, call) => runUserCode(() => code(context), call),
      };
      return callTool(frame, withStub(binding, resources), NO_ARGUMENTS);
    };
    if (options === undefined) return { kind: "step", digest: "", work };
    const { undo, ...settings } = parseOptions(undoableSchema, options);
    return withUndo({ kind: "step", digest: "", work, ...settings }, name, undo, this.binder);
  }

  /** `byModel` is given for a call that a model asked for. If it has code, there is no `tool`. */
  call(
    step: string,
    passed: unknown,
    given: unknown,
    options: unknown,
    within: Frame,
    byModel?: Partial<OwnCode>,
  ): Request {
    const tool = byModel?.run ? BY_NAME : passed;
    if (typeof tool !== "string" && !isCallable(tool))
      throw new Error("Give it a tool, a function, or the name of one. To run code in place, use flow.step.");
    const { wait, undo, retry, timeout, idempotent } = options === undefined ? {} : parseOptions(callSchema, options);
    const args = argumentsOf(given, "arguments", within.limits);
    const known = typeof tool === "string" ? tool : tool === BY_NAME ? undefined : this.names.nameOf(Object(tool));
    const name = known ?? step;
    const gates = wait ? gatesOf(name, wait) : NO_GATES;
    const callee = typeof tool === "string" ? undefined : (this.names.override(name, known !== undefined) ?? tool);
    const use = { name, callee, gates, anonymous: known === undefined, args, byModel };
    const work: Request["work"] = (frame, resumed) => {
      const bound = this.#bound(use, frame, resumed);
      return bound instanceof Promise
        ? bound.then((loaded) => this.#run(use, loaded, frame))
        : this.#run(use, bound, frame);
    };
    const request = { kind: "call", digest: digestOfArguments(known ?? null, args), work, retry, timeout, idempotent };
    if (!undo) return request;
    return withUndo(request, name, undo, this.binder, (frame, resumed) => this.#bound(use, frame, resumed));
  }

  #run({ callee, gates, args, byModel }: Use, { made, validators }: Bound<Binding>, frame: Frame): Promise<Json> {
    let binding = gates.length > 0 ? { ...made, gates: [...gates, ...made.gates] } : made;
    if (callee === BY_NAME) binding = withStub({ ...binding, ...byModel }, this.binder.resources);
    // The validator outlives the run's stay in memory, so it must not hold the tool's code.
    const { input } = binding;
    if (binding.gates.length > 0)
      keepValidators(frame, callee === BY_NAME ? new Map([[made.id, editValidator({ ...made, input })]]) : validators);
    return callTool(frame, binding, args, byModel && { handled: true });
  }

  #bound(use: Use, frame: Frame, resumed: boolean): Bound<Binding> | Promise<Bound<Binding>> {
    const { callee, name, gates } = use;
    const last = this.#last;
    if (last && last.callee === callee && last.name === name && gates.length === 0) return last.bound;
    const key = `${idOf(callee)} ${gates[0]?.policy.editable ?? ""} ${name}`;
    const bound = this.#bindings(key, frame, resumed, this.#bind.bind(this, use));
    if (gates.length === 0 && !(bound instanceof Promise)) this.#last = { callee, name, bound };
    return bound;
  }

  #bind({ name, callee, gates, anonymous }: Use): Promise<Bound<Binding>> {
    const exports = callee === undefined ? undefined : { [name]: callee };
    return this.binder.bind({ exports }, async (check, resources) => {
      const { binding } = await calledTool({ call: name, with: `\${${DATA}}` }, check, resources);
      if (binding) checkEditable({ ...binding, gates }, binding.reserved ?? [], ["wait"], check);
      return binding && { ...binding, anonymous };
    });
  }
}

function gatesOf(name: string, wait: z.output<typeof toolWaitSchema>): Gate[] {
  if (typeof wait === "object" && wait.detach) throw new Error(NO_DETACHING);
  return checked((reporter) => toolGates(name, wait, reporter)).map((gate) => ({ ...gate, key: "step" }));
}
