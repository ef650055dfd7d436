// The outline of a tool that the project lacks. The model gives only its name and its fields, so it writes no code.
import { Script } from "node:vm";
import * as z from "zod";
import { issuesText, standardIssues } from "../schema/schema.js";
import { type Tool, tool } from "../tools/tool.js";
import { Faults, readMap } from "./reply.js";

const IN_ZOD = {
  string: "z.string()",
  number: "z.number()",
  integer: "z.int()",
  boolean: "z.boolean()",
  array: "z.array(z.unknown())",
  object: "z.record(z.string(), z.unknown())",
} as const;

const nameSchema = z.string().regex(/^[A-Za-z]\w*$/, "must be a name of letters, digits and _");
const outlinesSchema = z.record(
  nameSchema,
  z.object({
    description: z.string().default(""),
    input: z.record(nameSchema, z.literal(Object.keys(IN_ZOD) as (keyof typeof IN_ZOD)[])).default({}),
    idempotent: z.boolean().default(false),
  }),
);

export type Outlines = z.output<typeof outlinesSchema>;

export function readOutlines(text: string | undefined): Outlines {
  if (!text?.trim()) return {};
  const { data, error } = outlinesSchema.safeParse(readMap(text, "new-tools").toJS());
  if (!data) throw new Faults([`new-tools: ${issuesText(standardIssues(error.issues))}.`]);
  const taken = Object.keys(data).filter((name) => !canBeDeclared(name));
  if (taken.length > 0) throw new Faults(taken.map((name) => `new-tools: "${name}" is reserved. Choose another name.`));
  return data;
}

/** It compiles a declaration, and runs nothing. */
function canBeDeclared(name: string): boolean {
  try {
    return Boolean(new Script(`"use strict"; async () => { let tool, ToolError, z, ${name}; }`));
  } catch {
    return false;
  }
}

/** What the checker and the test are given in place of the outlines' files. */
export function stubsOf(outlines: Outlines): Record<string, Tool> {
  const stubs = Object.entries(outlines).map(([name, { description, input, idempotent }]) => {
    const properties = Object.fromEntries(Object.entries(input).map(([field, type]) => [field, { type }]));
    const schema = { type: "object", properties, required: Object.keys(input), additionalProperties: false };
    return [name, tool({ description, input: schema, idempotent, run: () => null })];
  });
  return Object.fromEntries(stubs);
}

export function outlineText(name: string, { description, input, idempotent }: Outlines[string]): string {
  const fields = Object.entries(input).map(([field, type]) => `${field}: ${IN_ZOD[type]}`);
  const claim = idempotent
    ? "\n  // It may be called again after a crash. Remove this unless that is harmless.\n  idempotent: true,"
    : "";
  return `import { ToolError, tool } from "holdfast";
import { z } from "zod";

export const ${name} = tool({
  description: ${JSON.stringify(description)},
  input: z.object({ ${fields.join(", ")} }),${claim}
  run() {
    throw new ToolError("${name} is only an outline. Write it in tools/${name}.ts.", { permanent: true });
  },
});
`;
}
