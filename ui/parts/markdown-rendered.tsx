import type { ReactNode } from "react";
import ReactMarkdown, { type Components, type ExtraProps } from "react-markdown";
import remarkGfm from "remark-gfm";
import { safe } from "../../src/plumbing/text.js";

/** A relative address would lead into the console, where `#token=` signs the reader in as someone else. */
function leadsAway(address: string): boolean {
  return (
    URL.canParse(address) &&
    /^(https?|mailto):$/.test(new URL(address).protocol) &&
    new URL(address).origin !== location.origin
  );
}

function Link({ href = "", children }: { href?: string | undefined; children?: ReactNode }): ReactNode {
  if (!leadsAway(href)) return children;
  return (
    <a href={href} title={href} target="_blank" rel="noopener noreferrer">
      {children}
    </a>
  );
}

/** A text's own levels would break the page's outline. */
function Heading({ node, children }: ExtraProps & { children?: ReactNode }): ReactNode {
  return <h2 className={node?.tagName}>{children}</h2>;
}

/** The keyboard can scroll what is too wide. */
const SCROLLS = { tabIndex: 0 };

const COMPONENTS: Components = {
  a: ({ href, children }) => <Link href={href}>{children}</Link>,
  // To load an image would tell its server whatever a model was led to put in the address.
  img: ({ src, alt }) => <Link href={src}>[Image{alt ? `: ${safe(alt)}` : ""}]</Link>,
  input: ({ checked }) => (checked ? "☑" : "☐"),
  pre: ({ children }) => <pre {...SCROLLS}>{children}</pre>,
  table: ({ children }) => <table {...SCROLLS}>{children}</table>,
  ...Object.fromEntries(["h1", "h2", "h3", "h4", "h5", "h6"].map((tag) => [tag, Heading])),
};

interface Tree {
  value?: string;
  readonly children?: readonly Tree[];
}

/** It comes after parsing, because `&#x202e;` would get past it before. */
function showControls(tree: Tree): void {
  if (tree.value !== undefined) tree.value = safe(tree.value);
  tree.children?.forEach(showControls);
}

const REMARK = [[remarkGfm, { singleTilde: false }]] satisfies Parameters<typeof ReactMarkdown>[0]["remarkPlugins"];
const REHYPE = [() => showControls];

export function Rendered({ text }: { text: string }): ReactNode {
  return (
    <ReactMarkdown remarkPlugins={REMARK} rehypePlugins={REHYPE} components={COMPONENTS}>
      {text}
    </ReactMarkdown>
  );
}
