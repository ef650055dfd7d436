// Builds the console into dist/console/.
import { copyFileSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { build } from "rolldown";

/** These open the cascade. The stylesheets of the areas follow, by name. */
const SHARED_STYLES = ["base.css", "shell.css", "parts.css"];

/** Gives the bundle's chunks. */
export async function buildConsole() {
  const { output } = await build({
    input: "ui/main.tsx",
    platform: "browser",
    // React libraries say "use client", which means nothing to a page with no server rendering.
    checks: { moduleLevelDirective: false },
    transform: {
      target: ["chrome123", "firefox126", "safari17.5"],
      define: { "process.env.NODE_ENV": '"production"' },
    },
    output: {
      dir: "dist/console",
      entryFileNames: "console.js",
      chunkFileNames: "chunks/[name]-[hash].js",
      minify: true,
    },
  });
  // The console shares code with the engine, where this is how a module of Node's is loaded on first use.
  const needsNode = output.find(({ code }) => code?.includes("process.getBuiltinModule"));
  if (needsNode) throw new Error(`The console's ${needsNode.fileName} uses a function of src/ that needs Node.`);
  const styles = [...new Set([...SHARED_STYLES, ...readdirSync("ui/styles").sort()])];
  writeFileSync("dist/console/console.css", styles.map((name) => readFileSync(`ui/styles/${name}`)).join("\n"));
  for (const file of ["index.html", "icon.svg"]) copyFileSync(`ui/${file}`, `dist/console/${file}`);
  return output;
}
