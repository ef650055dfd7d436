import type { ChangeEvent, FocusEvent, ReactNode } from "react";
import { clip } from "../../src/plumbing/json.js";
import { sameData } from "../../src/plumbing/same-data.js";
import { safe } from "../../src/plumbing/text.js";
import { Icon } from "../parts/icon.js";
import { choicesOf, INCOMPLETE } from "./entries.js";
import type { EntryField, Field, GroupField, ListField, TicksField } from "./fields.js";
import { hintOf, scalarText } from "./wording.js";

/** What every control needs of its form. */
export interface Surroundings {
  idOf(field: Field): string;
  faultOf(field: Field): string | undefined;
  isLocked(field: Field): boolean;
  onChange(field: Field, text: string): void;
}

interface Props<Kind extends Field = Field> {
  field: Kind;
  form: Surroundings;
}

export function Controls({ fields, form }: { fields: readonly Field[]; form: Surroundings }): ReactNode {
  return (
    <div className="fields">
      {fields.map((field) => (
        <Control key={field.key} field={field} form={form} />
      ))}
    </div>
  );
}

function Control({ field, form }: Props): ReactNode {
  if (field.kind === "entry") return <Entry field={field} form={form} />;
  const id = form.idOf(field);
  return (
    <fieldset
      id={id}
      className="field wide group"
      tabIndex={-1}
      disabled={form.isLocked(field)}
      aria-describedby={`${id}-notes`}
    >
      <legend>
        <Label field={field} />
      </legend>
      <Notes field={field} form={form} />
      {field.kind === "list" && <List field={field} form={form} />}
      {field.kind === "ticks" && <Ticks field={field} form={form} />}
      {field.kind === "group" && <Group field={field} form={form} />}
    </fieldset>
  );
}

function Label({ field }: { field: Field }): ReactNode {
  const currency = field.kind === "entry" && field.entry.money?.currency;
  const notes = [currency && `in ${currency}`, field.optional && field.given === undefined && "optional"].filter(
    Boolean,
  );
  return (
    <>
      {field.label}
      {notes.length > 0 && <small> {notes.join(", ")}</small>}
    </>
  );
}

function Notes({ field, form, children }: Props & { children?: ReactNode }): ReactNode {
  const { description } = field.schema;
  const fault = form.faultOf(field);
  const hint = hintOf(field.schema, field.kind === "entry" ? field.entry.money : undefined);
  return (
    <div id={`${form.idOf(field)}-notes`}>
      {fault && <p className="fault">{safe(fault)}</p>}
      {children}
      {hint && !fault?.includes(hint.slice(1)) && <p>{safe(hint)}</p>}
      {typeof description === "string" && <p>{safe(description)}</p>}
    </div>
  );
}

function List({ field, form }: Props<ListField>): ReactNode {
  const { rows, members, label, schema } = field;
  const change = (next: readonly number[]): void => form.onChange(field, JSON.stringify(next));
  // A new row must not take up what was typed into one that has been removed.
  const fresh = (): number => Math.max(Date.now(), ...rows.map((row) => row + 1));
  return (
    <>
      {members.map((member, index) => (
        <div className="row" key={member.key}>
          <Control field={member} form={form} />
          <button
            type="button"
            className="quiet"
            aria-label={`Remove ${member.label}`}
            onClick={() => change(rows.toSpliced(index, 1))}
          >
            <Icon name="cross" />
          </button>
        </div>
      ))}
      {rows.length < Number(schema.maxItems ?? Infinity) && (
        <button type="button" onClick={() => change([...rows, fresh()])}>
          Add to {label}
        </button>
      )}
    </>
  );
}

function Ticks({ field, form }: Props<TicksField>): ReactNode {
  const { ticked } = field;
  return (
    <div className="ticks">
      {choicesOf(field.items).map(({ value, label }) => {
        const others = ticked.filter((item) => !sameData(item, value));
        const checked = others.length < ticked.length;
        return (
          <label className="tick" key={JSON.stringify(value)}>
            <input
              type="checkbox"
              checked={checked}
              onChange={() => form.onChange(field, JSON.stringify(checked ? others : [...ticked, value]))}
            />
            {label}
          </label>
        );
      })}
    </div>
  );
}

function Group({ field, form }: Props<GroupField>): ReactNode {
  const { present, optional, members, label } = field;
  return (
    <>
      {present && <Controls fields={members} form={form} />}
      {optional && (!present || field.given === undefined || !field.stays) && (
        <button type="button" onClick={() => form.onChange(field, String(!present))}>
          {present ? "Leave out" : "Add"} {label}
        </button>
      )}
    </>
  );
}

const LONG = 40;

function Entry({ field, form }: Props<EntryField>): ReactNode {
  const { entry, text, initial, given, value, schema } = field;
  const { kind, money } = entry;
  const changed = given !== undefined && text !== initial;
  const short = schema.format !== undefined || schema.pattern !== undefined || Number(schema.maxLength) <= LONG;
  const prose = kind === "text" && (given === undefined ? !short && field.trail.length === 1 : initial.length > LONG);
  const wide = kind === "json" || prose;
  const echo = kind === "number" && value !== undefined && value !== null && scalarText(value, money);
  return (
    <div className={`field${wide ? " wide" : ""}${changed ? " changed" : ""}`}>
      <label htmlFor={form.idOf(field)}>
        <Label field={field} />
      </label>
      <Input field={field} form={form} oneLine={kind === "text" && !prose && !text.includes("\n")} />
      <Notes field={field} form={form}>
        {safe(text) !== text.replaceAll("\r\n", "\n") && (
          <p className="fault">It holds hidden characters: {safe(text)}</p>
        )}
        {echo && echo !== text && <p className="echo">{echo}</p>}
        {changed && (
          <p className="was">Was {kind === "json" ? safe(clip(initial, 80)) : clip(scalarText(given, money), 80)}</p>
        )}
        {kind === "datetime-local" && <p>In your time zone, {Intl.DateTimeFormat().resolvedOptions().timeZone}.</p>}
      </Notes>
    </div>
  );
}

function Input({ field, form, oneLine }: Props<EntryField> & { oneLine: boolean }): ReactNode {
  const { entry, text, initial, optional, schema, given } = field;
  const { kind, money } = entry;
  const [id, locked] = [form.idOf(field), form.isLocked(field)];
  const shared = {
    id,
    value: text,
    "aria-invalid": form.faultOf(field) !== undefined,
    "aria-required": !optional,
    "aria-describedby": `${id}-notes`,
    onChange: ({ target }: ChangeEvent<{ value: string } & Element>) => form.onChange(field, target.value),
  };
  if (kind === "choice")
    return (
      <select {...shared} disabled={locked}>
        {(initial === "" || optional) && <option value="">{optional ? "" : "Choose…"}</option>}
        {choicesOf(schema, given ?? field.preset).map(({ value, label }) => (
          <option key={JSON.stringify(value)} value={JSON.stringify(value)}>
            {label}
          </option>
        ))}
      </select>
    );
  if (kind === "date" || kind === "datetime-local") {
    // The browser gives "" for half a date, as it does for none.
    const check = ({ target }: FocusEvent<HTMLInputElement> | ChangeEvent<HTMLInputElement>): void =>
      form.onChange(field, target.validity.badInput ? INCOMPLETE : target.value);
    return (
      <input
        {...shared}
        type={kind}
        value={text === INCOMPLETE ? "" : text}
        readOnly={locked}
        onChange={check}
        onBlur={check}
      />
    );
  }
  const fallback =
    schema.default === undefined || schema.default === null ? undefined : scalarText(schema.default, money);
  const typing = { ...shared, readOnly: locked, placeholder: fallback && `If left blank: ${fallback}` };
  if (kind === "number") return <input {...typing} inputMode="decimal" autoComplete="off" />;
  return (
    <textarea
      {...typing}
      // Enter out of habit must not add a line to an order number or an account.
      onKeyDown={(event) => oneLine && event.key === "Enter" && !event.shiftKey && event.preventDefault()}
      rows={text.split("\n", 16).length}
      className={kind === "json" ? "code" : undefined}
      spellCheck={false}
    />
  );
}
