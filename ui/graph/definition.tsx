import type { ReactNode } from "react";
import { stringify } from "yaml";
import type { ExplainedNode } from "../../src/workflow/check/explain.js";
import { Value } from "../parts/value.js";

/** A step as its author wrote it. */
export default function Definition({ node: { name, definition } }: { node: ExplainedNode }): ReactNode {
  return <Value value={stringify({ [name]: definition }, { lineWidth: 0 }).trimEnd()} code copy />;
}
