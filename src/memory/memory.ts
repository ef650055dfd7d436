/** Something that is remembered. */
export type Memory = {
  readonly id: string;
  readonly text: string;
  readonly tags: readonly string[];
  /** When it was last stored. */
  readonly at: string;
  /** For a chunk of a document: the file's path from the project's root. */
  readonly source?: string;
  /** The document's title, or else its file's name. */
  readonly title?: string;
  /** The headings above the chunk, outermost first. */
  readonly headings?: readonly string[];
  /** Where the chunk begins, from 1: a PDF's page, or the line of Markdown or text. */
  readonly page?: number;
  readonly line?: number;
  readonly collection?: string;
};
