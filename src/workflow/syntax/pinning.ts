import type { Definition } from "../../kernel/commits.js";
import { own } from "../../plumbing/json.js";
import { type Document, dataDocument, type Library } from "./document.js";

const linkKey = (kind: string, name: string, from: string): string => `${kind} ${name} ${from}`;

/** Wraps a library so that whatever is found through it is added to the definition. */
export function pinning(entry: Document, library: Library): { definition: Definition; library: Library } {
  const definition: Definition = { entry: entry.file, documents: {}, links: {} };
  const pin = ({ file, data = null, code }: Document): void => {
    if (code && !definition.code?.includes(file)) definition.code = [...(definition.code ?? []), file];
    definition.documents[file] = data;
  };
  pin(entry);
  const find: Library["find"] = async (kind, name, from) => {
    const document = await library.find(kind, name, from);
    if (document) {
      definition.links[linkKey(kind, name, from)] = document.file;
      pin(document);
    }
    return document;
  };
  return { definition, library: { find, names: (kind, from) => library.names(kind, from) } };
}

/** The documents of a stored definition, whatever has happened to their files since. `code` is today's, by file. */
export function pinned(
  { entry, documents, links }: Definition,
  code?: ReadonlyMap<string, object>,
): { entry: Document; library: Library } {
  const open = (file: string): Document => ({ ...dataDocument(file, own(documents, file)), code: code?.get(file) });
  const find: Library["find"] = async (kind, name, from) => {
    const file = own(links, linkKey(kind, name, from));
    return file === undefined ? undefined : open(file);
  };
  return { entry: open(entry), library: { find, names: async () => [] } };
}
