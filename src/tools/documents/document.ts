// The one way from a file's bytes to its text, for every tool and for memory.
import { extname } from "node:path";
import { own } from "../../plumbing/json.js";
import { decodeText } from "../../plumbing/text.js";
import { refused } from "../refused.js";
import { type Document, titleOf } from "./markdown.js";
import { markupOf } from "./text.js";

export type DocumentFormat = "pdf" | "word" | "html" | "text";

export interface DocumentFile {
  /** What an error calls it. */
  readonly path: string;
  readonly format: DocumentFormat;
  /** Of HTML. Default: the one that it declares, else UTF-8. */
  readonly encoding?: string | undefined;
}

const FORMATS: Readonly<Record<string, DocumentFormat>> = {
  ...{ pdf: "pdf", docx: "word", html: "html", htm: "html", xhtml: "html" },
  ...{ md: "text", mdx: "text", markdown: "text", txt: "text", rst: "text", adoc: "text" },
};

export const FORMAT_NAMES = "PDF, Word, HTML, Markdown or text";

/** In bytes. Most of a large PDF or Word file is pictures. */
export const LARGEST: Readonly<Record<DocumentFormat, number>> = { pdf: 256e6, word: 256e6, html: 32e6, text: 32e6 };

/** Undefined if the name is not that of a document. */
export function documentFormat(path: string): DocumentFormat | undefined {
  const extension = extname(path).slice(1).toLowerCase();
  // Its reader says what to do with an old file, and some that are named so are not old.
  return extension === "doc" ? "word" : own(FORMATS, extension);
}

/** The document can be read until `use` ends. */
export async function withDocument<T>(
  bytes: Uint8Array,
  file: DocumentFile,
  use: (document: Document) => Promise<T>,
): Promise<T> {
  if (file.format === "pdf") return (await import("./pdf.js")).withPdf(bytes, file.path, use);
  const { title, text } = await converted(bytes, file);
  return use({ title: title || titleOf(text), pages: 1, page: async () => text });
}

async function converted(bytes: Uint8Array, file: DocumentFile): Promise<{ title?: string; text: string }> {
  if (file.format === "word") return (await import("./word.js")).readWord(bytes, file.path, LARGEST.text);
  if (file.format === "html") return (await import("./html.js")).readHtml(await markupOf(bytes, file), file.path);
  return { text: decodeText(bytes, file.path).replace(/\r\n?/g, "\n") };
}

/** All of a document's text, or that of one page. Each page of a PDF begins with its number, so that it can be cited. */
export function readDocument(
  bytes: Uint8Array,
  file: DocumentFile,
  only?: number,
): Promise<{ title: string | undefined; text: string }> {
  return withDocument(bytes, file, async ({ title, pages, page }) => {
    if (file.format !== "pdf") return { title, text: await page(1) };
    if (only !== undefined && only > pages) throw refused("bad_arguments", `${file.path} ends at page ${pages}.`);
    let [text, hasText] = ["", false];
    for (let number = only ?? 1; number <= (only ?? pages); number++) {
      const content = await page(number);
      hasText ||= content !== "";
      text += `[Page ${number} of ${pages}]\n${content || "(no text)"}\n\n`;
      if (text.length > LARGEST.text)
        throw refused("limit_value", `${file.path} has more than ${LARGEST.text} characters. Read it by the page.`);
    }
    if (!hasText && only === undefined) throw noText(file.path);
    return { title, text: text.trimEnd() };
  });
}

export function noText(path: string): Error {
  return refused(
    "no_text",
    `${path} has no text. If it holds pictures of pages, put it through OCR first, as with ocrmypdf.`,
  );
}
