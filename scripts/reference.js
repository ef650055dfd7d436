// Writes docs/reference.md from the shipped JSON Schemas and the command's own help. With --check, it only compares.
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

const root = join(import.meta.dirname, "..");
const schema = (name) => JSON.parse(readFileSync(join(root, "dist/schemas", name), "utf8"));
const [workflow, agent, settings, evals] = ["workflow.json", "agent.json", "settings.json", "eval.json"].map(schema);
const WORDS = { string: "text", integer: "whole number", array: "list", object: "map", boolean: "true or false" };

/** Follows references, and keeps the description that stands beside one. */
function resolve(node, document) {
  const { $ref = node.allOf?.length === 1 ? node.allOf[0].$ref : undefined, allOf: _allOf, ...rest } = node;
  return $ref ? resolve({ ...document.definitions[$ref.split("/").at(-1)], ...rest }, document) : node;
}

function branchesOf(node, document) {
  const resolved = resolve(node, document);
  return (resolved.anyOf ?? resolved.oneOf)?.flatMap((branch) => branchesOf(branch, document)) ?? [resolved];
}

function typeOf(node, document) {
  const words = branchesOf(node, document).flatMap(({ enum: choices, const: only, type = "any" }) => {
    const listed = choices ?? (only === undefined ? undefined : [only]);
    return listed?.map((choice) => `\`${choice}\``) ?? [type].flat().map((name) => WORDS[name] ?? name);
  });
  return [...new Set(words)].join(", ");
}

/** One row for each key, and then for the keys beneath it. */
function rows(node, document, skip, prefix = "", depth = 0) {
  if (depth > 4) return [];
  return branchesOf(node, document).flatMap(({ properties = {}, required = [], additionalProperties, items }) => [
    ...Object.entries(properties).flatMap(([key, value]) => {
      if (skip.includes(key) || key === "$schema" || "$secret" in properties) return [];
      // Every tool takes these, so they are listed once, under tools.NAME.
      if (/^tools\.(?!NAME)\w+\.$/.test(prefix) && ["wait", "idempotent", "throttle"].includes(key)) return [];
      const { description = "", default: fallback } = resolve(value, document);
      const needed = required.includes(key) ? " Required." : "";
      const usual = fallback === undefined ? "" : ` Default: \`${JSON.stringify(fallback).replaceAll('"', "")}\`.`;
      const row = `| \`${prefix}${key}\` | ${typeOf(value, document)} | ${(description + needed + usual).trim().replaceAll("|", "\\|")} |`;
      const opaque = ["steps", "agents", "inputs", "limits", "after", "wait", "default"].includes(key);
      return [row, ...(opaque ? [] : rows(value, document, [], `${prefix}${key}.`, depth + 1))];
    }),
    ...(additionalProperties?.constructor === Object
      ? rows(additionalProperties, document, [], `${prefix}NAME.`, depth + 1)
      : []),
    ...(items ? rows(items, document, [], prefix.replace(/\.$/, "[]."), depth + 1) : []),
  ]);
}

const table = (node, document, skip = []) =>
  ["| Key | Takes | Meaning |", "|---|---|---|", ...new Set(rows(node, document, skip))].join("\n");

const kinds = workflow.definitions.step.anyOf.map((kind) => resolve(kind, workflow));
const isCommon = (key) => kinds.every(({ properties }) => key in properties);
const common = Object.keys(kinds[0].properties).filter(isCommon);
const call = kinds.find(({ properties }) => properties.call);

function help(...words) {
  const text = execFileSync(process.execPath, [join(root, "dist/cli/main.js"), ...words, "--help"], {
    encoding: "utf8",
  });
  const commands = [
    ...(/^Commands:\n([\s\S]*?)(\n\n|$(?![\s\S]))/m.exec(text)?.[1] ?? "").matchAll(/^ {2}(\w+)/gm),
  ].map(([, name]) => name);
  if (commands.length > 0) return commands.filter((name) => name !== "help").flatMap((name) => help(...words, name));
  const brief = text
    .replace(/^ {2}(-h, --help|--json) .*\n/gm, "")
    .replace("Options:\n\n", "")
    .replace(/\n\n/g, "\n")
    .replace(/^Usage: /, "");
  return [`\`\`\`text\n${brief.replace(" [options]", "").replace("Options:\n", "").trim()}\n\`\`\``];
}

const page = `# Reference

Every key and command. \`npm run docs\` writes this page from the schemas that the checker uses. Editors get the same
schemas from \`holdfast/schemas/workflow.json\`, \`agent.json\` and \`settings.json\`; \`holdfast init\` links them.

Durations are \`500ms\`, \`30s\`, \`5m\`, \`2h\`, \`3d\`, \`1w\`, sums such as \`1h30m\`, or ISO 8601 without months or years.

## Workflow

${table(workflow, workflow)}

## Every step

${table(
  kinds[0],
  workflow,
  Object.keys(kinds[0].properties).filter((key) => !isCommon(key)),
)}

## Step kinds

${kinds.map((kind) => `### \`${kind.title}\`\n\n${kind.description}\n\n${table(kind, workflow, common)}`).join("\n\n")}

## \`wait\`

${table(call.properties.wait, workflow)}

## Agent

${table(agent, agent)}

## holdfast.yaml

${table(settings, settings)}

## Limits

Set them under \`limits\`, in \`holdfast.yaml\` or in a workflow. Passing one gives the error \`limit_NAME\`.

${table(settings.properties.limits, settings)}

## Eval

The keys of a \`.eval.yaml\` file. See [evals](evals.md). Its JSON Schema is \`holdfast/schemas/eval.json\`.

${table(evals, evals)}

## Commands

Every command takes \`--json\`. See [the command](command.md) for inputs, output and exit codes.

${help().join("\n\n")}
`;

const file = join(root, "docs/reference.md");
if (!process.argv.includes("--check")) writeFileSync(file, page);
else if (readFileSync(file, "utf8") !== page) throw new Error("docs/reference.md is out of date. Run `npm run docs`.");
