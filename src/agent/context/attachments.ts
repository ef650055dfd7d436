import { basename } from "node:path";
import type { Execution } from "../../kernel/execution.js";
import { digestOf } from "../../kernel/journal/digest.js";
import type { Performed } from "../../kernel/program/attempt.js";
import { effect } from "../../kernel/program/effect.js";
import type { Attachment } from "../../kernel/run.js";
import { HoldfastError } from "../../plumbing/errors.js";
import { hashOf } from "../../plumbing/hash.js";
import { describe, isList, isObject, type Json } from "../../plumbing/json.js";
import type { Frame } from "../../workflow/run/frame.js";
import { mediaTypeOf } from "./media.js";

export type { Attachment };

/** Reads a file that a workflow may read. It throws for one of more than `limit` bytes. */
export type ReadFile = (path: string, limit: number) => Promise<Uint8Array>;

/** Stores what `attach` names. Each file is an effect, so a run sees it as it first was, whatever becomes of it. */
export async function attach(frame: Frame, sources: Json, read: ReadFile): Promise<Attachment[]> {
  const files: Attachment[] = [];
  for (const [index, source] of [sources].flat(2).entries()) {
    if (source === null) continue;
    const data = isObject(source)
      ? source.data
      : typeof source === "string" && /^data:[^,]*;base64,(.*)/s.exec(source)?.[1];
    const path = typeof data === "string" ? undefined : source;
    if (isList(path) || (path !== undefined && typeof path !== "string"))
      throw unfit(`"attach" takes a path, a data: URL, { data } in base64, or a list of them, not ${describe(path)}.`);
    const name = path
      ? basename(path)
      : isObject(source) && typeof source.name === "string"
        ? source.name
        : `file-${index + 1}`;
    const perform = async (): Promise<Performed> => {
      const content = path === undefined ? Buffer.from(String(data), "base64") : await read(path, frame.limits.value);
      return { output: await keep(frame.execution, name, content) };
    };
    const request = { input: path === undefined ? { name } : { path }, digest: digestOf(source) };
    const output = await effect(frame.child(`/attach[${index}]`), {
      kind: "tool",
      name: "attach",
      ...request,
      idempotent: true,
      perform,
    });
    files.push(output as Attachment);
  }
  return files;
}

async function keep({ id, store }: Execution, name: string, content: Uint8Array): Promise<Attachment> {
  const file = attachmentOf(name, content);
  await store.keepContent(id, file.hash, content);
  return file;
}

/** It throws for a file that no model can be shown. */
export function attachmentOf(name: string, content: Uint8Array): Attachment {
  const mediaType = mediaTypeOf(content);
  if (!mediaType)
    throw unfit(`${name} is not a PDF, nor a PNG, JPEG, GIF or WebP image. Convert it, or put its text in the prompt.`);
  return { name, mediaType, bytes: content.length, hash: hashOf(content) };
}

function unfit(message: string): HoldfastError {
  return new HoldfastError("bad_attachment", message, { final: true });
}

/** Gives a file's content in base64, which is how every vendor is sent it. Undefined if the store no longer has it. */
export type LoadFile = (file: Attachment) => string | undefined;

/** Reads the files of a task, and of the tasks before it. A task cannot do without its own. */
export async function loadAttachments(
  { store }: Execution,
  own: readonly Attachment[],
  earlier: readonly Attachment[],
): Promise<LoadFile> {
  const contents = new Map<string, string>();
  const read = async (hash: string): Promise<void> => {
    const content = await store.content(hash);
    if (content) contents.set(hash, Buffer.from(content).toString("base64"));
  };
  await Promise.all(Array.from(new Set([...own, ...earlier].map(({ hash }) => hash)), read));
  const lost = own.find(({ hash }) => !contents.has(hash));
  if (lost) throw unfit(`The store no longer has ${lost.name}: the run that attached it was pruned.`);
  return ({ hash }) => contents.get(hash);
}
