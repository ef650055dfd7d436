import { getMimeType } from "hono/utils/mime";
import type { Source } from "../../kernel/run.js";
import { locationOf } from "../../memory/citation.js";
import type { Chunk } from "./ui-message.js";

const MORE_TYPES = {
  md: "text/markdown",
  markdown: "text/markdown",
  docx: "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
  xlsx: "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
};

/** The AI SDK's part has no place for a page or a line, so those are in its `providerMetadata`. */
export function sourcePart(source: Source): Chunk {
  const { file, title, ...place } = source;
  const mediaType = getMimeType(file, MORE_TYPES) ?? getMimeType(file)?.replace(/;.*/, "") ?? "text/plain";
  return {
    type: "source-document",
    sourceId: [source.collection, locationOf({ ...source, source: file })].filter(Boolean).join(": "),
    mediaType,
    title: title ?? file,
    filename: file,
    providerMetadata: { holdfast: place },
  };
}
