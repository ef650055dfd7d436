// Word and Excel files are zip archives of XML.
import { unzipSync } from "fflate";
import { Parser } from "htmlparser2";
import { refused } from "../refused.js";

export type Parts = Readonly<Record<string, Uint8Array>>;

const OLD_OFFICE = Buffer.from("d0cf11e0", "hex");

/** The XML parts of an Office file. A small archive can unpack to gigabytes, so they may total only `most` bytes. */
export function unzipOffice(bytes: Uint8Array, name: string, extension: ".docx" | ".xlsx", most: number): Parts {
  if (OLD_OFFICE.equals(bytes.subarray(0, 4))) {
    const fix = `Save it as ${extension}, with no password.`;
    throw refused("bad_document", `${name} has a password, or the format of Office 2003. ${fix}`);
  }
  let size = 0;
  let parts: Parts;
  try {
    parts = unzipSync(bytes, {
      filter(entry) {
        if (!/\.(xml|rels)$/i.test(entry.name)) return false;
        size += Math.max(entry.size, entry.originalSize);
        return size <= most;
      },
    });
  } catch (cause) {
    throw damaged(name, extension, cause);
  }
  if (size > most) throw refused("limit_value", `${name} unpacks to more than ${most} bytes. Split it.`);
  return parts;
}

export function damaged(name: string, extension: string, cause?: unknown): Error {
  const error = refused("bad_document", `${name} is damaged, or is no ${extension} file. Open it, and save it again.`);
  return Object.assign(error, { cause });
}

export interface XmlReader {
  open?(tag: string, attributes: Readonly<Record<string, string | undefined>>): void;
  text?(text: string, within: string): void;
  close?(tag: string): void;
}

const PIECE = 1 << 20;
/** The parser's time for each tag grows with the depth. */
const DEEPEST = 100;

/** Tags are given without their prefix, which each program chooses for itself. */
export function readXml(part: Uint8Array | undefined, reader: XmlReader): void {
  const open: string[] = [];
  const parser = new Parser(
    {
      onopentag(prefixed, attributes) {
        const tag = prefixed.slice(prefixed.indexOf(":") + 1);
        if (open.push(tag) > DEEPEST) throw new RangeError("The XML nests too deeply.");
        reader.open?.(tag, attributes);
      },
      ontext: (text) => reader.text?.(text, open.at(-1) ?? ""),
      onclosetag() {
        const tag = open.pop() ?? "";
        reader.close?.(tag);
      },
    },
    { xmlMode: true },
  );
  const decoder = new TextDecoder();
  for (let start = 0; part && start < part.length; start += PIECE)
    parser.write(decoder.decode(part.subarray(start, start + PIECE), { stream: true }));
  // The parser would close them itself, and half a sheet would pass for the whole.
  if (open.length > 0) throw new RangeError("The XML is cut short.");
}
