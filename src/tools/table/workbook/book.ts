// The parts of an .xlsx file that its sheets share. The libraries that read such files give an empty cell for #DIV/0!
// and for a formula with no result, and miss the 1904 system as LibreOffice writes it, so the XML is read here.
import { posix } from "node:path";
import { own } from "../../../plumbing/json.js";
import { type Parts, readXml } from "../../documents/zip.js";
import type { DateSystem } from "../cells.js";
import { type NumberFormat, numberFormat } from "./formats.js";

export interface Book {
  readonly sheets: readonly { readonly name: string; readonly hidden: boolean; readonly xml: Uint8Array }[];
  readonly system: DateSystem;
  /** The program that wrote it left its formulas for the next one to calculate. */
  readonly uncalculated: boolean;
  readonly strings: readonly string[];
  /** By the number of a cell's style. */
  readonly formats: readonly NumberFormat[];
}

export const isTrue = (value: string | undefined): boolean => value === "1" || value === "true";

/** Undefined if the parts hold no workbook. */
export function readBook(parts: Parts): Book | undefined {
  const main = linksOf(parts, "").find(({ type }) => type === "officeDocument");
  if (!main) return undefined;
  const links = linksOf(parts, main.path);
  const linked = (wanted: string) => links.find(({ type }) => type === wanted)?.xml;
  const sheets: Book["sheets"][number][] = [];
  let system: DateSystem = 1900;
  let uncalculated = false;
  readXml(main.xml, {
    open(tag, attributes) {
      if (tag === "workbookPr" && isTrue(attributes.date1904)) system = 1904;
      if (tag === "calcPr") uncalculated = isTrue(attributes.fullCalcOnLoad);
      if (tag !== "sheet") return;
      const [, id] = Object.entries(attributes).find(([key]) => key.endsWith(":id")) ?? [];
      const { name = "", state = "visible" } = attributes;
      const xml = links.find((link) => link.id === id && link.type === "worksheet")?.xml;
      if (xml) sheets.push({ name: unescaped(name), hidden: state !== "visible", xml });
    },
  });
  if (sheets.length === 0) return undefined;
  const [strings, formats] = [stringsOf(linked("sharedStrings")), formatsOf(linked("styles"))];
  return { sheets, system, uncalculated, strings, formats };
}

/** The parts that one part refers to. The empty path stands for the file itself. */
function linksOf(parts: Parts, from: string) {
  const { dir, base } = posix.parse(from);
  const links: { id: string; type: string; path: string; xml: Uint8Array | undefined }[] = [];
  readXml(own(parts, posix.join(dir, "_rels", `${base}.rels`)), {
    open(_tag, { Id: id = "", Type: type = "", Target: target = "" }) {
      const path = posix.resolve("/", dir, target).slice(1);
      links.push({ id, type: posix.basename(type), path, xml: own(parts, path) });
    },
  });
  return links;
}

function stringsOf(xml: Uint8Array | undefined): string[] {
  const strings: string[] = [];
  let text = "";
  // `rPh` holds how Japanese text is pronounced.
  let phonetic = false;
  readXml(xml, {
    open(tag) {
      phonetic ||= tag === "rPh";
    },
    text(piece, within) {
      if (within === "t" && !phonetic) text += piece;
    },
    close(tag) {
      if (tag === "rPh") phonetic = false;
      if (tag !== "si") return;
      strings.push(unescaped(text));
      text = "";
    },
  });
  return strings;
}

function formatsOf(xml: Uint8Array | undefined): NumberFormat[] {
  const codes = new Map<string, string | undefined>();
  const formats: NumberFormat[] = [];
  let ofCells = false;
  readXml(xml, {
    open(tag, { numFmtId: id = "0", formatCode }) {
      ofCells ||= tag === "cellXfs";
      if (tag === "numFmt") codes.set(id, formatCode);
      if (tag === "xf" && ofCells) formats.push(numberFormat(Number(id), codes.get(id)));
    },
    close(tag) {
      if (tag === "cellXfs") ofCells = false;
    },
  });
  return formats;
}

/** A character that XML cannot hold is written as `_x000D_`. */
export function unescaped(text: string): string {
  return text
    .replace(/_x([\da-f]{4})_/gi, (_written, code) => String.fromCharCode(Number.parseInt(code, 16)))
    .replace(/\r\n?/g, "\n");
}
