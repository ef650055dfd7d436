import { cached } from "../../plumbing/maps.js";
import type { CaseResult } from "./run-case.js";

/** `note` is shown with it, whether it passed or not. */
type Result = CaseResult & { readonly note?: string };

/** One suite for each file of cases. */
export function junitOf(results: readonly Result[]): string {
  const files = new Map<string, Result[]>();
  for (const result of results) cached(files, result.file, () => []).push(result);
  const suites = [...files].flatMap(([file, cases]) => [
    `  <testsuite name="${escaped(file)}" ${totals(cases)}>`,
    ...cases.map(testcase),
    "  </testsuite>",
  ]);
  return [
    '<?xml version="1.0" encoding="UTF-8"?>',
    `<testsuites name="holdfast" ${totals(results)}>`,
    ...suites,
    "</testsuites>\n",
  ].join("\n");
}

function totals(results: readonly CaseResult[]): string {
  const failed = results.filter(({ failures }) => failures.length > 0).length;
  const time = seconds(results.reduce((sum, { duration }) => sum + duration, 0));
  return `tests="${results.length}" failures="${failed}" errors="0" time="${time}"`;
}

function testcase({ name, file, line, duration, failures, note }: Result): string {
  const opening = `    <testcase name="${escaped(name)}" classname="${escaped(file)}" file="${escaped(file)}" line="${line}" time="${seconds(duration)}"`;
  const [first] = failures;
  if (!first)
    return note === undefined ? `${opening}/>` : `${opening}><system-out>${escaped(note)}</system-out></testcase>`;
  const details = failures.map((failure) => `${file}:${failure.line} ${failure.message}`).join("\n\n");
  const summary = first.message.split("\n", 1).join();
  return `${opening}>\n      <failure message="${escaped(summary)}">${escaped(details)}</failure>\n    </testcase>`;
}

function seconds(milliseconds: number): string {
  return (milliseconds / 1000).toFixed(3);
}

/** XML 1.0 has no way to write most control characters, or half a surrogate pair. */
function escaped(text: string): string {
  return text
    .replace(/[^\P{Cc}\n\t]|[\p{Cs}\ufffe\uffff]/gu, "\ufffd")
    .replace(/[<>&"]/g, (character) => `&#${character.charCodeAt(0)};`);
}
