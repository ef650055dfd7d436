import * as z from "zod";
import { jsonSchema, textSchema } from "../../workflow/definition.js";
import { OTHER_INPUTS } from "../../workflow/inputs.js";
import type { JsonObject } from "../../workflow/json.js";
import type { Reporter } from "../../workflow/reporter.js";
import { readKeys } from "../keys.js";
import { functionStub } from "../stubs.js";
import type { Draft, Steps, Translation } from "../translation.js";
import { type Cel, listOf, literal, mapOf, type Part, paragraphs, template, wrap } from "../writing.js";
import { translateAgent } from "./agent.js";
import type { Folder } from "./folder.js";
import { ACCUMULATED, INITIAL, inputsOf, LOOP, type Node, readNodes, referenceOf } from "./nodes.js";

const workflowSchema = z.object({
  name: textSchema,
  description: z.string().optional(),
  trigger: z.string().default("manual"),
  callable: z.boolean().optional(),
  nodes: z.array(jsonSchema).min(1),
});

const SEPARATOR = literal("\n\n---\n\n");
const MESSAGE = "inputs.message";

/** The texts of the passes of a `foreach` that succeeded. */
const textsOf = (passes: Cel): Cel => `${passes}.filter(pass, pass != null && pass.error == null).map(pass, pass.text)`;

export async function translateWorkflow(
  root: Reporter,
  folder: Folder,
  translation: Translation,
): Promise<Draft | undefined> {
  const keys = readKeys(workflowSchema, root.document.data, root);
  const nodes = keys && readNodes(keys.nodes, root.under("nodes"), translation.names);
  if (!keys || !nodes) return undefined;
  if (keys.trigger === "cron" || keys.trigger === "webhook")
    root.warn(
      "ignored_key",
      ["trigger"],
      `"${keys.trigger}" starts nothing, here or in AgentFlow.`,
      'Convert the workflow, and give it "triggers".',
    );

  const agents: Steps = {};
  const variables = new Map<string, readonly string[]>();
  for (const name of new Set([...nodes.values()].flatMap(({ agent }) => agent ?? []))) {
    const document = (await folder.agents()).get(name);
    const place = document && translation.open(document);
    const agent = place && (await translateAgent(place, folder, translation));
    if (!place || !agent) continue;
    agents[name] = translation.from(place, agent.keys, { turns: ["max_tool_rounds"] });
    variables.set(name, agent.variables);
  }

  const writer = new NodeWriter(nodes, variables, translation);
  const steps: Steps = {};
  for (const node of nodes.values()) Object.assign(steps, writer.stepsOf(node));
  const all = [...nodes.values()];
  const final = all.findLast(({ mode }) => mode !== "async") ?? all.at(-1);
  const outputs = listOf(all.map(({ step }) => `steps.${step}`));
  return {
    name: keys.name,
    description: keys.description,
    inputs: { message: writer.tellsMessage ? "string" : { type: "string", default: "" }, [OTHER_INPUTS]: "any" },
    // The other inputs are AgentFlow's variables, and this is how handlers see them.
    state: wrap("inputs"),
    agents: Object.keys(agents).length > 0 ? agents : undefined,
    steps,
    output: {
      text: wrap(`steps.${final?.step}.text`),
      nodes: Object.fromEntries(all.map(({ id, step }) => [id, wrap(`steps.${step}`)])),
      failed: wrap(
        `${outputs}.filter(node, node.error != null).map(node, {"node": node.node_id, "error": node.error})`,
      ),
    },
  };
}

/** A node is two steps: its work, and its output in AgentFlow's shape, which is there even if the work failed. */
class NodeWriter {
  /** Some agent is sent the start message, so a run needs one. */
  tellsMessage = false;

  constructor(
    private readonly nodes: ReadonlyMap<string, Node>,
    private readonly variables: ReadonlyMap<string, readonly string[]>,
    private readonly translation: Translation,
  ) {}

  stepsOf(node: Node): Steps {
    const { translation } = this;
    const { work, place, foreach } = node;
    const carriesOn = node.onError === "continue";
    const needs = [...new Set([...node.needs, ...node.turnAfter])].map(({ step }) => step);
    const body = foreach === undefined ? this.#work(node) : this.#passes(node, foreach);
    const broke = carriesOn ? `get(errors.${work}, "message")` : "dyn(null)";
    const fields =
      foreach === undefined
        ? fieldsOf(node, `steps.${work}`, broke)
        : gathered(`(steps.${work} == null ? [] : steps.${work})`, broke);
    const value = { node_id: node.id, agent_id: node.agent ?? node.handler ?? null, ...fields };
    return {
      [work]: translation.extend(body, {
        needs: needs.length > 0 ? needs : undefined,
        on_error: carriesOn ? "continue" : undefined,
      }),
      [node.step]: translation.from(place, { value }),
    };
  }

  /** The first failure ends a `foreach`, and what was done before it is kept. */
  #passes(node: Node, foreach: string): JsonObject {
    const { translation } = this;
    const { place } = node;
    const reference = referenceOf(foreach);
    const source = reference && this.nodes.get(reference.id);
    if (reference?.path[0] !== "artifacts" || reference.path.length < 2)
      place.error("wrong_type", ["foreach"], "This gives text, where a list is needed.", "Write node.artifacts.name.");
    const list = itemsOf(source, reference?.path[1]);
    const carriesOn = node.onError === "continue";
    const pass = translation.names.claim(`${node.step}_item`);
    const gate = carriesOn
      ? {
          if: 'index == 0 || get(earlier[index - 1], "error") == null && earlier[index - 1] != null',
          on_error: "continue",
        }
      : {};
    const broke = carriesOn ? `get(errors.${pass}, "message")` : "dyn(null)";
    const output = translation.names.claim(`${node.step}_output`);
    const steps = {
      [pass]: translation.extend(this.#work(node, list), { needs: [], ...gate }),
      [output]: translation.from(place, { value: fieldsOf(node, `steps.${pass}`, broke) }),
    };
    return translation.from(
      place,
      { each: wrap(list), concurrency: 1, steps, output: wrap(`steps.${output}`) },
      { each: ["foreach"] },
    );
  }

  /** `list` is given inside a `foreach`. */
  #work(node: Node, list?: Cel): JsonObject {
    const { translation } = this;
    const { agent, handler = "", place } = node;
    const loop = new Map(
      list
        ? [
            ["item", "item"],
            ["index", "index"],
            ["total", `size(${list})`],
            ["prior_results", textsOf("earlier")],
          ]
        : [],
    );
    const message = template(this.#message(node, loop));
    if (agent === undefined) {
      const stub = functionStub(
        `the handler ${handler}`,
        ["message", "outputs"],
        "return text, or { text, artifacts, metadata }",
      );
      const call = translation.bind(undefined, handler.replace(/\W/g, "_"), stub, place.under("handler"));
      const outputs = [...earlierThan(node)].map(({ id, step }) => [id, `steps.${step}`] as const);
      const looping = list
        ? [
            [
              LOOP,
              mapOf([
                ["text", 'text(item, "indented")'],
                ["artifacts", mapOf(loop)],
              ]),
            ] as const,
          ]
        : [];
      return translation.from(
        place,
        { call, with: { message, outputs: wrap(mapOf([...outputs, ...looping])) } },
        { call: ["handler"] },
      );
    }
    const values = (this.variables.get(agent) ?? []).map((name) => {
      const looped = name.startsWith("loop_") ? loop.get(name.slice("loop_".length)) : undefined;
      const given = `get(inputs, ${literal(name)})`;
      return [
        name,
        wrap(looped ? `text(${looped}, "indented")` : `${given} == null ? ${literal(`{{${name}}}`)} : ${given}`),
      ] as const;
    });
    return translation.from(place, {
      agent,
      prompt: message || wrap('""'),
      variables: values.length > 0 ? Object.fromEntries(values) : undefined,
    });
  }

  #message(node: Node, loop: ReadonlyMap<string, Cel>): Part[] {
    const inputs = inputsOf(node);
    const partOf = (text: string): Part => {
      const cel = this.#reference(text, loop);
      this.tellsMessage ||= cel === MESSAGE && node.agent !== undefined;
      return cel === undefined ? text : { cel };
    };
    const [first] = inputs;
    if (first?.[0] === "message") return [partOf(first[1])];
    if (first) return paragraphs(inputs.map(([key, text]) => [`[${key}]\n`, partOf(text)]));
    if (node.needs.length === 0) return [partOf(`${INITIAL}.text`)];
    if (node.agent === undefined) return [];
    // AgentFlow would send an empty message, which vendors refuse.
    if (loop.size > 0) return [partOf(`${LOOP}.text`)];
    const message = `"${node.id}" has no inputs. It is sent the text of the nodes before it, where AgentFlow sends nothing.`;
    node.place.warn("changed_meaning", [], message, 'Say what it is told under "inputs".');
    return paragraphs(node.needs.map(({ id }) => [partOf(`${id}.text`)]));
  }

  /** The text that a reference gives. Undefined for a literal. */
  #reference(text: string, loop: ReadonlyMap<string, Cel>): Cel | undefined {
    const reference = referenceOf(text);
    if (!reference) return undefined;
    const { id, path } = reference;
    const artifact = path[0] === "artifacts" ? path[1] : undefined;
    if (id === INITIAL) return MESSAGE;
    if (id === ACCUMULATED && loop.size > 0) return `${textsOf("earlier")}.join(${SEPARATOR})`;
    if (id === LOOP) return `text(${loop.get(artifact ?? "item") ?? "null"}, "indented")`;
    const step = this.nodes.get(id)?.step;
    if (step === undefined) return '""';
    return artifact === undefined ? `steps.${step}.text` : `text(get(steps.${step}.artifacts, ${literal(artifact)}))`;
  }
}

function itemsOf(source: Node | undefined, artifact = ""): Cel {
  const value = source ? `get(steps.${source.step}.artifacts, ${literal(artifact)})` : "dyn(null)";
  return `(truthy(${value}) ? ${value} : [])`;
}

/** The nodes that are sure to have ended when this one starts. */
function earlierThan(node: Node): Set<Node> {
  const found = new Set([...node.needs, ...node.turnAfter]);
  for (const { needs, turnAfter } of found) for (const other of [...needs, ...turnAfter]) found.add(other);
  return found;
}

/** A node's output, from what its agent or handler gave, or the message of its failure. */
function fieldsOf({ agent }: Node, result: Cel, error: Cel): JsonObject {
  const part = (name: string): Cel =>
    agent === undefined ? `(truthy(get(${result}, "${name}")) ? get(${result}, "${name}") : {})` : "dyn({})";
  const text = agent === undefined ? `type(${result}) == map ? get(${result}, "text") : ${result}` : result;
  return {
    text: wrap(`${error} == null ? text(${text}) : "Error: " + ${error}`),
    artifacts: wrap(part("artifacts")),
    metadata: wrap(`${error} == null ? ${part("metadata")} : {"error": true}`),
    error: wrap(error),
  };
}

/** The output of a `foreach`, from those of its passes. `broke` is a failure of the whole, such as not having a list. */
function gathered(passes: Cel, broke: Cel): JsonObject {
  const texts = textsOf(passes);
  const failure = `get(get(${passes}.filter(pass, pass != null && pass.error != null), 0), "error")`;
  const either = (fine: Cel, failed: Cel): string =>
    wrap(
      `cel.bind(done, ${texts}, cel.bind(error, ${broke} == null ? ${failure} : ${broke}, error == null ? ${fine} : ${failed}))`,
    );
  return {
    text: either(`done.join(${SEPARATOR})`, '"Error: " + error'),
    artifacts: either('{"results": done}', '{"results": done, "error_index": size(done)}'),
    metadata: either(
      '{"foreach": true, "iterations": size(done)}',
      `{"foreach": true, "error": true, "failed_index": size(done), "completed": size(done), "total": size(${passes})}`,
    ),
    error: either("null", "error"),
  };
}
