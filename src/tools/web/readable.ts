import { convert } from "html-to-text";

const FURNITURE =
  "script style noscript template svg iframe nav footer aside button select img title [hidden] [aria-hidden=true]";
const HEADINGS = ["h1", "h2", "h3", "h4", "h5", "h6"];
/** The converter recurses, so depth must be bounded. Deeper text is replaced by an ellipsis. */
const limits = { maxDepth: 200 };

/** A page's title, and its text without navigation: that of its `main` element, if it has one. */
export function readable(html: string, url: URL): { title: string; text: string } {
  const pathRewrite = (path: string): string => URL.parse(path, url.href)?.href ?? path;
  const text = convert(html, {
    wordwrap: false,
    limits,
    baseElements: { selectors: [/<main[\s>]/i.test(html) ? "main" : "body"] },
    selectors: [
      ...FURNITURE.split(" ").map((selector) => ({ selector, format: "skip" })),
      ...HEADINGS.map((selector) => ({ selector, options: { uppercase: false } })),
      { selector: "a", options: { hideLinkHrefIfSameAsText: true, pathRewrite } },
      { selector: "tr", format: "block", options: { leadingLineBreaks: 1, trailingLineBreaks: 1 } },
      ...["td", "th"].map((selector) => ({ selector, format: "inlineSurround", options: { suffix: " | " } })),
    ],
  });
  const title = /<title[^<>]*>([^<]*)/i.exec(html)?.[1] ?? "";
  return { title: convert(title, { wordwrap: false }).trim(), text: text.trim() };
}
