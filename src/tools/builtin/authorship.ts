import type { Frame } from "../../engine/frame.js";
import { own, sameJson } from "../../workflow/json.js";
import { splitText } from "../../workflow/template.js";

/** Stands for a part of an argument that may have come from a model, however many steps it has passed through. */
export const DATA = "\0";

/** An argument as it is written, with `DATA` for each expression. Given a frame, it takes the author's own inputs as written. */
export function outlineOf(written: string, frame?: Frame): string {
  return splitText(written)
    .map((piece) => (typeof piece === "string" ? piece : isOwnInput(piece.source, frame) ? "input" : DATA))
    .join("");
}

/** Any input of a trusted run is, and so is one that has its default. */
function isOwnInput(source: string, frame: Frame | undefined): boolean {
  const name = /^\s*inputs\.(\w+)(\.\w+)*\s*$/.exec(source)?.[1];
  if (name === undefined || frame?.workflow.path !== "") return false;
  const { journal, program } = frame.execution;
  const written = own(program?.plan.inputs, name)?.default;
  return journal.started.trusted || (written !== undefined && sameJson(written, own(journal.started.inputs, name)));
}
