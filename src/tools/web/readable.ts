import { convert, type FormatCallback } from "html-to-text";
import { Parser } from "htmlparser2";
import { refused } from "../refused.js";

const FURNITURE =
  "script style noscript template svg iframe nav footer aside button select img title [hidden] [aria-hidden=true]";
const HEADINGS = ["h1", "h2", "h3", "h4", "h5", "h6"];
/** Parsing takes time that grows with the depth at every tag, and converting recurses. */
const DEEPEST = 500;

/** The library indents nested lists, at a cost of their depth for every line. */
const item: FormatCallback = (element, walk, builder) => {
  builder.openBlock({ leadingLineBreaks: 1 });
  builder.addLiteral("- ");
  walk(element.children, builder);
  builder.closeBlock({ trailingLineBreaks: 1 });
};

/** A page's title, and its text without navigation: that of its `main` element, if it has one. */
export function readable(html: string, url: URL): { title: string; text: string } {
  const { title, hasMain } = survey(html, url.href);
  const pathRewrite = (path: string): string => URL.parse(path, url.href)?.href ?? path;
  const text = convert(html, {
    wordwrap: false,
    baseElements: { selectors: [hasMain ? "main" : "body"] },
    formatters: { item },
    selectors: [
      ...FURNITURE.split(" ").map((selector) => ({ selector, format: "skip" })),
      ...HEADINGS.map((selector) => ({ selector, options: { uppercase: false } })),
      ...["ul", "ol", "blockquote"].map((selector) => ({ selector, format: "block" })),
      { selector: "li", format: "item" },
      { selector: "a", options: { hideLinkHrefIfSameAsText: true, pathRewrite } },
      { selector: "tr", format: "block", options: { leadingLineBreaks: 1, trailingLineBreaks: 1 } },
      ...["td", "th"].map((selector) => ({ selector, format: "inlineSurround", options: { suffix: " | " } })),
    ],
  });
  return { title: title.replace(/\s+/g, " ").trim(), text: text.trim() };
}

/** All of a document's text. `name` is what an error calls it. */
export function wholeText(html: string, name: string): string {
  survey(html, name);
  // Left to itself, the library drops all that follows the first 16 MiB.
  return convert(html, { wordwrap: false, limits: { maxInputLength: Infinity } });
}

/** Reads the title, and refuses a page that nests too deeply as soon as that shows. */
function survey(html: string, name: string): { title: string; hasMain: boolean } {
  const found = { title: "", hasMain: false };
  const open: string[] = [];
  new Parser({
    onopentagname(tag) {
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
