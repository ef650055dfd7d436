import { type ReactNode, useState } from "react";
import type { Overview, Span } from "../../src/store/search/summary.js";
import { Panel } from "../parts/page.js";
import { spanText, tickText } from "./period.js";

type Bucket = Overview["buckets"][number];

export interface Series {
  readonly name: string;
  /** The class that colours it. */
  readonly tone: string;
  value(bucket: Bucket): number;
}

interface Props {
  title: string;
  overview: Overview;
  /** From the bottom of a column. */
  series: readonly Series[];
  /** The series stand one before the other. By default they are stacked. */
  overlaid?: boolean;
  format(value: number): string;
  /** The address of the runs behind a column. */
  linkOf(span: Span): string;
}

const TICKS = 4;

/** A column for each bucket. Each is a link, whose name says in words what it shows. */
export function Chart({ title, overview, series, overlaid, format, linkOf }: Props): ReactNode {
  const [pointed, setPointed] = useState<string>();
  const columns = overview.buckets.map((bucket) => {
    const parts = series.map((one) => ({ ...one, value: one.value(bucket) })).filter(({ value }) => value > 0);
    const values = parts.map(({ value }) => value);
    const height = overlaid ? Math.max(0, ...values) : values.reduce((sum, value) => sum + value, 0);
    const text = `${spanText(bucket)}: ${parts.map(({ name, value }) => `${format(value)} ${name}`).join(", ")}`;
    return { since: bucket.since, until: bucket.until, parts, height, text };
  });
  const top = Math.max(0, ...columns.map(({ height }) => height));
  const period = Date.parse(overview.until) - Date.parse(columns[0]?.since ?? overview.since);
  const legend = series.map(({ name, tone }) => (
    <span key={name} className={`key ${tone}`}>
      {name}
    </span>
  ));
  return (
    <Panel title={title}>
      <div className="chart">
        <small className="legend">{columns.find(({ since }) => since === pointed)?.text ?? legend}</small>
        <small className="axis" aria-hidden="true">
          <span>{top > 0 && format(top)}</span>
          <span>0</span>
        </small>
        <div className={overlaid ? "plot overlaid" : "plot"}>
          {columns.map(({ since, until, parts, text }) =>
            parts.length === 0 ? (
              <span key={since} />
            ) : (
              <a
                key={since}
                href={linkOf({ since, until })}
                aria-label={text}
                onPointerEnter={() => setPointed(since)}
                onFocus={() => setPointed(since)}
                onPointerLeave={() => setPointed(undefined)}
                onBlur={() => setPointed(undefined)}
              >
                {parts.map(({ name, tone, value }) => (
                  <span key={name} className={tone} style={{ height: `${(100 * value) / top}%` }} />
                ))}
              </a>
            ),
          )}
        </div>
        <small className="ticks" aria-hidden="true">
          {columns.map(({ since }, index) => (
            <span key={since}>
              {index % Math.ceil(columns.length / TICKS) === 0 && <span>{tickText(since, period)}</span>}
            </span>
          ))}
        </small>
      </div>
    </Panel>
  );
}
