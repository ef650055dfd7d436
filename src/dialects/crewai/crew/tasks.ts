import type { Json, JsonObject } from "../../../plumbing/json.js";
import { suggest } from "../../../plumbing/suggest.js";
import type { Reporter } from "../../../workflow/check/reporter.js";
import { escapeText } from "../../../workflow/expression/escape.js";
import { readKeys } from "../../keys.js";
import type { Draft, Steps, Translation } from "../../translation.js";
import { type Cel, type Part, paragraphs, template, unlessEmpty, wrap } from "../../writing.js";
import { bindTools, today } from "../agent/agent.js";
import { guarded, replaced } from "../agent/guardrails.js";
import type { Code } from "../code/code.js";
import { EarlierResults, headed } from "./earlier-results.js";
import { type CrewInputs, quiet } from "./inputs.js";
import { TASK_KEYS, type TaskKeys, taskSchema } from "./keys.js";
import type { Member, Members } from "./members.js";

export interface Task {
  readonly keys: TaskKeys;
  readonly place: Reporter;
  /** Its step. That gives text or a structured value, and null if a condition skips it. */
  readonly step: string;
  /** Its Pydantic class, if it has one. */
  readonly models: readonly string[];
  /** A reply as CrewAI's output of this task. */
  output(reply: Cel): JsonObject;
}

export interface TaskSetting {
  /** What a task with no name is called after. */
  readonly crew: string;
  readonly members: Members;
  readonly inputs: CrewInputs;
  readonly code: Code;
  readonly translation: Translation;
  readonly callback: string | undefined;
}

const MOST_REVIEWS = 100;
const LONGEST_MEMORY = 8000;

/** A crew's tasks, as steps. */
export class Tasks {
  readonly all: Task[] = [];
  readonly #named = new Map<string, Task>();
  readonly #earlier = new EarlierResults(
    (position) => resultOf(this.all[position] as Task),
    (parts, last) => {
      const { place } = this.all[last] as Task;
      const { crew, translation } = this.setting;
      const name = translation.names.claim(`${crew}_so_far`);
      this.steps[name] = translation.from(place, { needs: [], value: template(parts) });
      return `steps.${name}`;
    },
  );
  /** The last task that was not asynchronous. */
  #barrier: string[];
  /** That task and all since. */
  #open: string[];

  /** It adds to `steps`, and follows those that are there. */
  constructor(
    private readonly steps: Steps,
    private readonly setting: TaskSetting,
  ) {
    this.#barrier = Object.keys(steps);
    this.#open = Object.keys(steps);
  }

  add(source: Json, place: Reporter): void {
    const { members, translation } = this.setting;
    const keys = readKeys(taskSchema, source, place, TASK_KEYS);
    if (!keys) return;
    const member = keys.agent === undefined ? undefined : members.all.get(keys.agent);
    const worker = members.manager ?? member;
    if (!worker || (keys.agent !== undefined && !member)) {
      const message = keys.agent === undefined ? "This task has no agent." : `There is no agent "${keys.agent}".`;
      place.error("unknown_agent", ["agent"], message, suggest(keys.agent ?? "", members.all.keys()));
    }
    const task = this.#task(keys, place, worker);
    const needs = keys.async_execution ? this.#barrier : this.#open;
    const gate = this.#condition(task, needs);
    const body = worker ? this.#finished(task, worker, this.#reviewed(task, worker, member)) : { value: null };
    this.steps[task.step] = translation.extend(body, { needs, if: gate });
    this.all.push(task);
    if (keys.name !== undefined) this.#named.set(keys.name, task);
    if (keys.async_execution) this.#open.push(task.step);
    else [this.#barrier, this.#open] = [[task.step], [task.step]];
  }

  #task(keys: TaskKeys, place: Reporter, worker: Member | undefined): Task {
    const { crew, inputs, code, translation } = this.setting;
    const format = keys.output_pydantic ?? keys.output_json ?? keys.response_model;
    const description = template(inputs.fill(keys.description, place.under("description")));
    return {
      keys,
      place,
      step: translation.names.claim(keys.name ?? `${crew}_task`),
      models: format === undefined ? [] : [code.model(format)],
      output: (reply) => ({
        name: keys.name === undefined ? description : escapeText(keys.name),
        description,
        agent: worker?.role ?? null,
        raw: wrap(format === undefined && keys.condition === undefined ? reply : `text(${reply})`),
        pydantic: keys.output_pydantic ? wrap(reply) : null,
        json_dict: keys.output_json ? wrap(reply) : null,
      }),
    };
  }

  /** The arguments of a function that is shown a task's reply. */
  #shown({ output, models }: Task, reply: Cel): JsonObject {
    return { result: wrap(reply), task: output(reply), models };
  }

  /** A condition is shown the task before its own. */
  #condition({ keys, place, step }: Task, needs: readonly string[]): Cel | undefined {
    const { code, translation } = this.setting;
    const before = this.all.at(-1);
    if (keys.condition === undefined) {
      if (keys.type === "ConditionalTask") place.error("missing_key", [], '"condition" is missing.', "Add it.");
      return undefined;
    }
    if (!before || keys.async_execution) {
      const message = "A conditional task cannot be the first, or asynchronous.";
      place.error("bad_value", ["condition"], message, "It needs the output of the task before it.");
      return undefined;
    }
    const name = translation.names.claim(`${step}_condition`);
    const call = code.bind("condition", keys.condition, place.under("condition"));
    const args = this.#shown(before, `steps.${before.step}`);
    this.steps[name] = translation.from(place, { needs, call, with: args }, { call: ["condition"] });
    return `truthy(steps.${name})`;
  }

  /** An asynchronous task is told only of the tasks that it names. */
  #context({ keys, place }: Task): Part[] {
    if (!keys.context && !keys.async_execution) return this.#earlier.first(this.all.length);
    const named = keys.context?.flatMap((name, index) => {
      const found = this.#named.get(name);
      if (found) return resultOf(found);
      const hint = suggest(name, this.#named.keys());
      place.error("unknown_step", ["context", index], `No earlier task is named "${name}".`, hint);
      return [];
    });
    return headed(named ?? []);
  }

  /** The agent's work, as far as its guardrails. `notes` is what a person has asked it to change. */
  #attempt(task: Task, worker: Member, member: Member | undefined, notes = ""): JsonObject {
    const { members, inputs, code, translation } = this.setting;
    const { keys, place } = task;
    const context = this.#context(task);
    const sections = paragraphs([
      inputs.fill(keys.description.trim(), quiet(place)),
      ["Expected output: ", ...inputs.fill(keys.expected_output.trim(), place.under("expected_output"))],
      keys.markdown ? ["Write it in Markdown."] : [],
      context,
    ]);
    const key = (["output_pydantic", "output_json", "response_model"] as const).find((key) => keys[key]);
    // A task has its agent's tools unless it lists its own, and a manager has its task's.
    const inherited = worker === member ? [] : bindTools(member?.keys.tools ?? [], quiet(place), code);
    const tools = keys.tools.length > 0 ? bindTools(keys.tools, place, code) : inherited;
    const step = translation.from(place, {
      agent: members.agentFor(keys.agent, worker),
      prompt: template(sections) + today(worker.keys) + notes,
      tools: unlessEmpty(tools) && [...new Set([...tools, ...worker.standing])],
      schema: key && code.bind("schema", keys[key] ?? "", place.under(key)),
    });
    const own = [keys.guardrails ?? []].flat();
    const from = own.length > 0 || keys.guardrail !== undefined || !member ? keys : member.keys;
    const guardrails = {
      checks: own.length > 0 ? own : [from.guardrail ?? []].flat(),
      retries: from.guardrail_max_retries,
      place,
      describe: (reply: Cel) => this.#shown(task, reply),
    };
    return guarded(step, guardrails, code, translation);
  }

  /** With `human_input`, the work is done again until a person accepts it. */
  #reviewed(task: Task, worker: Member, member: Member | undefined): JsonObject {
    if (!task.keys.human_input) return this.#attempt(task, worker, member);
    const { translation } = this.setting;
    const claim = (part: string): string => translation.names.claim(`${task.step}_${part}`);
    const [notes, draft, review] = [claim("notes"), claim("draft"), claim("review")];
    const said = `"\\n\\nYou answered:\\n" + text(pass.reply) + "\\nA person asked for this change: " + text(pass.change)`;
    const at = (keys: Draft): JsonObject => translation.from(task.place.under("human_input"), keys);
    const rounds = at({
      loop: MOST_REVIEWS,
      until: "result.accepted",
      steps: {
        [notes]: at({ value: wrap(`earlier.map(pass, ${said}).join("")`) }),
        [draft]: this.#attempt(task, worker, member, wrap(`steps.${notes}`)),
        [review]: at({
          ask: `Accept this result of ${escapeText(task.step)}?`,
          show: wrap(`steps.${draft}`),
          actions: {
            approve: "Accept it as it is.",
            revise: "Have it done again, with the change that the text asks for.",
          },
          blank: "approve",
        }),
      },
      output: {
        reply: wrap(`steps.${draft}`),
        accepted: wrap(`steps.${review}.action == "approve"`),
        change: wrap(`steps.${review}.text`),
      },
    });
    const name = claim("rounds");
    return at({ steps: { [name]: rounds }, output: wrap(`steps.${name}.reply`) });
  }

  /** What follows a task's reply: its callbacks, its file and its memory. */
  #finished(task: Task, worker: Member, work: JsonObject): JsonObject {
    const { inputs, code, translation } = this.setting;
    const { keys, place } = task;
    const callbacks = [...new Set([keys.callback ?? [], this.setting.callback ?? []].flat())];
    const memory = worker.native.name;
    if (callbacks.length === 0 && keys.output_file === undefined && memory === undefined) return work;
    const steps: Steps = {};
    const add = (part: string, step: JsonObject): Cel => {
      const name = translation.names.claim(`${task.step}_${part}`);
      steps[name] = translation.extend(step, { needs: unlessEmpty(Object.keys(steps).slice(-1)) });
      return `steps.${name}`;
    };
    let reply = add("reply", work);
    for (const callback of callbacks) {
      const at = place.under("callback");
      const call = code.bind("callback", callback, at);
      const given = add("callback", translation.from(at, { call, with: this.#shown(task, reply) }));
      reply = add("result", translation.from(at, { value: wrap(replaced(reply, given)) }));
    }
    if (keys.output_file !== undefined) {
      const at = place.under("output_file");
      // As in CrewAI, a path that is written from the root starts at the project.
      const path = template(inputs.fill(keys.output_file.replace(/^\//, ""), at));
      const content = wrap(keys.output_json ? `text(${reply}, "indented")` : `text(${reply})`);
      add("file", translation.from(at, { call: "write_file", with: { path, content }, idempotent: true }));
    }
    if (memory !== undefined) {
      const text = `cel.bind(all, text(${reply}), size(all) > ${LONGEST_MEMORY} ? all.substring(0, ${LONGEST_MEMORY}) : all)`;
      add("memory", translation.from(place, { call: "remember", with: { text: wrap(text), agent: memory } }));
    }
    return translation.from(place, { steps, output: wrap(reply) });
  }
}

function resultOf({ step }: Task): Cel {
  return `steps.${step}`;
}
