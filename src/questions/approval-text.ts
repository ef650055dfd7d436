// The console bundles this file for the browser, so it imports nothing of Node's.
import type { Question } from "../kernel/run.js";
import { isObject, type JsonObject, own, trailText } from "../plumbing/json.js";
import { amountsIn } from "../schema/money.js";

/** Where a quorum stands. */
export function countText(approvedBy: readonly string[], due: number): string {
  if (approvedBy.length === 0) return `${due} people must approve.`;
  return `Approved by ${approvedBy.join(" and ")}. ${due} more must approve.`;
}

/** The JSON Schema of the arguments of the call that a question is about. */
export function argumentSchema({ kind, schema, argsSchema }: Question): JsonObject | undefined {
  return kind === "gate" ? schema : argsSchema;
}

function amountsByPlace(args: JsonObject, schema: JsonObject | undefined): Record<string, string> {
  return Object.fromEntries(amountsIn(args, schema).map(({ trail, text }) => [trailText("", trail), text]));
}

/** The arguments of a question's call that are money, by their place: `{"lines[0].cents": "EUR 12.50"}`. */
export function amountsOf(asked: Question): Record<string, string> {
  const { question } = asked;
  return isObject(question) && isObject(question.args) ? amountsByPlace(question.args, argumentSchema(asked)) : {};
}

/** Each argument that was edited, with both of its values: `amount from 41000 to 30000`. */
export function changesBetween(requested: JsonObject, approved: JsonObject, schema?: JsonObject): string[] {
  const sides = [requested, approved].map((args) => ({ args, amounts: amountsByPlace(args, schema) }));
  return Object.keys({ ...requested, ...approved }).flatMap((name) => {
    const [from, to] = sides.map(
      ({ args, amounts }) => own(amounts, trailText("", [name])) ?? JSON.stringify(own(args, name)) ?? "nothing",
    );
    return from === to ? [] : `${name} from ${from} to ${to}`;
  });
}

type Edit = { readonly [Key in "args" | "requestedArgs" | "approvedArgs"]?: JsonObject | undefined };

/** What an approval changed. An older record holds only the new values. */
export function changesOf({ args = {}, requestedArgs, approvedArgs }: Edit, schema?: JsonObject): string[] {
  if (requestedArgs && approvedArgs) return changesBetween(requestedArgs, approvedArgs, schema);
  return Object.entries(args).map(([name, to]) => `${name} to ${JSON.stringify(to)}`);
}
