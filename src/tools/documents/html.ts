import { convert, type DomNode, type FormatCallback } from "html-to-text";
import { Parser } from "htmlparser2";
import { refused } from "../refused.js";
import { table } from "./html-table.js";
import { headingText } from "./markdown.js";

const UNREAD = "script style noscript template svg iframe nav button select img title [hidden] [aria-hidden=true]";
/** On the web these hold links and advertisements. In a file they hold notes and warnings. */
const FURNITURE = ["footer", "aside"];
/** Parsing takes time that grows with the depth at every tag, and converting recurses. */
const DEEPEST = 500;
/** Converting takes about a kilobyte of memory for each. */
const MOST_TAGS = 1_000_000;

const lastNumbers = new WeakMap<DomNode, number>();

/** Text refers to "step 3", so an item keeps its number. One in a list that counts in another way gets a dash. */
function markOf({ parent: list, attribs }: DomNode): string {
  const { type = "1", reversed, start } = list?.attribs ?? {};
  if (list?.name !== "ol" || type !== "1" || reversed !== undefined) return "-";
  const number =
    [attribs.value, (lastNumbers.get(list) ?? Number.NaN) + 1, start].map(Number).find(Number.isInteger) ?? 1;
  lastNumbers.set(list, number);
  return `${number}.`;
}

/** The library indents nested lists, at a cost of their depth for every line. */
const item: FormatCallback = (element, walk, builder) => {
  builder.openBlock({ leadingLineBreaks: 1 });
  builder.addLiteral(`${markOf(element)} `);
  walk(element.children, builder);
  builder.closeBlock({ trailingLineBreaks: 1 });
};

const heading: FormatCallback = (element, walk, builder) => {
  const mark = "#".repeat(Number(element.name?.slice(1)));
  builder.openBlock({ leadingLineBreaks: 2 });
  walk(element.children, builder);
  builder.closeBlock({
    trailingLineBreaks: 2,
    blockTransform: (text) => text && `${mark} ${text.replace(/\s+/g, " ").replace(/ ?[¶#]$/, "")}`,
  });
};

const code: FormatCallback = (element, walk, builder) => {
  builder.openBlock({ isPre: true, leadingLineBreaks: 2 });
  walk(element.children, builder);
  builder.closeBlock({ trailingLineBreaks: 2, blockTransform: (text) => `~~~~\n${text.trimEnd()}\n~~~~` });
};

/**
 * The title, and the text as Markdown without navigation. `from` is the address of a web page, of which only the `main`
 * element is read if it has one, or else the name of a file.
 */
export function readHtml(html: string, from: URL | string): { title: string; text: string } {
  const url = from instanceof URL ? from.href : undefined;
  const { title, hasMain } = survey(html, String(from));
  // A file's links to its neighbours lead nowhere from an answer.
  const pathRewrite = (path: string): string => URL.parse(path, url)?.href ?? "";
  const text = convert(html.replace(/\r\n?/g, "\n"), {
    wordwrap: false,
    // Left to itself, the library drops all that follows the first 16 MiB.
    limits: { maxInputLength: Infinity },
    baseElements: { selectors: [url && hasMain ? "main" : "body"] },
    formatters: { item, table, code, marked: heading },
    selectors: [
      ...[...UNREAD.split(" "), ...(url ? FURNITURE : [])].map((selector) => ({ selector, format: "skip" })),
      ...[1, 2, 3, 4, 5, 6].map((level) => ({ selector: `h${level}`, format: "marked" })),
      ...["ul", "ol", "blockquote", "hr", "td", "th", "dt", "dd"].map((selector) => ({ selector, format: "block" })),
      { selector: "li", format: "item" },
      { selector: "li > p", format: "inlineSurround", options: { suffix: " " } },
      { selector: "pre", format: "code" },
      { selector: "table", format: "table" },
      { selector: "a", options: { hideLinkHrefIfSameAsText: true, pathRewrite } },
    ],
  });
  return { title: headingText(title), text: text.trim() };
}

/** Reads the title, and refuses a page that is too deep or too large as soon as that shows. */
function survey(html: string, name: string): { title: string; hasMain: boolean } {
  const found = { title: "", hasMain: false };
  const open: string[] = [];
  let tags = 0;
  new Parser({
    onopentagname(tag) {
      if (++tags > MOST_TAGS) throw refused("limit_value", `${name} has more than ${MOST_TAGS} tags. Split it.`);
      found.hasMain ||= tag === "main";
      if (open.push(tag) > DEEPEST) throw refused("limit_nesting", `${name} nests its tags more than ${DEEPEST} deep.`);
    },
    onclosetag: () => open.pop(),
    ontext(text) {
      if (open.at(-1) === "title" && !open.includes("svg")) found.title += text;
    },
  }).end(html);
  return found;
}
