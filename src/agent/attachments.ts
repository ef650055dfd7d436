import { basename } from "node:path";
import { digestOf } from "../engine/digest.js";
import { effect, type Performed } from "../engine/effect.js";
import type { Execution } from "../engine/execution.js";
import type { Frame } from "../engine/frame.js";
import { hashOf } from "../plumbing/hash.js";
import { HoldfastError } from "../workflow/errors.js";
import { describe, isList, isObject, type Json } from "../workflow/json.js";

/** An image or a PDF, as the journal knows it. The store has its bytes, once, under `hash`. */
export type Attachment = {
  readonly name: string;
  readonly mediaType: string;
  readonly bytes: number;
  readonly hash: string;
};

/** Reads a file that a workflow may read. It throws for one of more than `limit` bytes. */
export type ReadFile = (path: string, limit: number) => Promise<Uint8Array>;

/** The formats that the vendors all take, by how they begin. A name's ending is often wrong, and vendors check. */
const SIGNATURES: readonly (readonly [mediaType: string, start: RegExp])[] = [
  ["image/png", /^\x89PNG/],
  ["image/jpeg", /^\xff\xd8\xff/],
  ["image/gif", /^GIF8[79]a/],
  ["image/webp", /^RIFF.{4}WEBP/s],
  ["application/pdf", /^(?:\xef\xbb\xbf)?\s*%PDF-/],
];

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
  const start = Buffer.from(content.subarray(0, 64)).toString("latin1");
  const [mediaType] = SIGNATURES.find(([, signature]) => signature.test(start)) ?? [];
  if (!mediaType)
    throw unfit(`${name} is not a PDF, nor a PNG, JPEG, GIF or WebP image. Convert it, or put its text in the prompt.`);
  const hash = hashOf(content);
  await store.keepContent(id, hash, content);
  return { name, mediaType, bytes: content.length, hash };
}

function unfit(message: string): HoldfastError {
  return new HoldfastError("bad_attachment", message, { final: true });
}

/** Gives the content of each of these files, in base64, which is how every vendor is sent it. */
export async function loadAttachments(
  { store }: Execution,
  files: readonly Attachment[],
): Promise<(file: Attachment) => string> {
  const contents = new Map<string, string>();
  for (const { name, hash } of files) {
    if (contents.has(hash)) continue;
    const content = await store.content(hash);
    if (!content) throw unfit(`The store no longer has ${name}: the run that attached it was pruned.`);
    contents.set(hash, Buffer.from(content).toString("base64"));
  }
  return ({ hash }) => contents.get(hash) ?? "";
}
