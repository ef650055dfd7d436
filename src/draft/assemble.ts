// From a model's reply to the files of a draft.
import { posix } from "node:path";
import type { Document } from "yaml";
import { Guard, type Role } from "./guard.js";
import { type Outlines, readOutlines } from "./outline.js";
import { Faults, readMap, readReply, textOf } from "./reply.js";
import type { File, Survey } from "./survey.js";

export interface Assembled {
  readonly name: string;
  /** It does not import its outlines yet. */
  readonly workflow: File;
  readonly agents: readonly File[];
  readonly outlines: Outlines;
  readonly used: readonly string[];
  /** The tools that were given a gate. */
  readonly gated: readonly string[];
}

const FRONT_MATTER = /^---[^\S\n]*\r?\n([\s\S]*?\n)---[^\S\n]*\r?\n/;

/** Throws `Faults`. */
export function assemble(text: string, survey: Survey): Assembled {
  const { tools, originals } = survey;
  const reply = readReply(text, originals[0]?.text);
  const declared = Object.entries(readOutlines(reply.newTools)).filter(
    ([name]) => !tools.some((tool) => tool.name === name),
  );
  const isSafe = (name: string): boolean =>
    tools.some((tool) => tool.name === name && tool.safe) ||
    declared.some(([own, tool]) => own === name && tool.idempotent);
  const guard = new Guard(isSafe);
  const [original] = originals;
  const changed = (path: string): boolean => originals.some((file) => file.path === path);

  const document = readMap(reply.workflow, "The workflow");
  const name = original ? posix.parse(original.path).name : reply.name;
  const renamed = !original && document.delete("name");
  const path = original?.path ?? `workflows/${name}.yaml`;
  if (original) guard.allow(readMap(original.text, path), "workflow");
  else if (survey.workflows.includes(name))
    guard.faults.push(`A workflow named ${name} exists. Give the file another name.`);
  const guarded = (yaml: Document, role: Role, file: string, written: string, edited = false): string =>
    guard.guard(yaml, role, file) || edited ? textOf(yaml) : written;
  const workflow = { path, text: guarded(document, "workflow", path, reply.workflow, renamed) };

  const agents = [...reply.agents].flatMap(([agent, written]) => {
    const file = `agents/${agent}.prompt.md`;
    if (!new RegExp(`\\b${agent}\\b`).test(workflow.text)) return [];
    if (survey.agents.includes(agent) && !changed(file))
      guard.faults.push(`An agent named ${agent} exists. Use it without giving its file, or choose another name.`);
    const [, before] = FRONT_MATTER.exec(originals.find((known) => known.path === file)?.text ?? "") ?? [];
    if (before?.trim()) guard.allow(readMap(before, file), "agent");
    const [head = "", keys] = FRONT_MATTER.exec(written) ?? [];
    if (keys !== undefined)
      return {
        path: file,
        text: `---\n${guarded(readMap(keys, file), "agent", file, keys)}---\n${written.slice(head.length)}`,
      };
    // The loader must find no front matter that was not found here.
    if (/^\W*---/.test(written))
      guard.faults.push(`${file}: Front matter begins on the first line, between two lines of ---.`);
    return { path: file, text: written };
  });
  if (guard.faults.length > 0) throw new Faults([...new Set(guard.faults)]);
  const outlines = Object.fromEntries(declared.filter(([tool]) => guard.used.has(tool)));
  return { name, workflow, agents, outlines, used: [...guard.used], gated: [...guard.gated] };
}

/** The workflow as it is to be written. */
export function withImports({ workflow, outlines }: Assembled): File {
  const names = Object.keys(outlines);
  if (names.length === 0) return workflow;
  const document = readMap(workflow.text, workflow.path);
  for (const name of names) {
    const module = posix.relative(posix.dirname(workflow.path), `tools/${name}.ts`);
    document.setIn(["imports", name], `${module}#${name}`);
  }
  return { ...workflow, text: textOf(document) };
}
