import { readdir, readFile } from "node:fs/promises";
import { isAbsolute, join, relative, resolve, sep } from "node:path";
import * as z from "zod";
import { isInside, projectPath } from "../../../plumbing/file-paths.js";
import { refused } from "../../refused.js";
import { SERVER_FILES } from "../../tool-settings.js";
import type { Toolbox } from "../../toolbox.js";
import { realPath, statOf } from "./real-path.js";

export const pathArgument = z.string().min(1).describe("A path, from the root folder.");
export const rootArgument = z.string().min(1).optional().describe("The folder that paths stay inside.");

/** Names that no path may pass through, in any letter case, and with the endings that Windows ignores. */
const PRIVATE = new RegExp(
  `^(${[
    String.raw`\.(git|holdfast|ssh|aws|azure|kube|gnupg|npmrc|pypirc|netrc|pgpass|git-credentials|envrc)`,
    "id_(rsa|ecdsa|ed25519)",
    String.raw`\.env(?!\.(example|sample|template)$)([._~-].*)?`,
    String.raw`(?!(example|sample|template)\.env$).+\.env`,
  ].join("|")})[. ]*(:.*)?$`,
  "is",
);
/** A person's profiles are inside the root of a workflow that is run from their home folder. */
const PROFILES = /[/\\]holdfast[/\\]providers\.json$/i;

export interface Entry {
  readonly name: string;
  /** Where it really is. */
  readonly real: string;
  readonly type: "file" | "directory";
  readonly linked: boolean;
}

/** The folder that a call's paths stay inside. Every path is resolved to where it really leads before it is judged. */
export class Workspace {
  readonly root: string;
  readonly project: string;
  /** Real paths that are private whatever their names: Holdfast's data, the store, users' folders, and the files that hold keys. */
  readonly #private: readonly string[];

  constructor({ project, store, privateFolders }: Toolbox, root?: string) {
    this.project = realPath(project.root);
    this.root = realPath(resolve(project.root, root ?? project.settings.files?.root ?? "."));
    const home = realPath(project.home);
    const stores = [join(home, "holdfast.db"), ...(isAbsolute(store) ? [realPath(store)] : [])];
    this.#private = [
      ...(isInside(home, this.project) ? [] : [home]),
      ...privateFolders.map((folder) => realPath(folder)),
      ...stores.flatMap((file) => ["", "-wal", "-shm", "-journal"].map((ending) => file + ending)),
      ...[".env", ...SERVER_FILES].map((file) => realPath(join(project.root, file))),
    ].map((path) => path.toLowerCase());
  }

  /** The real path. Throws if that is outside the root, or private. The file need not exist. */
  resolve(path: string): string {
    if (path.includes("\0")) throw refused("bad_path", "A path cannot hold a null character.");
    const spelled = resolve(this.root, path);
    const real = realPath(spelled);
    if (!isInside(this.root, real))
      throw refused("outside_root", `${path} is outside the folder that this tool may use. Give a path inside it.`);
    if (this.#isPrivate(real) || this.#isPrivate(spelled))
      throw refused(
        "private_path",
        `${path} is private. No tool reaches files of keys, .git, Holdfast's store, or users' memories and artifacts.`,
      );
    return real;
  }

  /** Whether a path is within reach, with all that is beneath it or linked from there. It need not exist. */
  async admitsAll(path: string): Promise<boolean> {
    if (!this.#admits(path)) return false;
    const folders = new Set(statOf(path)?.isDirectory() ? [realPath(path)] : []);
    for (const folder of folders) {
      const [all, admitted] = await Promise.all([readdir(folder), this.entries(folder)]);
      if (admitted.length < all.length) return false;
      for (const { type, real } of admitted) if (type === "directory") folders.add(real);
    }
    return true;
  }

  /** A real path as results give it: from the root, with forward slashes. */
  shown(real: string): string {
    return projectPath(this.root, real) || ".";
  }

  /** The real path of something that must exist. Pipes and devices are neither kind: reading one may never end. */
  existing(path: string, ...kinds: Entry["type"][]): { real: string; size: number; type: Entry["type"] } {
    const real = this.resolve(path);
    const stats = statOf(real);
    if (!stats) throw refused("no_file", `${path} does not exist.`);
    const type = kinds.find((kind) => (kind === "file" ? stats.isFile() : stats.isDirectory()));
    if (!type) throw refused("bad_path", `${path} is not a ${kinds.join(" or ")}.`);
    return { real, size: stats.size, type };
  }

  /** The real path of a file that is small enough to read whole. `most` is the run's `limits.value`. */
  fitting(path: string, most: number): string {
    const { real, size } = this.existing(path, "file");
    if (size > most)
      throw refused("limit_value", `${path} is larger than limits.value (${most} bytes). Raise the limit.`);
    return real;
  }

  bytes(path: string, most: number): Promise<Buffer> {
    return readFile(this.fitting(path, most));
  }

  /** What a real folder holds, by name, but for what is private or leads outside. */
  async entries(folder: string): Promise<Entry[]> {
    const found: Entry[] = [];
    for (const entry of await readdir(folder, { withFileTypes: true })) {
      const linked = entry.isSymbolicLink();
      const spelled = join(folder, entry.name);
      const stats = linked ? statOf(spelled) : entry;
      const type = stats?.isFile() ? "file" : stats?.isDirectory() ? "directory" : undefined;
      if (!type || PRIVATE.test(entry.name) || PROFILES.test(spelled)) continue;
      const real = linked ? realPath(spelled) : spelled;
      if (linked ? this.#admits(real) : !this.#private.includes(real.toLowerCase()))
        found.push({ name: entry.name, real, type, linked });
    }
    return found.sort((a, b) => (a.name < b.name ? -1 : 1));
  }

  #admits(path: string): boolean {
    const real = realPath(path);
    return isInside(this.root, real) && !this.#isPrivate(real) && !this.#isPrivate(path);
  }

  #isPrivate(path: string): boolean {
    const names = relative(this.project, path).split(sep);
    return (
      PROFILES.test(path) ||
      names.some((name) => PRIVATE.test(name)) ||
      this.#private.some((it) => isInside(it, path.toLowerCase()))
    );
  }
}

/** The workspace of one call of a built-in. */
export function workspaceOf(
  { toolbox, settings }: { readonly toolbox: Toolbox; readonly settings: { readonly root?: string | undefined } },
  root: string | undefined,
): Workspace {
  return new Workspace(toolbox, root ?? settings.root);
}
