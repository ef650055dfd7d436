import { setImmediate } from "node:timers/promises";
import { messageOf } from "../../plumbing/errors.js";
import { importPeer } from "../../plumbing/peer.js";
import { refused } from "../refused.js";
import { type Document, headingText, sectionsOf } from "./markdown.js";
import { markdownOf } from "./pdf-layout.js";
import { type Run, runsOf } from "./pdf-runs.js";

/** Later majors need Node 24, and do not tell npm so. */
const UNPDF = "unpdf@1";
/** The size of a document's ordinary text is judged from this many pages, spread through it. */
const SAMPLED_PAGES = 8;
/** PDF.js keeps the fonts and objects that it has read, until it is told to drop them. */
const PAGES_BETWEEN_CLEANUPS = 200;
/** What programs put in place of a title. */
const NO_TITLE = /^\(?(untitled|unspecified|about:blank|microsoft \w+ - )|\.(docx?|odt|pdf|dvi|tex|indd|html?)$/i;

export async function withPdf<T>(bytes: Uint8Array, name: string, use: (document: Document) => Promise<T>): Promise<T> {
  const { getDocumentProxy, getResolvedPDFJS } = await importPeer(
    "unpdf",
    () => import("unpdf"),
    "Reading a PDF",
    UNPDF,
  );
  await getResolvedPDFJS().catch((error: unknown) => {
    throw refused("missing_package", `This unpdf needs a newer Node. Run: npm install ${UNPDF}\n${messageOf(error)}`);
  });
  const unreadable = (error: unknown): never => {
    const locked = error instanceof Error && error.name === "PasswordException";
    const fault = locked ? "has a password. Save a copy with none." : `is damaged, or is no PDF. ${messageOf(error)}`;
    throw refused("bad_document", `${name} ${fault}`);
  };
  // PDF.js takes the bytes for its own, so it gets a copy.
  const pdf = await getDocumentProxy(new Uint8Array(bytes), { verbosity: 0, isEvalSupported: false }).catch(unreadable);
  const runsOn = async (number: number): Promise<Run[]> => {
    // It works in promises alone, which would keep timers from running, and so leases from being renewed.
    await setImmediate();
    if (number % PAGES_BETWEEN_CLEANUPS === 0) await pdf.cleanup();
    const page = await pdf.getPage(number);
    return runsOf(await page.getTextContent().finally(() => page.cleanup()));
  };
  try {
    const sampled = new Map<number, Run[]>();
    for (let number = 1; number <= pdf.numPages; number += Math.ceil(pdf.numPages / SAMPLED_PAGES))
      sampled.set(number, await runsOn(number).catch(unreadable));
    const size = commonestSize([...sampled.values()].flat());
    const page = async (number: number): Promise<string> =>
      markdownOf(sampled.get(number) ?? (await runsOn(number).catch(unreadable)), size);

    const { info } = await pdf.getMetadata().catch(unreadable);
    const written = "Title" in info ? headingText(String(info.Title)) : "";
    const title = written !== "" && !NO_TITLE.test(written) ? written : largestHeading(await page(1));
    return await use({ title, pages: pdf.numPages, page });
  } finally {
    await pdf.loadingTask.destroy();
  }
}

/** Code is often set smaller than the text around it, which would make headings of that. */
function commonestSize(runs: readonly Run[]): number {
  const prose = runs.some(({ monospace }) => !monospace) ? runs.filter(({ monospace }) => !monospace) : runs;
  const characters = new Map<number, number>();
  for (const { size, text } of prose) characters.set(size, (characters.get(size) ?? 0) + text.length);
  return [...characters].sort((a, b) => b[1] - a[1])[0]?.[0] ?? Infinity;
}

function largestHeading(page: string): string | undefined {
  const headings = sectionsOf(page).flatMap((section) => section.headings);
  return headings.sort((a, b) => a.level - b.level)[0]?.text;
}
