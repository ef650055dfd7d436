// Tries a draft in a folder outside the project, against the project's own tools and settings.
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import { isMap } from "yaml";
import { createEngine } from "../client/engine.js";
import { findModule } from "../loader/code/user-code.js";
import { shownPath } from "../loader/project/files.js";
import type { Project } from "../loader/project/project.js";
import { isError, type Problem } from "../plumbing/problem.js";
import { readCases } from "../testing/cases/case-files.js";
import { runCase } from "../testing/cases/run-case.js";
import type { Assembled } from "./assemble.js";
import { freePath } from "./files.js";
import { stubsOf } from "./outline.js";
import { blocksOf, Faults, readMap, textOf } from "./reply.js";
import type { File } from "./survey.js";

const CASE_KEYS = ["name", "inputs", "replies", "tools", "when_waiting", "output", "expect"];
const MOST_FAULTS = 8;

/** Gives the checker's warnings. Throws its errors as `Faults`. */
export function checkDraft(draft: Assembled, project: Project): Promise<string[]> {
  return staged(draft, [], project, async (workflow, explain) => {
    const engine = await createEngine({
      project: project.root,
      store: ":memory:",
      announce: [],
      tools: stubsOf(draft.outlines),
    });
    const { problems } = await engine.check(workflow).finally(() => engine.close());
    if (problems.some(isError)) throw new Faults(problems.filter(isError).slice(0, MOST_FAULTS).map(explain));
    return problems.map(explain);
  });
}

/** Gives the file of a case that passes, or throws `Faults`. With no `allow`, no tool runs and no model is called. */
export async function checkCase(reply: string, draft: Assembled, project: Project): Promise<File> {
  const path = freePath(project.root, `tests/${draft.name}`, ".test.yaml");
  const document = readMap(blocksOf(reply)[0]?.text ?? "", "The case");
  const keys = isMap(document.contents) ? document.contents.items.map(({ key }) => String(key)) : [];
  for (const key of keys) if (!CASE_KEYS.includes(key)) document.delete(key);
  if (!document.has("expect") && !document.has("output")) throw new Faults(['The case needs an "expect".']);
  document.set("workflow", draft.name);
  const file = { path, text: textOf(document) };
  await staged(draft, [file], project, async (workflow, explain) => {
    const problems: Problem[] = [];
    const [test] = await readCases(join(dirname(workflow), "..", path), project, problems);
    if (!test || problems.some(isError)) throw new Faults(problems.slice(0, MOST_FAULTS).map(explain));
    const { result } = await runCase({ ...test, workflow }, project, stubsOf(draft.outlines));
    if (result.failures.length > 0) throw new Faults(result.failures.map(({ message }) => message));
  });
  return file;
}

async function staged<T>(
  draft: Assembled,
  more: readonly File[],
  project: Project,
  work: (workflow: string, explain: (problem: Problem) => string) => Promise<T>,
): Promise<T> {
  const folder = mkdtempSync(join(tmpdir(), "holdfast-draft-"));
  const workflow = { path: `workflows/${basename(draft.workflow.path)}`, text: moved(draft.workflow, project) };
  const files = [workflow, ...draft.agents, ...more];
  const explain = ({ file, line, message, hint = "" }: Problem): string => {
    const own = files.find(({ path }) => shownPath(join(folder, path)) === file);
    const source = own?.text.split("\n")[line - 1]?.trim();
    return `${own?.path ?? file}${source ? `, in \`${source}\`` : ""}: ${message} ${hint}`.trim();
  };
  try {
    for (const { path, text } of files) {
      mkdirSync(dirname(join(folder, path)), { recursive: true });
      writeFileSync(join(folder, path), text);
    }
    return await work(join(folder, workflow.path), explain);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

/** A workflow that finds the same code from anywhere. */
function moved({ path, text }: File, { root }: Project): string {
  const document = readMap(text, path);
  const { functions, imports = {} } = document.toJS();
  const beside = (file: string): string => resolve(root, dirname(path), file);
  const module = typeof functions === "string" ? beside(functions) : findModule(root, path, undefined);
  if (module !== undefined && (functions !== undefined || dirname(module) !== root)) document.set("functions", module);
  for (const [name, source] of Object.entries(imports))
    if (typeof source === "string") document.setIn(["imports", name], source.replace(/^.+(?=#)/, beside));
  return textOf(document);
}
