// Brings a checkout to where it can run: installs its packages if they are missing or stale, and builds.
import { execSync } from "node:child_process";
import { statSync } from "node:fs";
import { join } from "node:path";

const root = join(import.meta.dirname, "..");
const changed = (file) => statSync(join(root, file), { throwIfNoEntry: false })?.mtimeMs ?? 0;
// Whatever these print is progress, so it goes to stderr.
const run = (command) => execSync(command, { cwd: root, stdio: ["ignore", 2, 2] });

if (changed("node_modules/.package-lock.json") < changed("package-lock.json"))
  run("npm ci --include=dev --ignore-scripts --loglevel=error");
run(`node scripts/build.js ${process.argv.slice(2).join(" ")}`);
