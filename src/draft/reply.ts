import { type Document, isMap, parseDocument, visit } from "yaml";

/** What is wrong with a reply, in words for the model that wrote it. */
export class Faults extends Error {
  constructor(readonly faults: readonly string[]) {
    super(faults.join("\n"));
  }
}

export interface Block {
  /** What follows the fence, or stands alone on the line before it or as a first comment. */
  readonly label: string;
  readonly text: string;
}

/** The fenced blocks of a reply. One that has none is a block itself. */
export function blocksOf(reply: string): Block[] {
  const whole = reply.replaceAll("\r\n", "\n");
  const found = [...whole.matchAll(/^(?:([^`\n]*(?:`[^`\n]+`[^`\n]*)?)\n)?(`{3,})([^`\n]*)\n([\s\S]*?)^\2 *$/gm)];
  if (found.length === 0) return [{ label: "", text: `${whole.trim()}\n` }];
  return found.map(([, before = "", , info = "", text = ""]) => {
    const [heading = ""] = /^# *\S+\.(yaml|md) *\n/.exec(text) ?? [];
    return { label: [info, heading, before].join(" "), text: text.slice(heading.length) };
  });
}

export interface Reply {
  readonly name: string;
  readonly workflow: string;
  readonly agents: ReadonlyMap<string, string>;
  readonly newTools: string | undefined;
}

/** A path that the model wrote gives only a name. Where each file goes is decided here. */
export function readReply(reply: string, original: string | undefined): Reply {
  const agents = new Map<string, string>();
  let [name, workflow, newTools] = ["drafted", original, undefined as string | undefined];
  for (const { label, text } of blocksOf(reply)) {
    const [, agent] = /([A-Za-z][\w-]*)\.prompt\.md/.exec(label) ?? [];
    if (agent !== undefined) agents.set(agent, text);
    else if (/new.tools/i.test(label)) newTools = text;
    else if (/^steps:/m.test(text)) [name, workflow] = [/([A-Za-z][\w-]*)\.ya?ml/.exec(label)?.[1] ?? name, text];
  }
  if (workflow === undefined) throw new Faults(["There is no workflow: no file has `steps:` at the start of a line."]);
  return { name, workflow, agents, newTools };
}

/** A YAML map that can be edited with its comments kept. An alias or a merge could hide a call from whatever walks it. */
export function readMap(text: string, file: string): Document {
  const document = parseDocument(text);
  const faults = document.errors.slice(0, 1).map(({ message, linePos }) => {
    const line = text.split("\n")[(linePos?.[0].line ?? 0) - 1]?.trim();
    return `${file}: ${message.replace(/:?\n.*/s, "")}, in \`${line}\`. Quote a value that holds ": ", or \${…} inside { } or [ ].`;
  });
  const refuse = (): void => void faults.push(`${file}: Write values out, with no alias and no "<<".`);
  visit(document, {
    Alias: refuse,
    Scalar: (role, { source }) => (role === "key" && source === "<<" ? refuse() : undefined),
  });
  if (faults.length === 0 && !isMap(document.contents)) faults.push(`${file} must be a map.`);
  if (faults.length > 0) throw new Faults(faults);
  return document;
}

export function textOf(document: Document): string {
  return document.toString({ lineWidth: 0 });
}
