import { zipSync } from "fflate";
import { HoldfastError } from "../../plumbing/errors.js";
import { importPeer } from "../../plumbing/peer.js";
import { readHtml } from "./html.js";
import { headingText } from "./markdown.js";
import { damaged, readXml, unzipOffice } from "./zip.js";

/** The title is found by its class below. As a heading, it would be the equal of each chapter's. */
const STYLES = ["p[style-name='Title'] => p.title:fresh"];

/** A .docx file, with its tracked changes accepted. `most` is the most bytes that its XML may unpack to. */
export async function readWord(
  bytes: Uint8Array,
  name: string,
  most: number,
): Promise<{ title: string; text: string }> {
  const parts = unzipOffice(bytes, name, ".docx", most);
  const { default: mammoth } = await importPeer("mammoth", () => import("mammoth"), "Reading a Word file");
  try {
    // The library sets no limit on what it unpacks, so it is given what has been unpacked already.
    const { value: html } = await mammoth.convertToHtml(
      { buffer: Buffer.from(zipSync(parts, { level: 0 })) },
      {
        styleMap: STYLES,
        includeEmbeddedStyleMap: false,
        convertImage: mammoth.images.imgElement(async () => ({ src: "" })),
      },
    );
    const shown = /<p class="title">.*?<\/p>/.exec(html)?.[0];
    const title = shown ? readHtml(shown, name).text : titleProperty(parts["docProps/core.xml"]);
    // The library starts a list afresh after any other paragraph, so its numbers would not be the document's.
    const unnumbered = html.replace(/(?<=<\/?)ol>/g, "ul>");
    return { title: headingText(title), text: readHtml(unnumbered, name).text };
  } catch (error) {
    throw error instanceof HoldfastError ? error : damaged(name, ".docx", error);
  }
}

function titleProperty(xml: Uint8Array | undefined): string {
  let title = "";
  readXml(xml, {
    text(text, within) {
      if (within === "title") title += text;
    },
  });
  return title;
}
