import { hashKey } from "@tanstack/react-query";
import type { Json } from "../../src/plumbing/json.js";

/** The engine's `sameJson` needs Node. */
export function sameJson(left: Json | undefined, right: Json | undefined): boolean {
  return left === right || (left !== undefined && right !== undefined && hashKey([left]) === hashKey([right]));
}
