import * as z from "zod";
import { mapSchema, textSchema } from "../../schema/basics.js";

const pythonReferenceSchema = z.strictObject({
  python: z
    .string()
    .regex(/:[\w.]*$/, "Write module:name, or ./file.py:Class.method.")
    .describe("`module:name`, where the module is a dotted name or a `.py` file."),
  adapter: textSchema.optional().describe("The system that the Python was written for."),
  options: mapSchema.optional().describe("What that adapter needs to know."),
});

/** One entry of `imports`: where an export is, or some Python with the JavaScript that may stand in for it. */
export const importSchema = z.union([
  textSchema,
  pythonReferenceSchema.extend({ from: textSchema.optional().describe("An export that is used in its place.") }),
]);

export const ANY_SERVER = "*";

export const toolFromSchema = importSchema.describe(
  "Where to import the tool from if no tool has this name. Write it like an entry of `imports`. `*` means any MCP server that has it.",
);

export type PythonReference = z.output<typeof pythonReferenceSchema>;
export type Import = z.output<typeof importSchema>;
