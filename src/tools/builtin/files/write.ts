import { randomUUID } from "node:crypto";
import * as fs from "node:fs";
import { dirname, join, resolve } from "node:path";
import * as z from "zod";
import { asked } from "../../../kernel/program/question.js";
import { hasCode } from "../../../plumbing/errors.js";
import { isInside, projectPath } from "../../../plumbing/file-paths.js";
import { refused } from "../../refused.js";
import { GATE, type Running, type Site } from "../builtin.js";
import { realPath, statOf } from "./real-path.js";
import { type Workspace, workspaceOf } from "./workspace.js";

type Writer = "write_file" | "edit_file" | "write_table";

interface Target {
  readonly path: string;
  readonly root?: string | undefined;
}

export const writtenSchema = z.object({ path: z.string(), bytes: z.number() });

/** What Holdfast, Node or a developer's other tools would run or obey. */
const OWN_FILES = [
  /\.([cm]?[jt]sx?|node|wasm|py|rb|sh|bash|ps1|bat|cmd|ya?ml)$/i,
  /\.(prompt|context|workflow|domain|memory)\.md$/i,
  /(^|\/)(workflows|agents|node_modules)\//i,
  /(^|\/)(package|package-lock|tsconfig|mcp)\.json$|(^|\/)(makefile|dockerfile)$/i,
  /(^|\/)\./,
];

export function isOwnFile(
  real: string,
  { project }: Workspace,
  { use, toolbox }: Pick<Site, "use" | "toolbox">,
): boolean {
  if (real === realPath(resolve(project, use.file))) return true;
  const scratch = toolbox.project.settings.files?.scratch ?? [];
  if (!isInside(project, real) || scratch.some((folder) => isInside(realPath(resolve(project, folder)), real)))
    return false;
  const path = projectPath(project, real);
  return OWN_FILES.some((pattern) => pattern.test(path));
}

/** Whoever can rewrite a workflow or its code can remove every other gate. */
export const ownFilesGate = {
  reason: "It changes the project's own definitions or code.",
  when({ path, root }: Target, site: Site<Writer>): boolean {
    const workspace = workspaceOf(site, root);
    try {
      return isOwnFile(workspace.resolve(path), workspace, site);
    } catch {
      // The call itself refuses such a path, so there is nothing to approve.
      return false;
    }
  },
};

/**
 * Writes durably, and unless it appends, all or nothing. It does not yield, so a model's parallel edits of one file
 * cannot lose each other.
 */
export function write(
  { path, root }: Target,
  content: string,
  call: Running<Writer>,
  append = false,
): z.output<typeof writtenSchema> {
  const workspace = workspaceOf(call, root);
  const real = workspace.resolve(path);
  if (isOwnFile(real, workspace, call) && !asked(call.frame, GATE))
    throw refused("bad_path", `${path} now points to the project's own code. It did not when the call was checked.`);
  const stats = statOf(real);
  if (path.endsWith("/") || (stats && !stats.isFile())) throw refused("bad_path", `${path} is not a file.`);
  try {
    fs.mkdirSync(dirname(real), { recursive: true });
  } catch (error) {
    if (!hasCode(error, "EEXIST") && !hasCode(error, "ENOTDIR")) throw error;
    throw refused("bad_path", `${path} leads through a file, where it needs a folder.`);
  }
  if (append) writeThrough(real, "a", content);
  else {
    const temporary = join(dirname(real), `.${randomUUID()}.tmp`);
    try {
      writeThrough(temporary, "wx", content, stats?.mode);
      fs.renameSync(temporary, real);
    } finally {
      fs.rmSync(temporary, { force: true });
    }
  }
  // The journal is about to say that the file is written, so its name must survive a power cut too.
  if (process.platform !== "win32") writeThrough(dirname(real), "r");
  return { path: workspace.shown(real), bytes: Buffer.byteLength(content) };
}

function writeThrough(path: string, flags: string, content?: string, mode?: number): void {
  const file = fs.openSync(path, flags);
  try {
    if (mode !== undefined) fs.fchmodSync(file, mode);
    if (content !== undefined) fs.writeFileSync(file, content);
    fs.fsyncSync(file);
  } finally {
    fs.closeSync(file);
  }
}
