import { type Caller, has } from "../../client/access/roles.js";
import type { Engine } from "../../client/engine.js";
import type { Listed } from "../../loader/catalog.js";
import { versionOf } from "../../loader/catalog.js";
import type { Version } from "../../loader/programs.js";
import { HoldfastError } from "../../plumbing/errors.js";
import { isError, type Problem } from "../../plumbing/problem.js";
import { suggest } from "../../plumbing/suggest.js";
import { MESSAGE_INPUT_HELP, soleMessageInput } from "../../workflow/check/message-input.js";
import { fingerprintOf } from "../auth/callers.js";

/** An agent or a workflow that can be talked to. */
export interface ChatTarget {
  readonly name: string;
  readonly kind: "agent" | "workflow";
  readonly description: string | null;
  readonly file: string;
  readonly version: Version;
  /** The name that its runs have. */
  readonly workflow: string;
  /** Those in its files now. If there are any, the version is an earlier one. */
  readonly errors: readonly Problem[];
  /** The input that takes the message. */
  readonly input: string;
}

function targetOf({ name, file, version, problems }: Listed, kind: ChatTarget["kind"]): ChatTarget[] {
  const input = version && soleMessageInput(version.program.plan.inputs);
  if (!version || !input) return [];
  const { name: workflow, description = null } = version.program.plan;
  return [{ name, kind, description, file, version, workflow, errors: problems.filter(isError), input }];
}

/** A workflow hides an agent of the same name. */
export async function targetsOf(engine: Engine, caller: Caller): Promise<ChatTarget[]> {
  const { workflows, agents } = await engine.internal.catalog();
  const all = [
    ...[...workflows.values()].flatMap((workflow) => targetOf(workflow, "workflow")),
    ...[...agents.values()].flatMap((agent) => (workflows.has(agent.name) ? [] : targetOf(agent, "agent"))),
  ];
  // A project's other agents and workflows were not written to be started by the public.
  const offered = engine.project.settings.server?.chat ?? [];
  return has(caller, "start") ? all : all.filter(({ name }) => offered.includes(name));
}

export async function findTarget(engine: Engine, caller: Caller, name: string): Promise<ChatTarget> {
  const targets = await targetsOf(engine, caller);
  const target = targets.find((other) => other.name === name);
  if (target) return target;
  if (!has(caller, "start"))
    throw new HoldfastError(
      "unknown_workflow",
      `"${name}" is not among those that server.chat in holdfast.yaml offers.`,
    );
  const { workflows, agents } = await engine.internal.catalog();
  const unfit = workflows.get(name) ?? agents.get(name);
  if (unfit && versionOf(unfit)) {
    throw new HoldfastError(
      "bad_request",
      `The workflow ${name} cannot be started from a message. ${MESSAGE_INPUT_HELP}`,
    );
  }
  const hint = suggest(
    name,
    targets.map((other) => other.name),
    "The project has none that takes a message.",
  );
  throw new HoldfastError("unknown_workflow", `There is no agent or workflow "${name}". ${hint}`);
}

/** The same for a message that is sent twice, and never that of another caller's message. */
export function chatRunId(caller: Caller, target: ChatTarget, ...keys: string[]): string {
  return `chat:${fingerprintOf(JSON.stringify([caller.name, target.name, ...keys]))}`;
}
