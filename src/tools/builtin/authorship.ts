import type { Frame } from "../../engine/frame.js";
import { splitText } from "../../workflow/template.js";

/** Stands for a part of an argument that may have come from a model, however many steps it has passed through. */
export const DATA = "\0";

/** An argument as it is written, with `DATA` for each expression. Given a frame, it takes the inputs of a trusted run as written. */
export function outlineOf(written: string, frame?: Frame): string {
  const trusted = frame?.workflow.path === "" && frame.execution.journal.started.trusted === true;
  const isInput = (source: string): boolean => trusted && /^\s*inputs(\.\w+)+\s*$/.test(source);
  return splitText(written)
    .map((piece) => (typeof piece === "string" ? piece : isInput(piece.source) ? "input" : DATA))
    .join("");
}
