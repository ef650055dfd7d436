// The object that a workflow's code is given.
import { hash } from "node:crypto";
import { keyPrefix } from "../kernel/journal/generations.js";
import type { LanguageModel } from "../models/model.js";
import { copyOf, type Json } from "../plumbing/json.js";
import type { ToolContext } from "../tools/tool.js";
import { type Declared, nextInputs, refuseToForget } from "../workflow/run/continue.js";
import type { WorkflowObject } from "../workflow/syntax/typed.js";
import { durableModel } from "./ai/model.js";
import { durableTools } from "./ai/tools.js";
import { argumentsOf, digestOfArguments } from "./calls/arguments.js";
import type { Binder } from "./calls/binder.js";
import { Each } from "./calls/each.js";
import { type KindCalls, sleepRequest } from "./calls/kinds.js";
import type { ToolCalls } from "./calls/tools.js";
import { finallyRequest } from "./calls/undo.js";
import { workflowRequest } from "./calls/workflows.js";
import type { Body } from "./replay/body.js";
import { fault } from "./replay/faults.js";
import { stepsByWorkflow } from "./replay/history.js";
import { note, noted, notedBefore } from "./replay/notes.js";
import type { AskOptions, Flow, PromptOptions, Workflow } from "./types.js";

/** What the flows of one workflow share in a process. */
export interface Calls {
  readonly binder: Binder;
  /** The workflow's name and declared inputs. */
  readonly plan: Declared;
  readonly tools: ToolCalls;
  readonly kinds: KindCalls;
}

type Work = (item: unknown, flow: Flow, index: number) => unknown;

/** The flow of one function. `given` is what that function was called with. */
export function flowOf(body: Body, calls: Calls, given: Json, outer?: BodyFlow): Flow {
  // The types of `Flow` say what is recorded of each result. Here every result is just JSON.
  return new BodyFlow(body, calls, given, outer) as Record<keyof Flow, unknown> as Flow;
}

class BodyFlow {
  readonly #body: Body;
  readonly #calls: Calls;
  readonly #given: Json;
  readonly #outer: BodyFlow | undefined;
  #digest: string | undefined;
  #draws = 0;
  #patches: Map<string, boolean> | undefined;

  constructor(body: Body, calls: Calls, given: Json, outer: BodyFlow | undefined) {
    this.#body = body;
    this.#calls = calls;
    this.#given = given;
    this.#outer = outer;
  }

  // Each method is bound as it is read, so that code may destructure the flow. An item seldom uses more than two.
  static {
    for (const [name, { value: method }] of Object.entries(Object.getOwnPropertyDescriptors(BodyFlow.prototype))) {
      if (!method || name === "constructor") continue;
      Object.defineProperty(BodyFlow.prototype, name, {
        get(this: BodyFlow) {
          return method.bind(this);
        },
      });
    }
  }

  get run(): Json {
    return copyOf(this.#body.frame.variables.run ?? null);
  }

  step(name: string, work: (context: ToolContext) => unknown, options?: unknown): Promise<Json> {
    return this.#body.call("step", name, () =>
      this.#calls.tools.step(name, work, options, () => this.#digestOfGiven()),
    );
  }

  call(name: string, tool: unknown, args?: unknown, options?: unknown): Promise<Json> {
    return this.#body.call("call", name, () => this.#calls.tools.call(name, tool, args, options, this.#body.frame));
  }

  prompt(name: string, options: PromptOptions): Promise<Json> {
    return this.#body.call("prompt", name, () => this.#calls.kinds.prompt(name, options, this.#body.frame));
  }

  ask(name: string, options: AskOptions): Promise<Json> {
    return this.#body.call("ask", name, () => this.#calls.kinds.ask(options, this.#body.frame));
  }

  sleep(name: string, until: string | number | Date): Promise<Json> {
    return this.#body.call("sleep", name, () => sleepRequest(until));
  }

  each(name: string, items: readonly unknown[], work: Work, options?: unknown): Promise<Json> {
    return this.#body.call("each", name, () => {
      if (typeof work !== "function") throw new Error("Give it a function, as in (item, flow) => flow.step(…).");
      const list = Array.isArray(items) ? [...items] : [];
      const item = (body: Body, index: number, copy: Json): unknown =>
        work(list[index], flowOf(body, this.#calls, copy, this), index);
      return new Each(this.#body, items, item, options);
    });
  }

  workflow(
    name: string,
    other: string | WorkflowObject | Workflow,
    inputs?: unknown,
    options?: unknown,
  ): Promise<Json> {
    const { binder } = this.#calls;
    return this.#body.call("workflow", name, () => workflowRequest(binder, other, inputs, options, this.#body.frame));
  }

  model(model?: string | LanguageModel, options?: unknown): object {
    return this.#body.declare("model", () => durableModel(this.#body, this.#calls.binder, model, options));
  }

  tools(tools: unknown, options?: unknown): object {
    const seen = (): string => this.#digestOfGiven();
    return this.#body.declare("tools", () => durableTools(this.#body, this.#calls.tools, tools, options, seen));
  }

  finally(name: string, work: (context: ToolContext) => unknown, options?: unknown): Promise<Json> {
    return this.#body.call("finally", name, () => finallyRequest(name, work, options, this.#calls.binder));
  }

  cleanup(work: (flow: this) => unknown): Promise<unknown> {
    this.#body.refuseInsideStep("cleanup");
    return this.#body.cleanup(() => work(this));
  }

  continue(input?: unknown): Promise<never> {
    const { frame, instance, asking } = this.#body;
    this.#body.refuseInsideStep("continue");
    try {
      if (frame.path !== "" || this.#body.cleaningUp)
        throw fault(
          "bad_continue",
          "flow.continue starts the whole run again, so only the run's own function can call it. Move it out of each, workflow and cleanup.",
          frame.path,
        );
      refuseToForget(frame, asking);
      frame.execution.nextInputs = nextInputs(frame, this.#calls.plan, argumentsOf(input, "input", frame.limits));
      this.#body.return();
    } catch (error) {
      instance.fail(error);
    }
    return new Promise(() => {});
  }

  /** It is noted under the result that the code had last, so to add or remove one reading moves no other. */
  now(): Json {
    const { frame, position } = this.#body;
    this.#body.refuseInsideStep("now");
    const [place, key] = position === undefined ? [frame.path, "began"] : [position, "now"];
    const given = position === undefined ? 0 : frame.execution.journal.steps.get(position)?.endSeq;
    return (
      noted(frame, place, key, given) ??
      note(frame, place, key, notedBefore(frame, place, key) ?? frame.execution.clock.now())
    );
  }

  /** Nothing is recorded, so a fork and a recorded test draw the same numbers too. */
  random(): number {
    const { execution, path } = this.#body.frame;
    this.#body.refuseInsideStep("random");
    const { origin = execution.id, generation } = execution.journal.started;
    const seed = [keyPrefix(origin, generation), path, this.#draws++];
    return hash("sha256", JSON.stringify(seed), "buffer").readUIntBE(0, 6) / 2 ** 48;
  }

  patched(name: string): boolean {
    if (this.#outer) return this.#outer.patched(name);
    this.#body.declare("patched", () => checkPatch(name));
    this.#patches ??= new Map();
    const patched = this.#patches.get(name) ?? this.#decide(`patch:${name}`);
    this.#patches.set(name, patched);
    return patched;
  }

  /** A run has the patch if it noted so, or if it has done nothing beyond this point. */
  #decide(key: string): boolean {
    const { frame, instance } = this.#body;
    const { path, driver, execution } = frame;
    if (noted(frame, path, key)) return true;
    const oldSteps = (driver.source && stepsByWorkflow(driver.source).get(path)) ?? [];
    const passed = !instance.caughtUp || [...oldSteps].some((step) => !execution.journal.steps.has(step));
    return (notedBefore(frame, path, key) === true || !passed) && note(frame, path, key, true);
  }

  #digestOfGiven(): string {
    this.#digest ??= digestOfArguments(this.#outer ? this.#outer.#digestOfGiven() : null, this.#given);
    return this.#digest;
  }
}

function checkPatch(name: unknown): void {
  if (typeof name !== "string" || name === "") throw new Error("Give it the name of the change, as text.");
}
