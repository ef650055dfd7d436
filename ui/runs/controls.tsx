// The controls of a filter. Each reads and writes the address.

import { type ReactNode, useState } from "react";
import { safe } from "../../src/plumbing/text.js";
import type { WorkflowView } from "../../src/server/api/views.js";
import { type Search, setSearch } from "../address.js";
import { useLoad } from "../data.js";
import { localMinute } from "../format.js";
import { Icon } from "../parts/icon.js";
import { useFilter } from "./filter.js";

/** Another filter has other pages. */
export function narrow(changes: Search): void {
  setSearch({ ...changes, after: undefined });
}

export function WorkflowSelect(): ReactNode {
  const { workflow = "" } = useFilter();
  const names = useLoad<WorkflowView[]>("v1/workflows").data?.map(({ name }) => name) ?? [];
  return (
    <select aria-label="Workflow" value={workflow} onChange={({ target }) => narrow({ workflow: target.value })}>
      <option value="">Every workflow</option>
      {[...new Set([...names, workflow])].filter(Boolean).map((name) => (
        <option key={name}>{name}</option>
      ))}
    </select>
  );
}

const PERIODS = { "1h": "Last hour", "1d": "Last 24 hours", "7d": "Last 7 days", "30d": "Last 30 days" };
const DAY = 86_400_000;

/** `usual` is the period that an address with none has. Without it, that is all time. */
export function PeriodSelect({ usual = "" }: { usual?: "" | keyof typeof PERIODS }): ReactNode {
  const { since = usual, until } = useFilter();
  const custom = until !== undefined || (since !== "" && !Object.hasOwn(PERIODS, since));
  const choose = (period: string): void =>
    narrow({ since: period === "custom" ? new Date(Date.now() - DAY).toISOString() : period, until: undefined });
  return (
    <>
      <select aria-label="Period" value={custom ? "custom" : since} onChange={({ target }) => choose(target.value)}>
        {usual === "" && <option value="">Any time</option>}
        {Object.entries(PERIODS).map(([period, text]) => (
          <option key={period} value={period}>
            {text}
          </option>
        ))}
        <option value="custom">From … to …</option>
      </select>
      {custom && (
        <>
          <TimeInput key={`from ${since}`} label="From" time={since} onChange={(since) => narrow({ since })} />
          <TimeInput key={`to ${until}`} label="To" time={until} onChange={(until) => narrow({ until })} />
        </>
      )}
    </>
  );
}

interface TimeProps {
  label: string;
  time: string | undefined;
  onChange(time: string | undefined): void;
}

/** It is typed in the browser's zone, and the address has UTC. Half a date is a date too, so it counts once it is left. */
function TimeInput({ label, time = "", onChange }: TimeProps): ReactNode {
  const date = new Date(time);
  const shown = Number.isNaN(date.getTime()) ? "" : localMinute(date);
  const [typed, setTyped] = useState(shown);
  const commit = (): void => {
    if (typed !== shown) onChange(typed ? new Date(typed).toISOString() : undefined);
  };
  return (
    <label className="time">
      {label}
      <input
        type="datetime-local"
        max="9999-12-31T23:59"
        value={typed}
        onChange={({ target }) => setTyped(target.value)}
        onBlur={commit}
        onKeyDown={({ key }) => key === "Enter" && commit()}
      />
    </label>
  );
}

/** The parts of the filter that no other control shows. */
export function Chips(): ReactNode {
  const { user, session, cause, waitsFor, label: labels = [] } = useFilter();
  const chips: [string, Search][] = [
    ...Object.entries({ user, session, cause }).flatMap(([key, value]): [string, Search][] =>
      value ? [[`${key}: ${value}`, { [key]: undefined }]] : [],
    ),
    ...(waitsFor ? [[`waits for: ${waitsFor}`, { waitsFor: undefined }] as [string, Search]] : []),
    ...labels.map((label): [string, Search] => [label, { label: labels.filter((other) => other !== label) }]),
  ];
  return chips.map(([text, without]) => (
    <button key={text} type="button" className="chip" aria-label={`Remove ${text}`} onClick={() => narrow(without)}>
      <span>{safe(text)}</span>
      <Icon name="cross" />
    </button>
  ));
}
