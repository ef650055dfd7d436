/** A request that a vendor would answer with 400. */
export class Refusal extends Error {}

export function must(condition, complaint) {
  if (!condition) throw new Refusal(complaint);
}

/** Text as a stream brings it: a word at a time. */
export function pieces(text = "") {
  return text.match(/\S+\s*|\s+/g) ?? [];
}

export function fromDataUrl(url) {
  const [, type, data] = /^data:(.*?);base64,(.*)$/s.exec(url);
  return { type, data };
}
