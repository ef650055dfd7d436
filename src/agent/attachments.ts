/** An image or a PDF, as the journal knows it. The store has its bytes, once, under `hash`. */
export type Attachment = {
  readonly name: string;
  readonly mediaType: string;
  readonly bytes: number;
  readonly hash: string;
};
