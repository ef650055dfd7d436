// Builds the console into dist/console/.
import { copyFileSync, readFileSync, writeFileSync } from "node:fs";
import { build } from "rolldown";

/** In the order of the cascade. */
const STYLES = ["base", "shell", "parts", "pages", "run"];

/** Gives the bundle's chunks. */
export async function buildConsole() {
  const { output } = await build({
    input: "ui/main.tsx",
    platform: "browser",
    transform: {
      target: ["chrome123", "firefox126", "safari17.5"],
      define: { "process.env.NODE_ENV": '"production"' },
    },
    output: { file: "dist/console/console.js", minify: true },
  });
  writeFileSync("dist/console/console.css", STYLES.map((name) => readFileSync(`ui/styles/${name}.css`)).join("\n"));
  for (const file of ["index.html", "icon.svg"]) copyFileSync(`ui/${file}`, `dist/console/${file}`);
  return output;
}
