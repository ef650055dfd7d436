// Workflows in code, as documents: those in `*.workflow.ts` files, and those that an engine is given.

import { documentOf, nameOfWorkflow } from "../../flow/document.js";
import { WORKFLOW, type Workflow } from "../../flow/types.js";
import { isWorkflow } from "../../flow/workflow.js";
import { HoldfastError, messageOf } from "../../plumbing/errors.js";
import { projectPath } from "../../plumbing/file-paths.js";
import { workflowName } from "../../workflow/check/checker.js";
import type { Document } from "../../workflow/syntax/document.js";
import { shownPath, signatureOf, unreadable } from "../project/files.js";
import { findModule, importModule } from "./user-code.js";

export type GivenWorkflows = readonly Workflow[] | Readonly<Record<string, Workflow>>;

/** The workflows of `createEngine({ workflows })`, by name. */
export function listWorkflows(given: GivenWorkflows = []): Map<string, Workflow> {
  const listed = new Map<string, Workflow>();
  for (const [key, workflow] of Object.entries(given)) {
    if (!isWorkflow(workflow))
      throw new HoldfastError("bad_usage", `workflows[${key}] is not a workflow. Make it with workflow({ run }).`);
    const name = Array.isArray(given) ? nameOfWorkflow(workflow) : key;
    if ((listed.get(name) ?? workflow) !== workflow)
      throw new HoldfastError("bad_definition", `Two workflows are named "${name}". Give one of them another "name".`);
    listed.set(name, workflow);
  }
  return listed;
}

/** A workflow that has no file. It is found beside the project's root. */
export function givenDocument(workflow: Workflow, name: string): Document {
  return documentOf(workflow, name, `<workflows.${name}>`);
}

/** The default export of a module. What is wrong with the module is in the document's problems. */
export async function readWorkflowModule(
  path: string,
  root: string,
  signatures: Map<string, string>,
): Promise<Document> {
  const [file, shown] = [projectPath(root, path), shownPath(path)];
  const broken = (message: string, hint: string): Document => unreadable(path, root, "bad_code", message, hint);
  try {
    // The tools go first, so that the workflow imports the very objects that the project knows by name.
    const tools = findModule(root, file, undefined);
    if (tools !== undefined) signatures.set(tools, signatureOf(tools));
    if (tools !== undefined) await importModule(tools).catch(() => {});
    const { default: workflow, ...others } = await importModule(path, tools);
    if (!isWorkflow(workflow))
      return broken("This file's default export is not a workflow.", "Write export default workflow({ run }).");
    const name = workflow[WORKFLOW].options.name ?? workflowName({ file, data: null });
    const twin = Object.entries(others).find(
      ([, other]) => isWorkflow(other) && other !== workflow && nameOfWorkflow(other) === name,
    );
    if (twin) return broken(`The export "${twin[0]}" is also named "${name}".`, 'Give it a "name" of its own.');
    return documentOf(workflow, name, file, shown);
  } catch (error) {
    return broken(messageOf(error), "Fix that module.");
  }
}
