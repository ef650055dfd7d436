import { isObject, type Json, type JsonObject } from "../../../plumbing/json.js";
import { mapSchema, textSchema } from "../../../schema/basics.js";
import { OTHER_INPUTS } from "../../../workflow/check/inputs.js";
import type { Reporter } from "../../../workflow/check/reporter.js";
import { nameFault } from "../../../workflow/syntax/definition.js";
import { readKeys } from "../../keys.js";
import type { Draft, Steps, Translation } from "../../translation.js";
import { byTime, type Cel, literal, unlessEmpty, wrap } from "../../writing.js";
import { type Action, actionKeys } from "../action.js";
import { interpolated } from "../expressions.js";
import { type Declaration, readDeclaration } from "./declaration.js";
import { CrewInputs } from "./inputs.js";
import { CREW_KEYS, type CrewKeys, crewSchema } from "./keys.js";
import { Members } from "./members.js";
import { type Task, Tasks } from "./tasks.js";

interface Kickoff {
  /** What its own steps are named after. */
  readonly name: string;
  readonly keys: CrewKeys;
  readonly declaration: Declaration;
  /** The template of its inputs. A map says which there are. */
  readonly given: string | JsonObject;
  /** The workflow's named agents, to add to. */
  readonly agents: Steps;
}

/** A crew is a block: its inputs, a step for each task, and its output as CrewAI's. */
async function crewBlock(kickoff: Kickoff, translation: Translation) {
  const { name, keys, declaration, given, agents } = kickoff;
  const { place, code } = declaration;
  const steps: Steps = {};
  const add = (part: string, at: Reporter, step: Draft): Cel => {
    const claimed = translation.names.claim(`${name}_${part}`);
    steps[claimed] = translation.from(at, step, { value: ["inputs"] });
    return `steps.${claimed}`;
  };
  /** Each callback is given what the one before it gave. One that gives nothing changes nothing. */
  const through = (kind: "before_kickoff" | "after_kickoff", first: Cel, args: (value: string) => JsonObject): Cel =>
    keys[`${kind}_callbacks`].reduce((value, callback, index) => {
      const at = place.under(`${kind}_callbacks`, index);
      const needs = unlessEmpty(Object.keys(steps));
      const next = add(kind, at, { needs, call: code.bind(kind, callback, at), with: args(wrap(value)) });
      return `(${next} == null ? dyn(${value}) : ${next})`;
    }, first);

  const changed = keys.before_kickoff_callbacks.length > 0;
  const known = typeof given === "string" || changed ? undefined : given;
  const first = known && !unlessEmpty(known) ? undefined : add("inputs", place, { value: given });
  const inputs = new CrewInputs(first && through("before_kickoff", first, (inputs) => ({ inputs })), known);
  const members = new Members({ ...keys, name: keys.name ?? name }, declaration, inputs, agents, translation);
  if (keys.tasks.some((task) => isObject(task) && task.output_file)) translation.builtin("write_file", place);
  if (!(await members.read())) return undefined;
  const tasks = new Tasks(steps, { crew: name, members, inputs, code, translation, callback: keys.task_callback });
  for (const [index, task] of keys.tasks.entries()) tasks.add(task, place.under("tasks", index));
  if (tasks.all.length < keys.tasks.length) return undefined;

  const outputs = tasks.all.map((task) => task.output(`steps.${task.step}`));
  const output = { ...finalFields(tasks.all), tasks_output: outputs };
  if (keys.after_kickoff_callbacks.length === 0) return { steps, output, inputs };
  const whole = add("output", place, { needs: Object.keys(steps), value: output });
  const shown = { tasks: wrap(`${whole}.tasks_output`), models: tasks.all.flatMap(({ models }) => models) };
  return { steps, output: wrap(through("after_kickoff", whole, (result) => ({ result, ...shown }))), inputs };
}

/** Those of the last task that ran. */
function finalFields(tasks: readonly Task[]): JsonObject {
  const last = tasks.slice(tasks.findLastIndex(({ keys }) => keys.condition === undefined));
  const field = (key: string): Json => {
    const [first = null, ...later] = last.map((task) => task.output(`steps.${task.step}`)[key] ?? null);
    const bare = (value: Json): Cel => (value === null ? "dyn(null)" : `dyn(${String(value).slice(2, -1)})`);
    if (later.length === 0) return first;
    const ran = later.map((value, at) => [`steps.${last[at + 1]?.step} == null ? 0 : ${at + 2}`, bare(value)] as const);
    return wrap(byTime("latest", [["1", bare(first)], ...ran]));
  };
  return { raw: field("raw"), pydantic: field("pydantic"), json_dict: field("json_dict") };
}

export async function crewAction(action: Action): Promise<JsonObject | undefined> {
  const { name, place, resolver, translation, agents } = action;
  const code = action.code.referenced;
  const shape = { with: mapSchema.optional(), from_declaration: textSchema.optional(), inputs: mapSchema.default({}) };
  const written = actionKeys(shape, action);
  if (!written) return undefined;
  if ((written.with === undefined) === (written.from_declaration === undefined)) {
    place.error("bad_value", [], 'A crew has either "with" or "from_declaration".', "Give exactly one of them.");
    return undefined;
  }
  const declaration: Declaration | undefined = written.with
    ? { source: written.with, place: place.under("with"), code, agent: async () => undefined }
    : await readDeclaration(written.from_declaration ?? "", place.under("from_declaration"), code, translation);
  const keys = declaration && readKeys(crewSchema, declaration.source, declaration.place, CREW_KEYS);
  if (!declaration || !keys) return undefined;

  const rendered = (inputs: JsonObject, at: Reporter) =>
    Object.entries(inputs).map(
      ([name, value]) => [name, interpolated(value, at.under("inputs", name), resolver)] as const,
    );
  const given = Object.fromEntries([...rendered(keys.inputs, declaration.place), ...rendered(written.inputs, place)]);
  const block = await crewBlock({ name, keys, declaration, given, agents }, translation);
  return block && translation.from(place, { steps: block.steps, output: block.output });
}

/** A crew by itself. Its placeholders are the workflow's inputs, and its output is that of its last task. */
export async function translateCrew(declaration: Declaration, translation: Translation): Promise<Draft | undefined> {
  const keys = readKeys(crewSchema, declaration.source, declaration.place, CREW_KEYS);
  if (!keys) return undefined;
  const agents: Steps = {};
  const defaults = Object.entries(keys.inputs);
  const undeclared = Object.fromEntries(defaults.filter(([name]) => nameFault(name)));
  const given = wrap(unlessEmpty(undeclared) ? `merge([${literal(undeclared)}, inputs])` : "inputs");
  const block = await crewBlock({ name: "crew", keys, declaration, given, agents }, translation);
  if (!block) return undefined;
  // A callback may supply an input that the caller does not.
  const required = keys.before_kickoff_callbacks.length > 0 ? [] : [...block.inputs.used];
  const inputs = [
    ...required.map((name) => [name, "any"] as const),
    ...defaults.map(([name, value]) => [name, { default: value }] as const),
  ];
  const result = translation.names.claim("crew_result");
  const field = (key: string): Cel => `get(steps.${result}, "${key}")`;
  const value = ["pydantic", "json_dict", "raw"].map((key) => `${field(key)} != null ? ${field(key)} : `).join("");
  return {
    name: keys.name,
    inputs: { ...Object.fromEntries(inputs.filter(([name]) => !nameFault(name))), [OTHER_INPUTS]: "any" },
    agents: unlessEmpty(agents),
    steps: {
      ...block.steps,
      [result]: translation.from(declaration.place, { needs: Object.keys(block.steps), value: block.output }),
    },
    output: wrap(`${value}dyn(steps.${result})`),
  };
}
