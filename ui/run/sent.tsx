import { type ReactNode, useState } from "react";
import { asText, isList, isObject, type Json, type JsonObject } from "../../src/plumbing/json.js";
import { safe } from "../../src/plumbing/text.js";
import { url } from "../api.js";
import { useLoad } from "../data.js";
import { words } from "../format.js";
import { Dialog } from "../parts/page.js";
import { Loaded } from "../parts/states.js";
import { Copy } from "../parts/value.js";
import { Data } from "./data.js";

const TITLE = "Exactly what it was sent";

interface Props {
  run: string;
  path: string;
}

type Calls = { sent?: JsonObject }[];

const callsAt = ({ run, path }: Props): string => url`v1/runs/${run}/calls?path=${path}`;

/** The prompt of a conversation's first call, as it was sent. Any messages before it are history. */
export function WholePrompt(props: Props): ReactNode {
  const calls = useLoad<Calls>(callsAt(props));
  const promptOf = ([call]: Calls): Json | undefined =>
    objectsIn(objectsIn(call?.sent?.messages).at(-1)?.content).find(({ type }) => type === "text")?.text;
  return <Loaded load={calls}>{(loaded) => <Data value={promptOf(loaded)} />}</Loaded>;
}

/** The request of the model call at a path, after clipping and compaction. */
export function Sent(props: Props): ReactNode {
  const [open, setOpen] = useState(false);
  const calls = useLoad<Calls>(open ? callsAt(props) : undefined);
  return (
    <>
      <button type="button" className="link small" onClick={() => setOpen(true)}>
        {TITLE}
      </button>
      {open && (
        <Dialog title={TITLE} onClose={() => setOpen(false)}>
          <form method="dialog" className="buttons sent-actions">
            {calls.data && <Copy label="Copy as JSON" text={JSON.stringify(calls.data[0]?.sent ?? null, null, 2)} />}
            <button type="submit">Close</button>
          </form>
          <Loaded load={calls}>{([call]) => <Request request={call?.sent ?? {}} />}</Loaded>
        </Dialog>
      )}
    </>
  );
}

function Request({ request: { system, messages, tools, ...settings } }: { request: JsonObject }): ReactNode {
  const all = [...(system ? [{ role: "system", content: system }] : []), ...objectsIn(messages)];
  const offered = objectsIn(tools);
  return (
    <>
      {all.map(({ role = "", content }, index) => (
        // biome-ignore lint/suspicious/noArrayIndexKey: a request never changes
        <div key={index} className={`said by-${role === "assistant" ? "model" : "user"}`}>
          <h3>{words(asText(role))}</h3>
          {isList(content) ? objectsIn(content).map(shownPart) : <Data value={content} />}
        </div>
      ))}
      {offered.length > 0 && (
        <details>
          <summary>Tools: {safe(offered.map(({ name }) => name).join(", "))}</summary>
          <Data value={offered} />
        </details>
      )}
      {Object.keys(settings).length > 0 && <Data label="Settings" value={settings} />}
    </>
  );
}

function objectsIn(list: Json | undefined): JsonObject[] {
  return isList(list) ? list.filter((item) => isObject(item)) : [];
}

function shownPart(part: JsonObject, key: number): ReactNode {
  const { type, text, toolName = "", input, output } = part;
  const tool = safe(asText(toolName));
  if (type === "text") return <Data key={key} value={text} />;
  if (type === "reasoning") return <Data key={key} label="Reasoning" value={text} />;
  if (type === "tool-call") return <Data key={key} label={`Calls ${tool}`} value={input} />;
  if (type === "tool-result")
    return <Data key={key} label={`Result of ${tool}`} value={(isObject(output) && output.value) || output} />;
  return <Data key={key} value={part} />;
}
