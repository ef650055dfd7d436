import type { EvalResult } from "../../evals/run.js";
import { costText } from "../../models/cost-text.js";
import { formatDuration } from "../../plumbing/duration.js";
import { asText, clip } from "../../plumbing/json.js";
import { differenceText, meanText, scoreText, verdictText } from "../../plumbing/score-text.js";
import type { RowResult, VariantReport } from "../../schema/eval-results.js";
import { counted, type Output, oneLine } from "./output.js";
import { table } from "./table.js";
import { tokensText } from "./usage-text.js";

const WIDEST = 100;

export function evalText(result: EvalResult, output: Output): string {
  const paint = (style: "bold" | "green" | "red" | "yellow" | "dim", text: string): string =>
    output.paint(style, text, process.stdout);
  const { file, rows, repeats, variants, require, calls, spent, duration } = result;
  const size = `${counted(rows, "row")}${repeats > 1 ? `, ${repeats} repeats` : ""}`;
  const comparisons = variants.flatMap(({ name, comparison }) => {
    if (!comparison) return [];
    const lines = Object.entries(comparison.scores).map(([score, difference]) => {
      const style = ({ better: "green", worse: "red", noise: "yellow" } as const)[difference.verdict];
      return `  ${score}: ${paint(style, verdictText(difference))}, ${differenceText(difference)}`;
    });
    return [
      `${name} against ${comparison.baseline}, with ${counted(comparison.changed, "row")} changed`,
      ...lines,
    ].join("\n");
  });
  const required = Object.entries(require).flatMap(([score, least]) =>
    variants.flatMap(({ name, missed, scores }) =>
      missed.includes(score)
        ? paint("red", `✗ ${name} has ${scores[score]?.mean} for ${score}, and ${least} is required.`)
        : [],
    ),
  );
  const met =
    Object.keys(require).length > 0 && result.ok ? [paint("green", "✓ Every variant has what is required.")] : [];
  const paid = tokensText(spent.usage, spent.cost);
  const total = `${counted(calls.made, "model call")} made${paid && ` (${paid})`} and ${calls.reused} reused, in ${formatDuration(duration)}.`;
  return [
    `${paint("bold", oneLine(file))}: ${size}`,
    summary(variants),
    ...comparisons,
    listed("Changed rows", result.changedRows.flatMap(changedLines)),
    listed("Failures, each counted as 0", failureLines(result)),
    [
      ...result.warnings.map((warning) => paint("yellow", oneLine(warning))),
      ...required,
      ...met,
      paint("dim", total),
    ].join("\n"),
  ]
    .filter(Boolean)
    .join("\n\n");
}

function listed(title: string, lines: readonly string[]): string {
  return lines.length === 0 ? "" : [title, ...lines].join("\n  ");
}

/** The variants side by side. */
function summary(variants: readonly VariantReport[]): string {
  const line = (title: string, cell: (variant: VariantReport) => string): string[] => [title, ...variants.map(cell)];
  const judged = variants.some(({ judges }) => judges.usage.input > 0);
  return table([
    line("", ({ name }) => name),
    ...Object.keys(variants[0]?.scores ?? {}).map((name) => line(name, ({ scores }) => meanText(scores[name]))),
    line("failed runs", ({ failed }) => String(failed)),
    line("tokens", ({ usage }) => `${usage.input} in, ${usage.output} out`),
    line("cost", ({ cost }) => costText(cost)),
    ...(judged ? [line("judges' cost", ({ judges }) => costText(judges.cost))] : []),
    line("model time a run", ({ modelTime }) => formatDuration(modelTime)),
  ]);
}

function changedLines({ number, run, row, variants }: RowResult): string[] {
  const differing = Object.keys(variants[0]?.scores ?? {}).filter(
    (name) => new Set(variants.map(({ scores }) => scores[name])).size > 1,
  );
  const cells = variants.map(({ name, scores, repeats: [first] }) => [
    name,
    differing.map((score) => `${score} ${scoreText(scores[score] ?? 0)}`).join(", "),
    clip(first?.error ? `failed: ${first.error.code}` : asText(first?.output ?? null), WIDEST / 2),
  ]);
  const title = oneLine(`row ${number}: ${clip(run ?? Object.values(row).map(asText).join(" | "), WIDEST)}`);
  return [title, ...table(cells).replace(/^/gm, "  ").split("\n")];
}

/** Each kind of failure with its count, and one example if a row that is shown has it. */
function failureLines({ variants, failedRows }: EvalResult): string[] {
  return variants.flatMap(({ name, errors, unscored }, index) => {
    const trials = failedRows.flatMap(
      ({ number, variants }) => variants[index]?.repeats.map((trial) => ({ number, ...trial })) ?? [],
    );
    const line = (what: string, messageIn: (trial: (typeof trials)[number]) => string | undefined): string => {
      const example = trials.find(messageIn);
      return oneLine(
        `${name}: ${what}.${example ? ` Row ${example.number}: ${clip(messageIn(example) ?? "", 5 * WIDEST)}` : ""}`,
      );
    };
    return [
      ...Object.entries(errors).map(([code, count]) =>
        line(`${counted(count, "run")} failed with ${code}`, ({ error }) =>
          error?.code === code ? error.message : undefined,
        ),
      ),
      ...Object.entries(unscored).map(([score, count]) =>
        line(`the score ${score} failed for ${counted(count, "run")}`, ({ scores }) => scores[score]?.error),
      ),
    ];
  });
}
