import { type ReactNode, useMemo, useState } from "react";
import { isObject, type Json } from "../../src/plumbing/json.js";
import { safe } from "../../src/plumbing/text.js";
import { words } from "../format.js";
import { Icon } from "./icon.js";

/** A browser stalls when it lays out megabytes of text. */
const LONGEST = 20_000;

interface ValueProps {
  value: Json | undefined;
  code?: boolean;
  /** It has a button that copies all of it. */
  copy?: boolean;
  /** How many characters are shown until more are asked for. */
  first?: number;
}

/** Data from a run. It is only ever text, with any character that could disguise it spelled out. */
export function Value({ value, code = typeof value !== "string", copy, first = LONGEST }: ValueProps): ReactNode {
  const [longest, setLongest] = useState(first);
  const text = useMemo(() => (typeof value === "string" ? value : JSON.stringify(value ?? null, null, 2)), [value]);
  return (
    <div className={code ? "value code" : "value"}>
      {copy && text !== "" && <Copy text={text} />}
      {safe(text.slice(0, longest))}
      {text.length > longest && (
        <button type="button" onClick={() => setLongest(Math.max(longest, LONGEST) * 10)}>
          Show more ({(text.length - longest).toLocaleString()} characters are hidden)
        </button>
      )}
    </div>
  );
}

/** A page that is served without TLS has no clipboard. */
export function Copy({ text, label = "Copy" }: { text: string; label?: string }): ReactNode {
  const [copied, setCopied] = useState(false);
  if (!isSecureContext) return null;
  return (
    <button
      type="button"
      className="quiet copy"
      aria-label={label}
      title={label}
      onClick={() => navigator.clipboard.writeText(text).then(() => setCopied(true))}
      onBlur={() => setCopied(false)}
    >
      <Icon name={copied ? "check" : "copy"} />
    </button>
  );
}

/** A flat object as a list that a person can read. */
export function Facts({ value }: { value: Json }): ReactNode {
  const entries = isObject(value) ? Object.entries(value) : [];
  if (entries.length === 0 || entries.length > 50) return <Value value={value} />;
  return (
    <dl className="facts">
      {entries.map(([name, field]) => (
        <div key={name}>
          <dt>{safe(words(name))}</dt>
          <dd>
            <Value value={typeof field === "object" ? field : String(field)} />
          </dd>
        </div>
      ))}
    </dl>
  );
}

export function Labelled({ label, children }: { label: ReactNode; children: ReactNode }): ReactNode {
  return (
    <div className="labelled">
      <h3>{label}</h3>
      {children}
    </div>
  );
}
