import { cpSync, mkdirSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import ts from "typescript";
import { expect, test } from "vitest";
import { filesOf } from "../support/docs.js";
import { linkPackages } from "../support/global.js";
import { project, REPOSITORY } from "../support/project.js";
import { unexportedTypes } from "./public-types.js";

const { scripts: _scripts, ...manifest } = JSON.parse(readFileSync(join(REPOSITORY, "package.json"), "utf8"));
const ENTRIES = Object.entries(manifest.exports).filter(([, target]) => target.types);
const PROGRAMS = join(import.meta.dirname, "types");

/** An application with the packed package, its dependencies, and the frameworks that it has entry points for. */
async function application() {
  const here = project({ "package.json": { type: "module" }, "source/package.json": manifest });
  cpSync(join(REPOSITORY, "dist"), here.path("source/dist"), { recursive: true });
  const { stdout } = await here.spawn("npm", ["pack", "--silent", "./source"]).done;
  mkdirSync(here.path("node_modules/holdfast"), { recursive: true });
  await here.spawn("tar", ["-xf", stdout.trim(), "-C", "node_modules/holdfast", "--strip-components=1"]).done;
  const frameworks = ["ai", "@langchain/langgraph", "@strands-agents/sdk"];
  linkPackages(here.root, [...Object.keys(manifest.dependencies), ...frameworks, "@types/node"]);
  cpSync(PROGRAMS, here.root, { recursive: true });
  return here;
}

test("programs that use each entry point compile under strict tsc, and so do the package's declarations", async () => {
  const here = await application();
  here.write({ "typed.ts": filesOf("docs/guides/library.md")["typed.ts"] });
  const files = [...readdirSync(PROGRAMS), "typed.ts"];
  const text = files.map(here.read).join("\n");
  expect(ENTRIES.map(([name]) => join("holdfast", name)).filter((name) => !text.includes(`"${name}"`))).toEqual([]);

  const settings = {
    strict: true,
    module: "nodenext",
    target: "es2023",
    noEmit: true,
    declaration: true,
    types: ["node"],
  };
  const { options } = ts.convertCompilerOptionsFromJson(settings, here.root);
  const program = ts.createProgram(files.map(here.path), { ...options, typeRoots: [here.path("node_modules/@types")] });
  // The other packages are links, so their files are outside this folder.
  const ours = program.getSourceFiles().filter(({ fileName }) => fileName.startsWith(here.root));
  const diagnostics = ours.flatMap((file) => ts.getPreEmitDiagnostics(program, file));
  expect(ours.length).toBeGreaterThan(files.length + ENTRIES.length);
  expect(ts.formatDiagnostics(diagnostics, ts.createCompilerHost(options))).toBe("");
  here.write({ "typed.js": ts.transpile(here.read("typed.ts"), { target: "es2023", module: "esnext" }) });
  expect((await here.spawn(process.execPath, ["typed.js"]).done).stdout).toBe("R-A-1\n");
}, 300_000);

const isWait = ([name]) => name.startsWith("./wait");

test.each([
  ["the engine", ENTRIES.filter((entry) => !isWait(entry))],
  ["holdfast/wait", ENTRIES.filter(isWait)],
])(
  "every type that a public signature names is exported: %s",
  (_name, group) => {
    const entries = group.map(([, { types }]) => join(REPOSITORY, types));
    expect(unexportedTypes(entries, join(REPOSITORY, "dist/types/"))).toEqual([]);
  },
  120_000,
);
