// A call's arguments, or what a question shows, for someone who does not read JSON.
import type { ReactNode } from "react";
import { isList, isObject, type Json, type JsonObject, own, sizeOf } from "../../src/plumbing/json.js";
import { sameData } from "../../src/plumbing/same-data.js";
import { type Money, moneyOf } from "../../src/schema/money.js";
import { memberSchema, plainSchema } from "../../src/schema/plain.js";
import { labelOf, scalarText } from "../forms/wording.js";
import { Value } from "../parts/value.js";

/** A value with all that it takes to read it. */
interface Described {
  readonly value: Json | undefined;
  readonly schema: JsonObject;
  readonly root: JsonObject;
  readonly siblings: JsonObject;
}

function described(value: Json | undefined, root: JsonObject = {}): Described {
  return { value, schema: plainSchema(root, root), root, siblings: {} };
}

function memberOf({ value, schema, root, siblings }: Described, key: string | number): Described {
  const inner = isList(value) ? value[Number(key)] : isObject(value) ? own(value, String(key)) : undefined;
  return { value: inner, schema: memberSchema(schema, key, root), root, siblings: isObject(value) ? value : siblings };
}

const money = ({ schema, siblings }: Described): Money | undefined => moneyOf(schema, siblings);

/** A browser stalls when it lays out more. */
const LARGEST = 20_000;

export function Details({ value, schema }: { value: Json; schema?: JsonObject | undefined }): ReactNode {
  return (
    <div className="details">
      <Part of={described(value, schema)} />
    </div>
  );
}

function Part({ of }: { of: Described }): ReactNode {
  const { value } = of;
  const many = typeof value === "object" && value !== null && Object.keys(value).length > 200;
  if (many || (!isObject(value) && sizeOf(value, LARGEST) >= LARGEST)) return <Value value={value} />;
  if (isList(value) && value.length > 0)
    return (
      <ol>
        {[...value.keys()].map((index) => (
          <li key={index}>
            <Part of={memberOf(of, index)} />
          </li>
        ))}
      </ol>
    );
  if (!isObject(value) || Object.keys(value).length === 0) {
    const empty = typeof value === "object" && value !== null;
    return <span className={money(of) && "amount"}>{empty ? "None" : scalarText(value, money(of))}</span>;
  }
  return (
    <dl>
      {Object.keys(value).map((name) => {
        const member = memberOf(of, name);
        return (
          <div key={name}>
            <dt>{labelOf(name, member.schema, money(member))}</dt>
            <dd>
              <Part of={member} />
            </dd>
          </div>
        );
      })}
    </dl>
  );
}

interface Change {
  readonly labels: readonly string[];
  readonly from: Described;
  readonly to: Described;
}

/** The smallest parts that read differently. An amount whose currency has changed is one. */
function changesIn(from: Described, to: Described, labels: readonly string[]): Change[] {
  const [before, after] = [from.value, to.value];
  if (isObject(before) && isObject(after))
    return Object.keys({ ...before, ...after }).flatMap((name) => {
      const member = memberOf(to, name);
      return changesIn(memberOf(from, name), member, [...labels, labelOf(name, member.schema, money(member))]);
    });
  if (isList(before) && isList(after) && before.length === after.length)
    return before.flatMap((_, index) =>
      changesIn(memberOf(from, index), memberOf(to, index), [...labels, `${index + 1}`]),
    );
  return sameData(before, after) && money(from)?.currency === money(to)?.currency ? [] : [{ labels, from, to }];
}

/** A slip of one digit is a factor of ten. */
function warningOf({ from: { value: from }, to: { value: to } }: Change): string | undefined {
  if (typeof from !== "number" || typeof to !== "number" || from === 0 || to === 0) return undefined;
  if (to / from < 0) return "Its sign has changed.";
  if (to / from >= 2)
    return `That is ${Number.isInteger(to / from) ? "" : "over "}${scalarText(Math.floor(to / from))} times as much.`;
  return to / from <= 0.1 ? "That is a tenth as much, or less." : undefined;
}

/** Each edit as "Amount from … to …". */
export function Changes({
  from,
  to,
  schema,
}: {
  from: JsonObject;
  to: JsonObject;
  schema: JsonObject | undefined;
}): ReactNode {
  const changes = changesIn(described(from, schema), described(to, schema), []);
  if (changes.length === 0) return <p>Nothing differs now.</p>;
  return (
    <ul className="changes details">
      {changes.map((change, index) => (
        // biome-ignore lint/suspicious/noArrayIndexKey: two fields may have one title
        <li key={index}>
          <strong>{change.labels.join(" › ")}</strong> from{" "}
          <div className="from">
            <Part of={change.from} />
          </div>{" "}
          to{" "}
          <div className="to">
            <Part of={change.to} />
          </div>
          {warningOf(change) && <p className="warning">{warningOf(change)}</p>}
        </li>
      ))}
    </ul>
  );
}
