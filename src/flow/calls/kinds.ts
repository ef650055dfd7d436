// `flow.prompt`, `flow.ask` and `flow.sleep`. The first two are the step kinds of a file, given the code's values as data.
import { sleep } from "../../kernel/program/timer.js";
import { DURATION_HELP } from "../../plumbing/duration.js";
import { describe, isObject, type Json, type JsonObject, toJson } from "../../plumbing/json.js";
import { idOf } from "../../plumbing/maps.js";
import { checkOptions } from "../../plumbing/options.js";
import { isStandardSchema } from "../../schema/schema.js";
import { type AgentOptions, liftAgents } from "../../steps/agents/given-agents.js";
import type { Kind } from "../../steps/kind.js";
import { ask } from "../../steps/kinds/ask.js";
import { prompt } from "../../steps/kinds/prompt.js";
import { wakeTime } from "../../steps/kinds/sleep.js";
import { isTool } from "../../tools/tool.js";
import { escapeText, escapeValue } from "../../workflow/expression/escape.js";
import type { Frame, StepRun } from "../../workflow/run/frame.js";
import type { Request } from "../replay/call.js";
import type { AskOptions, PromptOptions } from "../types.js";
import { keepValidators } from "../validators.js";
import { digestOfArguments, parseOptions, workKeys } from "./arguments.js";
import { type Binder, type Bindings, type Bound, DATA } from "./binder.js";
import type { ToolNames } from "./tool-names.js";
import { undoableSchema, undoKeys, withUndo } from "./undo.js";

const keysOf = (...shapes: object[]): Record<string, true> =>
  Object.fromEntries(shapes.flatMap((shape) => Object.keys(shape)).map((key) => [key, true]));

// Lessons go to the steps that a file shows to be the drafters, and code shows none.
const { learn: _learn, ...askKeys } = ask.keys;
const ASK_KEYS = keysOf(askKeys);
const PROMPT_KEYS = keysOf(prompt.keys, workKeys, undoKeys);

/** A step as a file would have it, while it is being written. */
class Draft {
  readonly data: Json[] = [];
  readonly exports: Record<string, unknown> = {};
  agents: JsonObject | undefined;

  constructor(private readonly limit: number) {}

  /** The expression that gives a value. Steps that differ only in such values are bound once. */
  read(value: unknown, name: string): string | undefined {
    if (value === undefined) return undefined;
    return `\${${DATA}[${this.data.push(toJson(value, name, { limit: this.limit })) - 1}]}`;
  }

  text(value: unknown, name: string): string | undefined {
    if (typeof value !== "string" || value === "") throw new Error(`Give it some text as "${name}".`);
    return this.read(value, name);
  }

  /** The same for each value of a map. */
  readEach(map: unknown, name: string): unknown {
    if (!isObject(map)) return map;
    return Object.fromEntries(Object.entries(map).map(([key, value]) => [key, this.read(value, `${name}.${key}`)]));
  }

  /** A policy, in which nothing that the code gave is an expression. */
  policy({ approvers, reason, correlation, tags, default: fallback, ...keys }: Record<string, unknown>) {
    return {
      ...keys,
      approvers: Array.isArray(approvers) ? [this.read(approvers, "approvers")] : approvers,
      reason: this.read(reason, "reason"),
      correlation: this.read(correlation, "correlation"),
      tags: this.readEach(tags, "tags"),
      default: fallback === undefined ? undefined : escapeValue(toJson(fallback, "default")),
    };
  }

  schema(schema: unknown): unknown {
    if (!isStandardSchema(schema)) return schema;
    this.exports.$schema = schema;
    return "$schema";
  }
}

export class KindCalls {
  readonly #bindings: Bindings<StepRun>;

  constructor(
    private readonly binder: Binder,
    private readonly names: ToolNames,
  ) {
    this.#bindings = binder.cache();
  }

  ask(options: AskOptions, { limits }: Frame): Request {
    checkOptions("It", options ?? null, ASK_KEYS);
    const draft = new Draft(limits.value);
    const { ask: text, show, schema, ...policy } = options;
    const source = {
      ask: draft.text(text, "ask"),
      show: draft.read(show ?? null, "show"),
      schema: draft.schema(schema),
      ...(Object.keys(policy).length > 0 && draft.policy(policy)),
    };
    if (show === undefined) source.show = undefined;
    return {
      kind: "ask",
      digest: digestOfArguments(draft.data.slice(0, 2)),
      work: this.#compile(ask, source, draft).work,
    };
  }

  prompt(step: string, options: PromptOptions, { limits }: Frame): Request {
    checkOptions("It", options ?? null, PROMPT_KEYS);
    const draft = new Draft(limits.value);
    const { retry, timeout, idempotent, undo: written, agent, tools, schema, history, variables, ...keys } = options;
    const sent = { prompt: draft.text(keys.prompt, "prompt"), attach: draft.read(keys.attach, "attach") };
    const digest = digestOfArguments(draft.data);
    const source = {
      ...keys,
      ...sent,
      show: draft.read(keys.show, "show"),
      history: history === "session" ? history : draft.read(history, "history"),
      variables: draft.readEach(variables, "variables"),
      schema: draft.schema(schema),
      tools: tools && this.#tools(tools, draft),
      agent: typeof agent === "object" ? this.#agent(step, agent, draft) : agent,
    };
    const { undo, ...settings } = parseOptions(undoableSchema, { retry, timeout, idempotent, undo: written });
    const { bind, work } = this.#compile(prompt, source, draft);
    return withUndo({ kind: "prompt", digest, work, ...settings }, step, undo, this.binder, bind);
  }

  #tools(tools: NonNullable<PromptOptions["tools"]>, draft: Draft): unknown[] {
    const offer = (name: string, tool: unknown, isProjects: boolean): string => {
      draft.exports[name] = this.names.override(name, isProjects) ?? tool;
      return name;
    };
    if (!Array.isArray(tools))
      return Object.entries(tools).map(([name, tool]) => offer(name, tool, this.names.nameOf(Object(tool)) === name));
    return tools.map((use: unknown) => {
      if (!isObject(use)) return use;
      if (!isTool(use))
        return {
          ...use,
          with: draft.readEach(use.with, "with"),
          wait: isObject(use.wait) ? draft.policy(use.wait) : use.wait,
        };
      const name = this.names.nameOf(use);
      if (name !== undefined) return offer(name, use, true);
      throw new Error("A model needs a name for each tool. Export it from tools.ts, or write tools: { name: tool }.");
    });
  }

  #agent(step: string, agent: AgentOptions, draft: Draft): string {
    const asWritten = ({ tools, agents, instructions, variables, ...keys }: AgentOptions): unknown => ({
      ...keys,
      instructions: instructions && escapeText(instructions),
      variables: draft.readEach(variables, "variables"),
      tools: tools && this.#tools(tools, draft),
      agents: isObject(agents)
        ? Object.fromEntries(Object.entries(agents).map(([name, other]) => [name, asWritten(other)]))
        : agents,
    });
    const { name = step } = agent;
    const lifted = liftAgents({ agents: { [name]: asWritten(agent) as AgentOptions } });
    Object.assign(draft.exports, lifted.tools);
    const agents = toJson(lifted.agents, "agent");
    draft.agents = isObject(agents) ? agents : undefined;
    return name;
  }

  #compile(kind: Kind, written: object, { data, exports, agents }: Draft) {
    const source = toJson(written, "The options");
    const bind = (frame: Frame, resumed: boolean): Bound<StepRun> | Promise<Bound<StepRun>> => {
      const key = JSON.stringify([source, agents, Object.values(exports).map(idOf)]);
      return this.#bindings(key, frame, resumed, () =>
        this.binder.bind({ exports, agents }, async (check, resources) => {
          return (await kind.bind(resources).read(source, check)?.compile())?.run;
        }),
      );
    };
    const work: Request["work"] = (frame, resumed) => {
      const bound = bind(frame, resumed);
      const run = ({ made, validators }: Bound<StepRun>): Json | Promise<Json> => {
        keepValidators(frame, validators);
        return made(frame.define({ [DATA]: data }));
      };
      return bound instanceof Promise ? bound.then(run) : run(bound);
    };
    return { bind, work };
  }
}

/** The year 9999, beyond which a time has no ISO form that others read. */
const LATEST = Date.UTC(9999, 0);

export function sleepRequest(until: string | number | Date): Request {
  const when = toJson(until, "The time");
  const timeOf = (now: number): number | undefined =>
    typeof when === "number" ? now + Math.ceil(when) : wakeTime(when, now);
  if (!(Math.abs(timeOf(0) ?? Infinity) <= LATEST))
    throw new Error(
      `${describe(when)} is neither a duration nor a time. Give ${DURATION_HELP}, milliseconds, a Date, or a time with its zone.`,
    );
  const work = (frame: Frame): Promise<null> => sleep(frame, "sleep", (now) => timeOf(now) ?? now).then(() => null);
  // Its timer is recorded once, so another duration changes nothing for a run that has it.
  return { kind: "sleep", digest: "", work };
}
