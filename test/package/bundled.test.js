import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { REPOSITORY } from "../support/project.js";

// A user's `npm audit` and `overrides` cannot reach a bundled package, so each needs one of these reasons.

/** Every run loads these, and would start slower if it read them from node_modules. */
const COLD_START = [
  "@marcbachmann/cel-js",
  "commander",
  "fastest-levenshtein",
  "lru-cache",
  "tinyqueue",
  "yaml",
  "zod",
];
/** The console runs in a browser. */
const CONSOLE = [
  "@cfworker/json-schema",
  "@tanstack/query-core",
  "@tanstack/react-query",
  "@dagrejs/dagre",
  "react",
  "react-dom",
  "scheduler",
];
/** To install the encoder of OTLP would pass the limits on both packages and size. */
const OTLP = ["api-logs", "core", "otlp-transformer", "resources", "sdk-metrics", "semantic-conventions"].map(
  (name) => `@opentelemetry/${name}`,
);
/** So would the reader of zip files, of which a few kilobytes are used. */
const ZIP = ["fflate"];

test("only the packages that have a reason are bundled, each once", () => {
  // The build writes these notices from the modules that it has put in dist/.
  const notices = readFileSync(join(REPOSITORY, "dist/LICENSES.txt"), "utf8");
  const bundled = [...notices.matchAll(/^-{80}\n(\S+) \d+\.\d+\.\d+/gm)].map(([, name]) => name);
  expect(bundled.toSorted()).toEqual([...COLD_START, ...CONSOLE, ...OTLP, ...ZIP].toSorted());
});
