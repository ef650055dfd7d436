import * as z from "zod";
import { CutOff, Uncertain } from "../../kernel/program/attempt.js";
import type { MemoryStubs } from "../../memory/stores.js";
import { fitsRequest } from "../../models/script.js";
import { HoldfastError } from "../../plumbing/errors.js";
import { clip, copyOf, isObject, type Json, own, put, sameJson, toJson } from "../../plumbing/json.js";
import { Worded } from "../../tools/call/reply.js";
import type { ToolStubs } from "../../tools/project.js";
import type { Reconciled, ToolContext } from "../../tools/tool.js";
import { START_OF_TESTS } from "../manual-clock.js";
import { isAmong, ScriptedEntries } from "../placement.js";
import { type CaseReply, recording, type ScriptedModel, unanswered } from "../scripted-model.js";
import type { Stub } from "./case.js";

/** What a stub must give for each read of memory that an agent makes unasked. */
const RECALLED = {
  recall: z.array(z.looseObject({ text: z.string(), at: z.string().default(START_OF_TESTS) })),
  lessons: z.array(z.string()),
};

interface Script {
  readonly replies?: readonly CaseReply[];
  readonly tools?: Readonly<Record<string, readonly Stub[]>> | undefined;
  readonly allow?: readonly string[] | undefined;
}

/** The model and the tools of one case. */
export class CaseStubs implements ToolStubs, MemoryStubs {
  readonly model: ScriptedModel;
  readonly names: readonly string[];
  readonly replies: ScriptedEntries<CaseReply>;
  /** Calls that the case had nothing for. Each fails the case, even if the workflow or a model went on from it. */
  readonly faults = new Set<string>();
  /** What the model must have been sent, by the path of the call. */
  readonly pinned = new Map<string, string>();
  /** While it is set, the model says this and nothing of the case's own. */
  replyOverride: CaseReply | undefined;
  readonly #stubs: ReadonlyMap<string, ScriptedEntries<Stub>>;
  readonly #allowed: readonly string[];
  /** The tools that have a stub with `reconcile`. */
  readonly #losing: readonly string[];
  /** The stubs of the calls that were lost, by `ctx.key`. */
  readonly #lost = new Map<string, Stub>();

  constructor({ replies = [], tools = {}, allow = [] }: Script) {
    this.replies = new ScriptedEntries(replies);
    this.#stubs = new Map(Object.entries(tools).map(([name, stubs]) => [name, new ScriptedEntries(stubs)]));
    this.#allowed = allow;
    this.#losing = Object.keys(tools).filter((name) => tools[name]?.some(({ reconcile }) => reconcile));
    this.names = [...new Set([...this.#stubs.keys(), ...allow])];
    this.model = recording((request) => {
      const reply = this.replyOverride ?? this.replies.take(request.path, fitsRequest(request));
      if (!reply) this.faults.add(unanswered(request));
      if (reply?.sent !== undefined) this.pinned.set(request.path, reply.sent);
      return reply;
    });
  }

  real(name: string): boolean {
    return !this.#stubs.has(name) && isAmong(this.#allowed, name);
  }

  /** With no stub, the case's own memory is read, which starts empty. */
  recalled(name: keyof typeof RECALLED, path: string): Json | undefined {
    const stub = this.#stubs.get(name)?.take(path, ({ args }) => args === undefined);
    if (!stub) return undefined;
    if (stub.error) throw thrownBy(stub.error);
    const { data } = RECALLED[name].safeParse(stub.result ?? []);
    if (!data) this.faults.add(`The stub of ${name} must give a list of ${name === "recall" ? "{text}" : "texts"}.`);
    return toJson(data ?? [], name);
  }

  run(name: string, live: unknown, context: ToolContext): unknown {
    // The key has the run's id, then its generation unless that is the first, and then the path.
    const path = context.key.slice(context.runId.length + 1).replace(/^#\d+\//, "");
    const args = toJson(live, "args", { convert: String });
    const fits = (stub: Stub): boolean =>
      stub.exact
        ? sameJson(stub.args, args)
        : Object.entries(stub.args ?? {}).every(([key, value]) => isObject(args) && sameJson(value, own(args, key)));
    const stub = this.#stubs.get(name)?.take(path, fits);
    if (!stub) {
      const fault = this.#stubs.has(name)
        ? "and no stub of it fits. Add one"
        : 'and it is not stubbed. Put it under "tools", or under "allow" to really run it';
      const message = `${name} was called at ${path} with ${clip(JSON.stringify(args), 300)}, ${fault}.`;
      this.faults.add(message);
      throw new HoldfastError("not_stubbed", message, { final: true });
    }
    const { error, result = null, reconcile } = stub;
    if (reconcile) {
      this.#lost.set(context.key, stub);
      if (error) throw new Uncertain(error.code ?? "tool_failed", error.message, { final: true });
      throw new CutOff("unknown_outcome", `${name} lost its reply, and may have taken effect.`);
    }
    if (error) throw thrownBy(error);
    return returnedBy(stub, result, context);
  }

  reconcileOf(name: string): ((args: unknown, context: ToolContext) => Reconciled) | undefined {
    if (!this.#losing.includes(name)) return undefined;
    return (_args, context) => {
      const stub = this.#lost.get(context.key);
      if (typeof stub?.reconcile !== "object") return undefined;
      // A tool's own `{ done: false }` is taken for a mistake. In a case it is a result like any other.
      const done = returnedBy(stub, stub.reconcile.done, context);
      return { done: done === false ? new Worded(done, "false") : done };
    };
  }
}

function returnedBy({ text, state = {} }: Stub, result: Json, context: ToolContext): unknown {
  for (const [key, value] of Object.entries(state)) put(context.state, key, copyOf(value));
  return text === undefined ? result : new Worded(result, text);
}

function thrownBy({ code, message, permanent = false }: NonNullable<Stub["error"]>): Error {
  return code === undefined && !permanent
    ? new Error(message)
    : new HoldfastError(code ?? "tool_failed", message, { final: permanent });
}
