// Builds dist/. With --no-types it leaves out the declarations, which take most of the time.
import { execFileSync } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { build } from "rolldown";
import { minifySync } from "rolldown/utils";
import { buildConsole } from "./console.js";

process.chdir(join(import.meta.dirname, ".."));
const manifest = JSON.parse(readFileSync("package.json", "utf8"));

// The `devDependencies` that src imports are bundled, and test/package/bundled.test.js lists them. `dependencies` stay in
// node_modules and load on first use. Zod is both: user code and other packages get the whole of it.
const installed = new Set(Object.keys({ ...manifest.dependencies, ...manifest.peerDependencies }));
const options = {
  platform: "node",
  transform: { target: "node20.19" },
  external(id) {
    const name = /^(@[^/]+\/)?[^/]+/.exec(id)?.[0];
    return installed.has(name) && name !== "zod";
  },
  // The CEL library makes an environment as it loads, for functions that we do not use.
  treeshake: { manualPureFunctions: ["Environment"] },
  // Its build for Node is CommonJS, which cannot be trimmed to what is used.
  resolve: { alias: { yaml: resolve("node_modules/yaml/browser/index.js") } },
};

const targets = [...Object.values(manifest.bin), ...Object.values(manifest.exports).map((target) => target.default)];
const names = targets.filter(Boolean).map((target) => /dist\/(.*)\.js$/.exec(target)[1]);

rmSync("dist", { recursive: true, force: true });
const { output } = await build({
  ...options,
  input: Object.fromEntries(names.map((name) => [name, `src/${name}.ts`])),
  plugins: [
    { name: "built-ins", renderChunk: withPlainBuiltIns },
    {
      name: "short-locals",
      transform: { filter: { id: /node_modules.(zod|yaml|@marcbachmann)/ }, handler: shortened },
    },
  ],
  preserveEntrySignatures: "allow-extension",
  output: {
    dir: "dist",
    chunkFileNames: "chunks/[name]-[hash].js",
    comments: { legal: true, annotation: false, jsdoc: false },
    // One other character would make V8 keep and scan the whole file as UTF-16.
    charset: "ascii",
    codeSplitting: { includeDependenciesRecursively: false, groups: [{ debugName: "core", name: coreChunks() }] },
  },
});

// A thread loads only this, and none of the engine.
await build({ ...options, input: "src/store/sqlite/thread/main.ts", output: { file: "dist/sqlite-writer.js" } });
output.push(...(await buildConsole()));
writeFileSync("dist/LICENSES.txt", licensesOf(output.flatMap(({ moduleIds = [] }) => moduleIds)));
mkdirSync("dist/schemas");
for (const input of ["src/loader/project/json-schemas.ts", "src/evals/file/json-schemas.ts"]) await writeSchemas(input);
if (!process.argv.includes("--no-types")) {
  const compiler = createRequire(import.meta.url).resolve("typescript/bin/tsc");
  execFileSync(process.execPath, [compiler, "-p", "tsconfig.types.json"], { stdio: "inherit" });
}

/**
 * Left alone, the bundler makes a chunk for each set of importers, which cuts what every start needs into dozens of
 * files. This keeps it in one, but for the parts that `--help` and `holdfast/wait` use without the rest. What `--help`, a
 * YAML file, `holdfast run`, a tool call and an agent add to that is one file each.
 */
function coreChunks() {
  const wait = names.filter((name) => name.startsWith("wait/"));
  const ROOTS = {
    help: "cli/main",
    core: "index",
    wait,
    yaml: "workflow/syntax/yaml",
    run: "cli/runs/run",
    calling: ["steps/tools/calling", "steps/ask/compile", "questions/answering"],
    agent: ["steps/prompt/compile", "agent/decide", "models/sdk-call"],
  };
  let needs;
  return (id, graph) => {
    const closure = (roots) => {
      const ids = new Set([roots].flat().map((name) => resolve(`src/${name}.ts`)));
      for (const one of ids) for (const imported of graph.getModuleInfo(one)?.importedIds ?? []) ids.add(imported);
      return ids;
    };
    needs ??= Object.fromEntries(Object.entries(ROOTS).map(([part, roots]) => [part, closure(roots)]));
    const parts = Object.keys(needs).filter((part) => needs[part].has(id));
    if (graph.getModuleInfo(id).isEntry) return null;
    if (parts.includes("core"))
      return (parts.includes("help") && "base") || (parts.includes("wait") && "shared") || "core";
    // The library must not load a command, nor `holdfast/wait` an engine, for the little that they share.
    const lazy = parts.includes("calling") || parts.includes("agent");
    if (lazy && parts.some((part) => ["help", "run", "wait"].includes(part))) return null;
    return parts.find((part) => part !== "wait") ?? null;
  };
}

/**
 * To import one of Node's modules is to run all of its lazy getters: `node:fs` then loads streams, and `node:crypto` all
 * of Web Crypto. Taking the names from the module object loads only what they need.
 */
function withPlainBuiltIns(code) {
  return code.replace(
    /^import (\{[^}]*\}) from ("node:[\w/]+");$/gm,
    (_, names, id) => `const ${names.replaceAll(" as ", ": ")} = process.getBuiltinModule(${id});`,
  );
}

/** These libraries are a third of what every start parses. Their functions keep their names, for stack traces. */
function shortened(code, id) {
  const mangle = { toplevel: false, keepNames: true };
  return minifySync(id, code, { module: true, compress: false, mangle, codegen: { removeWhitespace: false } }).code;
}

function licensesOf(modules) {
  const folders = new Set(
    modules.map((id) => /^.*node_modules[/\\](@[^/\\]+[/\\])?[^/\\]+/.exec(id)?.[0]).filter(Boolean),
  );
  const notices = [...folders].sort().map((folder) => {
    const { name, version, license } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
    const file = readdirSync(folder).find((file) => /^licen[sc]e/i.test(file));
    return `${name} ${version} (${license})\n\n${file ? readFileSync(join(folder, file), "utf8") : ""}`;
  });
  return ["These packages are bundled in dist/.\n", ...notices].join(`\n${"-".repeat(80)}\n`);
}

async function writeSchemas(input) {
  const file = `.cache/${input.replaceAll("/", "-")}.js`;
  await build({ ...options, input, output: { file, codeSplitting: false } });
  const { jsonSchemas } = await import(pathToFileURL(file));
  for (const [name, schema] of Object.entries(jsonSchemas())) {
    writeFileSync(join("dist/schemas", name), `${JSON.stringify(schema, null, 1)}\n`);
  }
}
