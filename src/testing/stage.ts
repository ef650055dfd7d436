import { fitsRequest } from "../models/script.js";
import { Worded } from "../tools/reply.js";
import type { ToolContext } from "../tools/tool.js";
import type { StandIns } from "../tools/toolbox.js";
import { HoldfastError } from "../workflow/errors.js";
import { clip, copyOf, isObject, own, put, sameJson, toJson } from "../workflow/json.js";
import type { Stub } from "./case.js";
import type { Case } from "./case-files.js";
import { type CaseReply, recording, type ScriptedModel, unanswered } from "./model.js";
import { Uses } from "./placement.js";

/** The model and the tools of one case. */
export class Stage {
  readonly model: ScriptedModel;
  readonly standIns: StandIns;
  readonly replies: Uses<CaseReply>;
  /** Calls that the case had nothing for. Each fails the case, even if the workflow or a model went on from it. */
  readonly faults = new Set<string>();
  /** What the model must have been sent, by the path of the call. */
  readonly pinned = new Map<string, string>();
  readonly #stubs: ReadonlyMap<string, Uses<Stub>>;

  constructor({ replies, tools = {}, allow = [] }: Case) {
    this.replies = new Uses(replies);
    this.#stubs = new Map(Object.entries(tools).map(([name, stubs]) => [name, new Uses(stubs)]));
    this.model = recording((request) => {
      const reply = this.replies.take(request.path, fitsRequest(request));
      if (!reply) this.faults.add(unanswered(request));
      if (reply?.sent !== undefined) this.pinned.set(request.path, reply.sent);
      return reply;
    });
    const allows = (name: string): boolean => allow.includes(name) || allow.includes(name.replace(/\..*/, ".*"));
    this.standIns = {
      names: [...new Set([...this.#stubs.keys(), ...allow])],
      real: (name) => !this.#stubs.has(name) && allows(name),
      run: (name, args, context) => this.#run(name, args, context),
    };
  }

  #run(name: string, live: unknown, context: ToolContext): unknown {
    const path = context.key.slice(context.runId.length + 1);
    const args = toJson(live, "args", { convert: String });
    const fits = (stub: Stub): boolean =>
      Object.entries(stub.args ?? {}).every(([key, value]) => isObject(args) && sameJson(value, own(args, key)));
    const stub = this.#stubs.get(name)?.take(path, fits);
    if (!stub) {
      const fault = this.#stubs.has(name)
        ? "and no stub of it fits. Add one"
        : 'and it is not stubbed. Put it under "tools", or under "allow" to really run it';
      const message = `${name} was called at ${path} with ${clip(JSON.stringify(args), 300)}, ${fault}.`;
      this.faults.add(message);
      throw new HoldfastError("not_stubbed", message, { final: true });
    }
    const { error, result = null, text, state = {} } = stub;
    if (error) throw error.code === undefined ? new Error(error.message) : new HoldfastError(error.code, error.message);
    for (const [key, value] of Object.entries(state)) put(context.state, key, copyOf(value));
    return text === undefined ? result : new Worded(result, text);
  }
}
