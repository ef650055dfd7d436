import { statSync } from "node:fs";
import { join, resolve } from "node:path";
import type { Models } from "../models/models.js";
import { readAgent } from "../steps/agents.js";
import type { Document } from "../workflow/document.js";
import { HoldfastError } from "../workflow/errors.js";
import { isError, type Problem, tidy } from "../workflow/problem.js";
import { Reporter } from "../workflow/reporter.js";
import { contextProbe } from "./context.js";
import { isFile, shownPath } from "./files.js";
import { nameOf, ROUTER_FILE } from "./library.js";
import type { Programs, WorkflowReference } from "./programs.js";

export interface CheckResult {
  /** No problem is an error. */
  readonly ok: boolean;
  readonly problems: readonly Problem[];
  /** The names of the secrets that the workflows need, if they need any. */
  readonly secrets?: readonly string[];
}

/** Checks workflows, agent files and whole folders. It needs no key and no store. */
export async function checkAll(
  targets: readonly WorkflowReference[],
  programs: Programs,
  models: Models,
): Promise<CheckResult> {
  const library = programs.library();
  const problems: Problem[] = [];
  const workflows: Document[] = [];
  const agents: Document[] = [];
  for (const target of targets) {
    if (typeof target === "string" && statSync(target, { throwIfNoEntry: false })?.isDirectory()) {
      const router = join(resolve(target), "router.prompt.md");
      const found = [
        [
          ...(await library.all("workflow", resolve(target))),
          ...(isFile(router) ? [await library.read(router, "workflow")] : []),
        ],
        await library.all("agent", resolve(target)),
      ] as const;
      if (found.flat().length === 0) {
        throw new HoldfastError(
          "unknown_workflow",
          `There are no workflows or agents in ${shownPath(resolve(target))}. Name a file, or run \`holdfast init\`.`,
        );
      }
      for (const documents of found) checkNames(documents, problems);
      workflows.push(...found[0]);
      agents.push(...found[1]);
    } else if (typeof target === "string" && /\.prompt\.md$/i.test(target) && !ROUTER_FILE.test(target))
      agents.push(await library.read(resolve(target), "agent"));
    else workflows.push(await programs.document(target, library));
  }
  const secrets = new Set<string>();
  for (const workflow of workflows) {
    const found = await programs.check(workflow, library);
    for (const problem of found.problems) problems.push(problem);
    for (const name of found.secrets) secrets.add(name);
  }
  for (const agent of agents) {
    for (const problem of agent.problems) problems.push(problem);
    if (agent.data !== undefined) readAgent(agent.data, new Reporter(agent, problems), models);
    const probe = contextProbe(agent);
    // Its variables come from the steps that use it.
    if (probe)
      problems.push(...(await programs.check(probe, library)).problems.filter(({ code }) => code !== "unknown_field"));
  }
  for (const problem of await scriptProblems(models)) problems.push(problem);
  return {
    ok: !problems.some(isError),
    problems: tidy(problems),
    ...(secrets.size > 0 && { secrets: [...secrets].sort() }),
  };
}

/** The mistakes in the script that stands in for the project's model, if one does. */
async function scriptProblems(models: Models): Promise<readonly Problem[]> {
  const { override, fallback } = models.choice;
  if (!(override ?? fallback)?.startsWith("script/")) return [];
  try {
    await models.choose({}, models.choice);
    return [];
  } catch (error) {
    // A fault with no place in a file, such as a script that is missing, is left to the run that needs it.
    return (error instanceof HoldfastError && error.problems) || [];
  }
}

function checkNames(documents: readonly Document[], problems: Problem[]): void {
  const files = new Map<string, string>();
  for (const document of documents) {
    const name = nameOf(document);
    const first = files.get(name);
    if (first === undefined) files.set(name, document.file);
    else
      new Reporter(document, problems).error(
        "duplicate_name",
        ["name"],
        `${first} is also named "${name}".`,
        "Rename one of them.",
      );
  }
}
