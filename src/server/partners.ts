import type { Listed } from "../project/catalog.js";
import type { Engine } from "../project/engine.js";
import type { Version } from "../project/programs.js";
import { HoldfastError } from "../workflow/errors.js";
import { type Inputs, isRequired } from "../workflow/inputs.js";
import { mayBe } from "../workflow/shape.js";
import { suggest } from "../workflow/suggest.js";
import { digestOf } from "./callers.js";
import type { Caller } from "./roles.js";
import { versionOf } from "./workflows.js";

/** An agent or a workflow that can be talked to. */
export interface Partner {
  readonly name: string;
  readonly kind: "agent" | "workflow";
  readonly description: string | null;
  readonly version: Version;
  /** The input that takes the message. */
  readonly input: string;
}

/** `message`, or else the only input that is required. It must take text, and be all that a run needs. */
function messageInput(inputs: Inputs): string | undefined {
  const required = Object.entries(inputs).flatMap(([name, schema]) => (isRequired(schema) ? name : []));
  const name = Object.hasOwn(inputs, "message") ? "message" : required[0];
  const fits = name !== undefined && mayBe(inputs[name] ?? {}, "string") && required.every((other) => other === name);
  return fits ? name : undefined;
}

function partnerOf({ name, version }: Listed, kind: Partner["kind"]): Partner[] {
  const input = version && messageInput(version.program.plan.inputs);
  return version && input
    ? [{ name, kind, description: version.program.plan.description ?? null, version, input }]
    : [];
}

/** A workflow hides an agent of the same name. */
export async function partnersOf(engine: Engine): Promise<Partner[]> {
  const { workflows, agents } = await engine.catalog();
  return [
    ...[...workflows.values()].flatMap((workflow) => partnerOf(workflow, "workflow")),
    ...[...agents.values()].flatMap((agent) => (workflows.has(agent.name) ? [] : partnerOf(agent, "agent"))),
  ];
}

export async function findPartner(engine: Engine, name: string): Promise<Partner> {
  const partners = await partnersOf(engine);
  const partner = partners.find((other) => other.name === name);
  if (partner) return partner;
  const { workflows, agents } = await engine.catalog();
  const unfit = workflows.get(name) ?? agents.get(name);
  if (unfit && versionOf(unfit)) {
    const fix = 'Give it a text input named "message", and a default for every other input.';
    throw new HoldfastError("bad_request", `The workflow ${name} cannot be started from a message. ${fix}`);
  }
  const hint = suggest(
    name,
    partners.map((other) => other.name),
    "The project has none that takes a message.",
  );
  throw new HoldfastError("unknown_workflow", `There is no agent or workflow "${name}". ${hint}`);
}

/** The same for a message that is sent twice, and never that of another caller's message. */
export function chatRunId(caller: Caller, partner: Partner, ...keys: string[]): string {
  return `chat:${digestOf(JSON.stringify([caller.name, partner.name, ...keys]))}`;
}
