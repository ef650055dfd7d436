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
/** The console shows replies as Markdown, with react-markdown, remark-gfm and what those two depend on. */
const MARKDOWN = `
  @ungap/structured-clone bail ccount comma-separated-tokens decode-named-character-reference devlop
  escape-string-regexp estree-util-is-identifier-name extend hast-util-to-jsx-runtime hast-util-whitespace
  html-url-attributes inline-style-parser is-plain-obj longest-streak markdown-table mdast-util-find-and-replace
  mdast-util-from-markdown mdast-util-gfm mdast-util-gfm-autolink-literal mdast-util-gfm-footnote
  mdast-util-gfm-strikethrough mdast-util-gfm-table mdast-util-gfm-task-list-item mdast-util-phrasing
  mdast-util-to-hast mdast-util-to-markdown mdast-util-to-string micromark micromark-core-commonmark
  micromark-extension-gfm micromark-extension-gfm-autolink-literal micromark-extension-gfm-footnote
  micromark-extension-gfm-strikethrough micromark-extension-gfm-table micromark-extension-gfm-task-list-item
  micromark-factory-destination micromark-factory-label micromark-factory-space micromark-factory-title
  micromark-factory-whitespace micromark-util-character micromark-util-chunked micromark-util-classify-character
  micromark-util-combine-extensions micromark-util-decode-numeric-character-reference micromark-util-decode-string
  micromark-util-edit-map micromark-util-encode micromark-util-html-tag-name micromark-util-normalize-identifier
  micromark-util-resolve-all micromark-util-sanitize-uri micromark-util-subtokenize property-information
  react-markdown remark-gfm remark-parse remark-rehype space-separated-tokens style-to-object trim-lines trough
  unified unist-util-is unist-util-position unist-util-stringify-position unist-util-visit unist-util-visit-parents
  vfile vfile-message
`.match(/\S+/g);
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
  expect(bundled.toSorted()).toEqual([...COLD_START, ...CONSOLE, ...MARKDOWN, ...OTLP, ...ZIP].toSorted());
});
