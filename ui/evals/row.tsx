import type { ReactNode } from "react";
import type { JsonObject } from "../../src/plumbing/json.js";
import { scoreText } from "../../src/plumbing/score-text.js";
import { safe } from "../../src/plumbing/text.js";
import type { RowResult, TrialResult } from "../../src/schema/eval-results.js";
import { url } from "../api.js";
import { count } from "../format.js";
import { Panel } from "../parts/page.js";
import { Badge } from "../parts/states.js";
import { Facts, Value } from "../parts/value.js";

/** One row of the data, and beneath it what each variant made of it. */
export function Row({ result: { number, run, row, variants } }: { result: RowResult }): ReactNode {
  const baseline = variants[0]?.scores ?? {};
  return (
    <Panel title={`Row ${number}`} aside={run && <a href={url`#/runs/${run}`}>Recorded run {run}</a>}>
      <div className="padded">
        <Facts value={run === null ? row : labelsOf(row)} />
      </div>
      <div className="eval-variants">
        {variants.map(({ name, scores, repeats }) => (
          <div key={name}>
            <h3>{name}</h3>
            <div className="buttons">
              {Object.entries(scores).map(([score, value]) => (
                <Score key={score} name={score} value={value} baseline={baseline[score] ?? value} />
              ))}
            </div>
            {[...repeats.entries()].map(([repeat, trial]) => (
              <Trial key={repeat} trial={trial} title={repeats.length > 1 && `Repeat ${repeat + 1}`} />
            ))}
          </div>
        ))}
      </div>
    </Panel>
  );
}

/** The rest of a recorded run is on its own page. */
function labelsOf({ inputs = null, answers = null, output = null }: JsonObject): JsonObject {
  return { inputs, answers, output };
}

function Score({ name, value, baseline }: { name: string; value: number; baseline: number }): ReactNode {
  const text = `${name} ${scoreText(value)}`;
  if (value === baseline) return <span className="badge">{text}</span>;
  return (
    <Badge status={value > baseline ? "finished" : "failed"}>
      {text}, {value > baseline ? "up" : "down"} from {scoreText(baseline)}
    </Badge>
  );
}

function Trial({
  trial: { output, error, calls, scores },
  title,
}: {
  trial: TrialResult;
  title: string | false;
}): ReactNode {
  return (
    <>
      {title && <small>{title}</small>}
      {error ? (
        <p className="eval-error">{safe(`Failed with ${error.code}. ${error.message}`)}</p>
      ) : (
        <Value value={output} />
      )}
      {Object.entries(scores).map(([name, { reason, error }]) =>
        error === undefined ? (
          reason && <small key={name}>{safe(`${name}: ${reason}`)}</small>
        ) : (
          <p key={name} className="eval-error">
            {safe(`The score ${name} failed. ${error}`)}
          </p>
        ),
      )}
      {calls.length > 0 && (
        <details>
          <summary>{count(calls.length, "tool call")}</summary>
          <Value value={calls.map(({ tool, args }) => `${tool} ${JSON.stringify(args)}`).join("\n")} />
        </details>
      )}
    </>
  );
}
