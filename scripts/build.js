// Builds dist/. With --no-types it leaves out the declarations, which take most of the time.
import { execFileSync } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { build } from "esbuild";

process.chdir(join(import.meta.dirname, ".."));
const manifest = JSON.parse(readFileSync("package.json", "utf8"));

// What every start needs is bundled: one file loads many times faster than a package's hundreds. The rest stays in
// node_modules and loads on first use. Zod is both, since user code imports it too.
const installed = Object.keys({ ...manifest.dependencies, ...manifest.peerDependencies });
const options = {
  bundle: true,
  format: "esm",
  platform: "node",
  target: "node20.19",
  external: installed.filter((name) => name !== "zod"),
  // Its build for Node is CommonJS, which cannot be trimmed to what is used.
  alias: { yaml: "./node_modules/yaml/browser/index.js" },
  logLevel: "warning",
};

const targets = [...Object.values(manifest.bin), ...Object.values(manifest.exports).map((target) => target.default)];
const entryPoints = targets.filter(Boolean).map((target) => target.replace(/^(\.\/)?dist\/(.*)\.js$/, "src/$2.ts"));

rmSync("dist", { recursive: true, force: true });
const { metafile } = await build({
  ...options,
  entryPoints,
  outbase: "src",
  outdir: "dist",
  splitting: true,
  chunkNames: "chunks/[name]-[hash]",
  metafile: true,
  // Bundled CommonJS packages call `require` for Node's own modules.
  banner: { js: 'const require = globalThis.process.getBuiltinModule("node:module").createRequire(import.meta.url);' },
});

writeFileSync("dist/LICENSES.txt", licensesOf(Object.keys(metafile.inputs)));
await writeSchemas();
if (!process.argv.includes("--no-types")) {
  const compiler = createRequire(import.meta.url).resolve("typescript/bin/tsc");
  execFileSync(process.execPath, [compiler, "-p", "tsconfig.types.json"], { stdio: "inherit" });
}

function licensesOf(inputs) {
  const folders = new Set(inputs.map((input) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(input)?.[0]).filter(Boolean));
  const notices = [...folders].sort().map((folder) => {
    const { name, version, license } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
    const file = readdirSync(folder).find((file) => /^licen[sc]e/i.test(file));
    return `${name} ${version} (${license})\n\n${file ? readFileSync(join(folder, file), "utf8") : ""}`;
  });
  return ["These packages are bundled in dist/.\n", ...notices].join(`\n${"-".repeat(80)}\n`);
}

async function writeSchemas() {
  const outfile = ".cache/json-schemas.js";
  await build({ ...options, entryPoints: ["src/project/json-schemas.ts"], outfile });
  const { jsonSchemas } = await import(pathToFileURL(outfile));
  mkdirSync("dist/schemas");
  for (const [name, schema] of Object.entries(jsonSchemas())) {
    writeFileSync(join("dist/schemas", name), `${JSON.stringify(schema, null, 1)}\n`);
  }
}
