import type { JsonObject } from "../../workflow/json.js";
import { callsIn, MARKUP, type Offer, type Reading, readBare, readMarkup, type TextCall } from "./call-syntax.js";
import { pythonCalls } from "./python-calls.js";
import { withoutReasoning } from "./reasoning.js";
import { lineBefore, matchAt } from "./scan.js";

/** A tool's name, or its name and the JSON Schema of its arguments. */
export type OfferedName = string | { readonly name: string; readonly inputSchema?: JsonObject | undefined };

/** Calls with nothing but separators between them. */
interface Group {
  readonly start: number;
  end: number;
  /** How the first of them is written. */
  readonly style: "markup" | "bare" | "fenced";
  readonly calls: (TextCall | undefined)[];
}

export interface TextCalls {
  readonly calls: TextCall[];
  /** The reply without its calls and its reasoning. */
  readonly prose: string;
  /** Why a call that the model clearly meant cannot run. */
  readonly fault: string | undefined;
  /** The tools that plain JSON names after prose which does not say whether it is a call or an example. */
  readonly doubtful: string[];
}

/** The calls that a model wrote as text. Examples, drafts in its reasoning and tools that were not offered give none. */
export function extractToolCalls(text: string, tools: Iterable<OfferedName>): TextCall[] {
  return readTextCalls(text, tools).calls;
}

export function readTextCalls(reply: string, tools: Iterable<OfferedName>): TextCalls {
  const offer: Offer = new Map(
    Array.from(tools, (tool) => (typeof tool === "string" ? [tool, undefined] : [tool.name, tool.inputSchema])),
  );
  const text = withoutReasoning(reply).trim();
  const calls: TextCall[] = [];
  const python = callsIn(pythonCalls(text), false);
  const whole: Group = { start: 0, end: text.length, style: "markup", calls: python };
  let fault: string | undefined;
  let doubtful: string[] = [];
  let prose = "";
  let from = 0;
  for (const group of python.some(Boolean) ? [whole] : groupsIn(text, offer, false)) {
    if (isShown(group, text)) continue;
    const lead = text.slice(0, group.start);
    if (group.style !== "markup" && lead && !isAnnouncement(lead)) {
      doubtful = group.calls.flatMap((call) => (call && offer.has(call.name) ? call.name : []));
      const standsApart = group.style === "bare" && lineBefore(text, group.start) === "";
      if (!standsApart && !INTENDS.test(sentenceBefore(text, group.start))) continue;
    }
    for (const call of group.calls) {
      if (call && offer.has(call.name)) calls.push(call);
      else if (group.style === "markup")
        fault ??= call ? `There is no tool "${call.name}".` : "The reply's tool call is not well formed.";
    }
    prose += text.slice(from, group.start);
    from = group.end;
  }
  return { calls, prose: (prose + text.slice(from)).trim(), fault, doubtful };
}

const MARKS = new RegExp(
  String.raw`(?<markup>${MARKUP})|(?<fence>\x60{3,}|~{3,})|\x60[^\x60\n]+\x60(?!\x60)|(?<json>[{[])`,
  "g",
);
const SEPARATORS = /[\s;,]*/y;

function groupsIn(text: string, offer: Offer, fenced: boolean): Group[] {
  const groups: Group[] = [];
  const marks = new RegExp(MARKS);
  let joinAt = -1;
  for (let mark = marks.exec(text); mark; mark = marks.exec(text)) {
    const { markup, fence, json } = mark.groups ?? {};
    const start = mark.index;
    let reading: Reading | undefined;
    if (markup) reading = readMarkup(text, start, offer);
    else if (json) reading = readBare(text, start);
    else if (fence && !fenced) reading = readFence(text, start, fence, offer);
    if (!reading) continue;
    marks.lastIndex = reading.end;
    const open = start === joinAt ? groups.at(-1) : undefined;
    if (!markup && !reading.calls.some(Boolean)) continue;
    const group = open ?? { start, end: start, style: markup ? "markup" : json ? "bare" : "fenced", calls: [] };
    if (!open) groups.push(group);
    for (const call of reading.calls) group.calls.push(call);
    group.end = reading.end;
    joinAt = reading.end + (matchAt(SEPARATORS, text, reading.end)?.[0].length ?? 0);
  }
  return groups;
}

/** A fence holds calls only if it holds nothing else. One inside a JSON string is not at the end of its line. */
function readFence(text: string, start: number, fence: string, offer: Offer): Reading {
  const closing = new RegExp(`(?<![\`~])${fence.slice(0, 16)}[\`~]*[ \\t]*\\r?$`, "gm");
  const closer = matchAt(closing, text, start + fence.length);
  const inside = text
    .slice(start + fence.length, closer?.index)
    .replace(/^[\w-]*/, "")
    .trim();
  const [group] = groupsIn(inside, offer, true);
  const whole = group?.start === 0 && group.end === inside.length;
  return { end: closer ? closing.lastIndex : text.length, calls: whole ? group.calls : [] };
}

const ILLUSTRATES =
  /\b(?:examples?|e\.g|instance|samples?|would|could|might|such as|like(?: this| so)?(?=:)|looks? like|format|syntax|template|how (?:to|you|a|an|it)|you (?:can|may|write|send)|never|not|don't|won't|said|says|wrote|earlier)\b/i;
const INTENDS = /\b(?:I['’]ll|I will|I['’]m going to|let me|let['’]s|calling|checking)\b/i;
const DISOWNS = /\b(?:example|illustrat\w+|(?:not|n't) (?:yet |actually )?(?:sent|send|run|call\w*|execut\w+))\b/i;
const REST_OF_LINE = /[ \t;.]*(?:\r?\n|$)/y;

/** Whether a model is showing these calls: the words around them say so, or they are plain JSON and the reply goes on. */
function isShown({ start, end, style }: Group, text: string): boolean {
  if (lineBefore(text, start).startsWith(">") || !matchAt(REST_OF_LINE, text, end)) return true;
  const sentence = sentenceBefore(text, start);
  if (style !== "markup") return text.length - end > 1 || ILLUSTRATES.test(sentence);
  const introduced = !/[.!?]$/.test(sentence) || /\bexample\b/i.test(sentence);
  return (introduced && ILLUSTRATES.test(sentence)) || DISOWNS.test(text.slice(end, end + 200));
}

function sentenceBefore(text: string, start: number): string {
  const lead = text.slice(Math.max(0, start - 300), start).trimEnd();
  return lead.split(/(?<!e\.g)[.!?]\s+|\n/).at(-1) ?? "";
}

const ANNOUNCEMENT =
  /^(?:(?:sure|ok(?:ay)?|certainly|of course|now|first|next)[,.!]? )?(?:I['’]ll|I will|I['’]m going to|let me) (?:now |first )?(?:call|use|run|check|look|search|find|fetch|get|read|list|query|calculate)\b(?:[^.!?:\n]|\.(?=\S)){0,200}[.:]?$/i;
const PUTS_OFF = /\b(?:if|unless|once|when|after|until|as soon as|later|tomorrow|show|demonstrate|explain)\b/i;

/** Whether prose is one sentence that says a call is being made. It lists what counts, so unknown words leave a doubt. */
function isAnnouncement(prose: string): boolean {
  return ANNOUNCEMENT.test(prose.trim()) && !PUTS_OFF.test(prose);
}
