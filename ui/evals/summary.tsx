import type { ReactNode } from "react";
import { costText } from "../../src/models/cost-text.js";
import { differenceText, intervalText, scoreText, verdictText } from "../../src/plumbing/score-text.js";
import type { Difference, EvalReport, Mean, VariantReport } from "../../src/schema/eval-results.js";
import { count, duration, tokens, words } from "../format.js";
import { Badge } from "../parts/states.js";

export function Required({ report: { ok, require } }: { report: EvalReport }): ReactNode {
  if (Object.keys(require).length === 0) return <Badge status="finished">Scored</Badge>;
  return <Badge status={ok ? "finished" : "failed"}>{ok ? "Passed" : "Below required"}</Badge>;
}

/** The variants side by side. */
export function Summary({ report: { variants, require } }: { report: EvalReport }): ReactNode {
  const line = (title: string, cell: (variant: VariantReport) => ReactNode, note?: string): ReactNode => (
    <tr key={title}>
      <th scope="row">
        {title}
        {note && <small>{note}</small>}
      </th>
      {variants.map((variant) => (
        <td key={variant.name}>{cell(variant)}</td>
      ))}
    </tr>
  );
  const score = (name: string): ReactNode => {
    // The variants of one score are drawn to one scale.
    const top = Math.max(1, ...variants.map(({ scores }) => scores[name]?.high ?? scores[name]?.mean ?? 0));
    const cell = ({ scores, comparison, missed, unscored }: VariantReport): ReactNode => (
      <div className="eval-score">
        {scores[name] && <Interval score={scores[name]} top={top} />}
        {missed.includes(name) && <Badge status="failed">Below required</Badge>}
        {comparison?.scores[name] && <Verdict difference={comparison.scores[name]} />}
        {unscored[name] && <small>This score failed for {count(unscored[name], "run")}.</small>}
      </div>
    );
    return line(name, cell, name in require ? `${require[name]} required` : undefined);
  };
  const failures = ({ errors }: VariantReport): string =>
    Object.entries(errors)
      .map(([code, runs]) => `${runs} with ${code}`)
      .join(", ") || "None";
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls sideways, so a keyboard must reach it
    <section className="card eval-summary" aria-label="Scores" tabIndex={0}>
      <table>
        <thead>
          <tr>
            <td />
            {variants.map(({ name, comparison }) => (
              <th key={name} scope="col">
                {name}
                {variants.length > 1 && (
                  <small>{comparison ? `${count(comparison.changed, "row")} changed` : "Baseline"}</small>
                )}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>{Object.keys(variants[0]?.scores ?? {}).map(score)}</tbody>
        <tbody>
          {line("Failed runs", failures)}
          {line("Tokens", ({ usage }) => tokens(usage))}
          {line("Cost", ({ cost }) => costText(cost))}
          {variants.some(({ judges }) => judges.usage.input > 0) &&
            line("Judges' cost", ({ judges }) => costText(judges.cost))}
          {line("Model time a run", ({ modelTime }) => duration(modelTime))}
        </tbody>
      </table>
    </section>
  );
}

function Interval({ score, top }: { score: Mean; top: number }): ReactNode {
  const { mean, low, high } = score;
  const at = (value: number): string => `${(100 * value) / top}%`;
  return (
    <>
      <div>
        <strong>{scoreText(mean)}</strong> <small>{intervalText(score)}</small>
      </div>
      <div className="eval-scale" aria-hidden="true">
        {low !== null && high !== null && <span style={{ left: at(low), width: at(high - low) }} />}
        <i style={{ left: at(mean) }} />
      </div>
    </>
  );
}

const TONES = { better: "finished", worse: "failed", noise: "skipped" } as const;

function Verdict({ difference }: { difference: Difference }): ReactNode {
  return (
    <>
      <Badge status={TONES[difference.verdict]}>{words(verdictText(difference))}</Badge>
      <small>{differenceText(difference)}</small>
    </>
  );
}
