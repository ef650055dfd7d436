import { isList, isObject, type Json } from "../../plumbing/json.js";

/** An image, a sound or a document. `data` is base64. */
export type Media = { readonly mediaType: string; readonly data: string };

/** A result that reads differently to a model. Steps get `output`, and a model gets `text`, with any `output.media`. */
export class Worded {
  constructor(
    readonly output: unknown,
    readonly text: string,
  ) {}
}

/** What a model is told of a call, from the entry that finished it. */
export function replyOf({ output, text }: { readonly output: Json; readonly text?: string | undefined }): {
  readonly text: string;
  readonly media: readonly Media[];
} {
  if (text === undefined) return { text: typeof output === "string" ? output : JSON.stringify(output), media: [] };
  return { text, media: isObject(output) && isList(output.media) ? output.media.filter(isMedia) : [] };
}

function isMedia(value: Json): value is Media {
  return isObject(value) && typeof value.mediaType === "string" && typeof value.data === "string";
}
