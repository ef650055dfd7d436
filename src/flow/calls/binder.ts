// A call in code is checked and bound by the same functions as a step in a file, when the code first comes to it.
import { LRUCache } from "lru-cache";
import { type CleanupRegistry, newRegistry } from "../../cleanup/code.js";
import type { Definition } from "../../kernel/commits.js";
import { HoldfastError } from "../../plumbing/errors.js";
import type { JsonObject } from "../../plumbing/json.js";
import { isError, type Problem } from "../../plumbing/problem.js";
import type { Validators } from "../../questions/answers.js";
import { checkDefaultModel, defaultModel } from "../../steps/agents/step-model.js";
import type { Check, Resources } from "../../steps/kind.js";
import { MISSING_CODE } from "../../steps/tools/missing-code.js";
import { Check as AnyCheck, broken } from "../../workflow/check/check.js";
import { Reporter } from "../../workflow/check/reporter.js";
import { ANY } from "../../workflow/expression/shape.js";
import type { Frame } from "../../workflow/run/frame.js";
import type { Program } from "../../workflow/run/program.js";
import type { Library } from "../../workflow/syntax/document.js";
import type { WorkflowObject } from "../../workflow/syntax/typed.js";
import { fault } from "../replay/faults.js";
import type { Workflow } from "../types.js";
import { problemsText } from "./arguments.js";

export type Exports = Readonly<Record<string, unknown>>;

/** What code finds in the project while it runs. */
export interface FlowHost {
  /** Today's agents, context files and MCP servers. */
  readonly library: Library;
  /** From `createEngine({ tools })`. */
  readonly givenTools: Exports;
  /** What the module of user code that is nearest to a file exports. */
  exportsNear(file: string): Promise<Exports>;
  /** Today's version of a workflow that the file `from` names. */
  current(reference: string | WorkflowObject | Workflow, from: string): Promise<Program>;
  stored(hash: string, definition: Definition): Promise<Program>;
}

/** What a call brings with it that has no name in the project. */
export interface Brought {
  readonly exports?: Exports | undefined;
  readonly agents?: JsonObject | undefined;
}

export interface Bound<Made> {
  readonly made: Made;
  readonly validators: Validators;
  readonly cleanups: CleanupRegistry;
}

/** The variable through which a bound call reads the code's values. As expressions, they count as a stranger's text. */
export const DATA = "data";

export const NO_DETACHING =
  'A workflow in code cannot detach a gate. Remove "detach", and await the call when you need its result.';

const MOST_CACHED = 500;

export class Binder {
  constructor(
    private readonly top: Check,
    readonly resources: Resources,
    readonly host: FlowHost,
  ) {}

  get file(): string {
    return this.top.document.file;
  }

  /** The workflow's own `model`. */
  get defaultModel(): ReturnType<typeof defaultModel> {
    return defaultModel(this.top);
  }

  /** A cache of what `bind` makes. It gives a promise only for what it has to make. */
  cache<Made>(): Bindings<Made> {
    const known = new LRUCache<string, Bound<Made> | Promise<Bound<Made>>>({ max: MOST_CACHED });
    return (key, frame, resumed, bind) => {
      let bound = known.get(key);
      if (!bound) {
        bound = bind();
        known.set(key, bound);
        bound.then(
          (made) => known.set(key, made),
          () => known.delete(key),
        );
      }
      return bound instanceof Promise ? frame.load(bound).catch((error) => refuse(frame, resumed, error)) : bound;
    };
  }

  async bind<Made>(brought: Brought, compile: Compile<Made>): Promise<Bound<Made>> {
    const { top, host } = this;
    const problems: Problem[] = [];
    const resources: Resources = {
      ...this.resources,
      code: async (...module) => {
        const code = await this.resources.code(...module);
        return { ...code, exports: { ...code.exports, ...brought.exports } };
      },
      validators: new Map(),
      detachable: new Map(),
      cleanups: newRegistry(),
      inCode: true,
      detaches: false,
      preflight: [],
    };
    // As in a translated file, text that looks like an expression is only text.
    const document = { ...top.document, reword: (problem: Problem) => problem };
    const keys = { ...top.workflow.keys, agents: brought.agents };
    const workflow = { ...top.workflow, document, keys, later: [], startChecks: [] };
    const checker = {
      library: host.library,
      limits: top.checker.limits,
      block: broken,
      draft: broken,
      defer: broken,
      workflow: broken,
    };
    const check = new AnyCheck(new Reporter(document, problems, ["flow"]), checker, workflow, top.level);
    checkDefaultModel(check, resources.models);
    const made = await compile(check.seeing({ [DATA]: () => ANY }), resources);
    for (const task of check.workflow.later) task();
    if (resources.detaches) check.error("bad_policy", [], "This call has a gate that detaches.", NO_DETACHING);
    const errors = problems.filter((problem) => isError(problem) || problem.code === "mcp_unreachable");
    if (made === undefined || errors.length > 0)
      throw new HoldfastError("bad_definition", problemsText(errors), { problems: errors });
    return { made, validators: resources.validators, cleanups: resources.cleanups };
  }
}

type Compile<Made> = (check: Check, resources: Resources) => Promise<Made | undefined>;

export type Bindings<Made> = (
  key: string,
  frame: Frame,
  resumed: boolean,
  bind: () => Promise<Bound<Made>>,
) => Bound<Made> | Promise<Bound<Made>>;

/** A call that cannot be bound is a fault of the code, unless it is this process that lacks something. */
export function refuse(frame: Frame, resumed: boolean, error: unknown): Promise<never> {
  if (!(error instanceof HoldfastError) || !/^(bad_definition|unknown_workflow|code_missing)$/.test(error.code))
    throw error;
  const codes = (error.problems ?? []).map(({ code }) => code);
  if (codes.includes("mcp_unreachable")) return frame.handOver(new HoldfastError("mcp_unreachable", error.message));
  if (error.code === "code_missing") return frame.handOver(error);
  if (resumed && codes.some((code) => MISSING_CODE.has(code) || code === "unknown_agent")) {
    const message = `The run cannot go on here, and stays as it is. At "${frame.path}": ${error.message}`;
    return frame.handOver(new HoldfastError("code_missing", message));
  }
  throw fault("bad_call", `In the step "${frame.path}": ${error.message}`);
}
