import { readFileSync } from "node:fs";
import { extname } from "node:path";
import * as z from "zod";
import { own } from "../../../plumbing/json.js";
import { decodeText } from "../../../plumbing/text.js";
import { Worded } from "../../call/reply.js";
import { documentFormat, LARGEST, readDocument } from "../../documents/document.js";
import { encodingArgument, textOf } from "../../documents/text.js";
import { refused } from "../../refused.js";
import { builtin } from "../builtin.js";
import { pathArgument, rootArgument, workspaceOf } from "./workspace.js";
import { ownFilesGate, write, writtenSchema } from "./write.js";

const MEDIA_TYPES: Readonly<Record<string, string>> = {
  ".png": "image/png",
  ".jpg": "image/jpeg",
  ".jpeg": "image/jpeg",
  ".gif": "image/gif",
  ".webp": "image/webp",
};

const MOST_LINES_FOR_MODEL = 2000;

export const readFile = builtin({
  name: "read_file",
  description: "Reads a text file or the text of a PDF or Word file, or shows an image.",
  input: z.strictObject({
    path: pathArgument,
    offset: z.int().positive().optional().describe("The first line to read, from 1."),
    limit: z.int().positive().optional().describe("The most lines to read."),
    page: z.int().positive().optional().describe("The one page of a PDF to read, from 1."),
    tags: z.boolean().optional().describe("False gives an HTML file's text. Default: its source, tags and all."),
    encoding: encodingArgument,
    root: rootArgument,
  }),
  reserved: ["root"],
  output: z.union([
    z.string(),
    z.object({ text: z.string(), media: z.array(z.object({ mediaType: z.string(), data: z.string() })) }),
  ]),
  idempotent: true,
  async run(args, call) {
    const { frame, use } = call;
    const named = documentFormat(args.path);
    // HTML is edited by its source, so that is what is read unless the call says otherwise.
    const format = named === "text" || (named === "html" && args.tags !== false) ? undefined : named;
    const mediaType = own(MEDIA_TYPES, extname(args.path).toLowerCase());
    // Some models fill in every argument, so one that is given its plainest value asks for nothing.
    const asksForPage = args.page !== undefined && (args.page > 1 || use.by === "step");
    const asksForEncoding = args.encoding !== undefined && !/^utf-?8$/i.test(args.encoding);
    if (asksForPage && format !== "pdf") {
      const fix = mediaType ? 'Remove "page".' : `For a part of ${args.path}, give "offset" and "limit".`;
      throw refused("bad_arguments", `Only a PDF has pages. ${fix}`);
    }
    if (asksForEncoding && (format === "pdf" || format === "word"))
      throw refused(
        "bad_arguments",
        `${args.path} has its own encoding, as every PDF or Word file does. Remove "encoding".`,
      );
    const forText = { offset: (args.offset ?? 1) > 1, limit: args.limit !== undefined, encoding: asksForEncoding };
    const unfit = Object.entries(forText).flatMap(([name, given]) => (mediaType && given ? `"${name}"` : []));
    if (unfit.length > 0 && use.by === "step")
      throw refused("bad_arguments", `${args.path} is an image, which is read whole. Remove ${unfit.join(" and ")}.`);
    const { path, offset = 1, limit = use.by === "model" ? MOST_LINES_FOR_MODEL : Infinity } = args;
    const workspace = workspaceOf(call, args.root);
    // A document's text is far smaller than its file, and `limits.value` holds for the result all the same.
    const bytes = await workspace.bytes(path, Math.max(frame.limits.value, format ? LARGEST[format] : 0));
    if (mediaType) {
      const note = unfit.length > 0 ? `\n(This is the whole image. Only text takes ${unfit.join(" and ")}.)` : "";
      return new Worded({ text: path, media: [{ mediaType, data: bytes.toString("base64") }] }, path + note);
    }
    const text = format ? (await readDocument(bytes, { ...args, format }, args.page)).text : await textOf(bytes, args);
    if (offset === 1 && limit === Infinity) return text;
    const lines = text.split(/(?<=\n)/);
    if (offset > lines.length) throw refused("bad_arguments", `${path} has only ${lines.length} lines.`);
    const last = offset - 1 + limit;
    const part = lines.slice(offset - 1, last).join("");
    if (use.by === "step" || last >= lines.length) return part;
    return new Worded(part, `${part}\n(Lines ${offset} to ${last} of ${lines.length}. Give "offset" to read on.)`);
  },
});

export const writeFile = builtin({
  name: "write_file",
  description: "Writes a text file, making its folders. It replaces the file unless told to append.",
  input: z.strictObject({
    path: pathArgument,
    content: z.string().describe("The text to write."),
    append: z.boolean().optional().describe("Adds to the end of the file."),
    root: rootArgument,
  }),
  reserved: ["root"],
  output: writtenSchema,
  idempotent: ({ append }) => append !== true,
  wait: ownFilesGate,
  run: (args, call) => write(args, args.content, call, args.append),
});

export const editFile = builtin({
  name: "edit_file",
  description: "Replaces exact text in a file. The text must occur once, unless replace_all is set.",
  input: z.strictObject({
    path: pathArgument,
    old_string: z.string().min(1).describe("The text to replace, exactly as it is in the file."),
    new_string: z.string().describe("What to put in its place."),
    replace_all: z.boolean().optional().describe("Replaces every occurrence."),
    root: rootArgument,
  }),
  reserved: ["root"],
  output: z.object({ path: z.string(), replaced: z.number() }),
  idempotent: false,
  wait: ownFilesGate,
  run(args, call) {
    const workspace = workspaceOf(call, args.root);
    const bytes = readFileSync(workspace.fitting(args.path, call.frame.limits.value));
    const mark = bytes.toString("utf8", 0, 3) === "\uFEFF" ? "\uFEFF" : "";
    const text = decodeText(bytes, args.path);
    // Models write \n whatever the file has.
    const windows = text.includes("\r\n") && !/(?<!\r)\n/.test(text);
    const spelled = (part: string): string => (windows ? part.replace(/\r?\n/g, "\r\n") : part);
    const pieces = text.split(spelled(args.old_string));
    const replaced = pieces.length - 1;
    if (replaced === 0)
      throw refused("no_match", `old_string is not in ${args.path}. Read the file, and copy the text exactly.`);
    if (replaced > 1 && !args.replace_all) {
      const fix = "Include more of the text around it, or set replace_all.";
      throw refused("many_matches", `old_string occurs ${replaced} times in ${args.path}. ${fix}`);
    }
    return { path: write(args, mark + pieces.join(spelled(args.new_string)), call).path, replaced };
  },
});
