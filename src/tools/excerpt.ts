import type { Masker } from "./secrets/mask.js";

/** Longer than any secret that a cut could fall in. */
const MARGIN = 8192;

/** The start and the end of a stream's text, in bounded memory. */
export class Excerpt {
  #head = "";
  #tail = "";
  #length = 0;

  constructor(
    stream: NodeJS.ReadableStream,
    private readonly most: number,
  ) {
    const room = most + MARGIN;
    stream.setEncoding("utf8").on("data", (text: string) => {
      const taken = Math.max(0, room - this.#head.length);
      this.#length += text.length;
      this.#head += text.slice(0, taken);
      this.#tail += text.slice(taken);
      if (this.#tail.length > 2 * room) this.#tail = this.#tail.slice(-room);
    });
  }

  get cut(): boolean {
    return this.#length > this.most;
  }

  /** Masked before it is cut, or half a secret would get by. */
  text(masker: Masker): string {
    const text = this.#head + this.#tail;
    if (!this.cut) return masker.text(text);
    const half = Math.floor(this.most / 2);
    const [start, end] = [masker.text(text, 0, this.most), masker.text(text, text.length - this.most)];
    const gap = `[${this.#length - this.most} characters left out]`;
    return `${start.slice(0, half)}\n${gap}\n${end.slice(Math.max(0, end.length - half))}`;
  }
}
