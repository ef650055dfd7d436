import { isList, isObject, type Json, own } from "./json.js";

/** `sameJson` for code that the console bundles. That needs Node, and also copes with values that are not yet JSON. */
export function sameData(left: Json | undefined, right: Json | undefined): boolean {
  if (isList(left) && isList(right))
    return left.length === right.length && left.every((item, index) => sameData(item, right[index]));
  if (!isObject(left) || !isObject(right)) return left === right;
  return Object.keys({ ...left, ...right }).every((key) => sameData(own(left, key), own(right, key)));
}
