import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import manifest from "../../../package.json" with { type: "json" };
import { HoldfastError } from "../../plumbing/errors.js";
import { suggest } from "../../plumbing/suggest.js";

export interface Target {
  /** In the package's `deploy` folder. */
  readonly files: readonly string[];
  /** The optional packages that they need. */
  readonly packages: readonly string[];
}

const IMAGE = ["Dockerfile", ".dockerignore"];

export const TARGETS = new Map<string, Target>([
  ["docker", { files: IMAGE, packages: [] }],
  ["compose", { files: [...IMAGE, "compose.yaml"], packages: ["pg", "graphile-worker@0.17"] }],
  ["systemd", { files: ["holdfast.service"], packages: [] }],
]);

/** Compose reads only one of these, and prefers ours. So to add ours would put the project's own out of use. */
const OTHER_NAMES = new Map([["compose.yaml", ["compose.yml", "docker-compose.yaml", "docker-compose.yml"]]]);

/** All that a list such as `compose,systemd` asks for. */
export function targetOf(list: string): Target {
  const targets = list.split(",").map((name) => {
    const target = TARGETS.get(name.trim());
    if (target) return target;
    throw new HoldfastError("bad_usage", `--deploy does not take "${name}". ${suggest(name, TARGETS.keys())}`);
  });
  return {
    files: [...new Set(targets.flatMap(({ files }) => files))],
    packages: [...new Set(targets.flatMap(({ packages }) => packages))],
  };
}

/** Writes the files that the project lacks. Its own are `kept`. */
export function addDeployment(installed: string, root: string, target: Target): { made: string[]; kept: string[] } {
  const made: string[] = [];
  const kept: string[] = [];
  for (const file of target.files) {
    const own = [file, ...(OTHER_NAMES.get(file) ?? [])].find((name) => existsSync(join(root, name)));
    if (own) kept.push(own);
    else {
      writeFileSync(join(root, file), readFileSync(join(installed, "deploy", file)), { flag: "wx" });
      made.push(file);
    }
  }
  // Without one, npm would install into any folder above that has one.
  if (!existsSync(join(root, "package.json"))) {
    writeFileSync(join(root, "package.json"), '{\n  "private": true\n}\n', { flag: "wx" });
    made.push("package.json");
  }
  return { made, kept };
}

export function nextSteps({ packages }: Target, kept: readonly string[], installed: string): string[] {
  const packed = `holdfast-${manifest.version}.tgz`;
  return [
    ...(kept.length > 0 ? [`Kept your ${kept.join(", ")}. Holdfast's own are in ${join(installed, "deploy")}.`] : []),
    ...(kept.includes(".dockerignore") ? ["Check that .dockerignore lists .env, .holdfast and node_modules."] : []),
    `To deploy, copy ${packed}, which npm pack makes, into the project. There, run:`,
    "",
    `  ${["npm install", `./${packed}`, ...packages].join(" ")}`,
    "",
    `Then follow ${join(installed, "docs/guides/production.md")}`,
  ];
}
