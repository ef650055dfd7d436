/** A piece of Python that the user must write again in JavaScript. */
export interface Stub {
  /** The export that is looked for. */
  readonly name: string;
  /** What the source file calls it. */
  readonly about: string;
  /** One line of JavaScript that declares it, with `…` for the part to write. */
  signature(name: string): string;
}

/** JavaScript's own words, and those that an outline uses. */
const RESERVED = new Set(
  `arguments await break case catch class const continue debugger default delete do else enum eval export extends false
  finally for function if implements import in instanceof interface let new null package private protected public return
  static super switch this throw true try typeof var void while with yield ctx tool Error`.split(/\s+/),
);

export function isJavaScriptName(name: string): boolean {
  return /^[A-Za-z_]\w*$/.test(name) && !RESERVED.has(name);
}

export type Outline = Omit<Stub, "name">;

/** `gives` says what to return, where that is not plain. */
export function functionStub(about: string, parameters: readonly string[], gives = ""): Outline {
  const names = parameters.filter(isJavaScriptName);
  const args = names.length > 0 ? `{ ${names.join(", ")} }` : "args";
  return { about, signature: (name) => `export function ${name}(${args}, ctx) { ${gives && `/* ${gives} */ `}… }` };
}

export function toolStub(about: string): Outline {
  const keys = 'description: "", input: { type: "object" }';
  return { about, signature: (name) => `export const ${name} = tool({ ${keys}, run(args, ctx) { … } });` };
}

export function schemaStub(about: string): Outline {
  return { about, signature: (name) => `export const ${name} = { type: "object", properties: {} };` };
}

export function stubHint({ name, signature }: Stub): string {
  return `Write: ${signature(name)}  (\`holdfast convert --stubs\` writes the outlines.)`;
}

/** The text to add to a module that holds `existing`. Each function fails until it is written. */
export function stubsText(stubs: readonly Stub[], existing: string): string {
  const blocks = stubs.map(({ name, about, signature }) => {
    const failing = `throw new Error(${JSON.stringify(`${name} is not written yet.`)});`;
    return `// Stands in for ${about.replace(/\s+/g, " ")}.\n${signature(name).replace("…", () => failing)}\n`;
  });
  const needsTool =
    blocks.some((block) => block.includes("= tool(")) && !/\bimport\b[^;]*\btool\b[^;]*\bfrom\b/.test(existing);
  return [...(existing ? [""] : []), ...(needsTool ? ['import { tool } from "holdfast";\n'] : []), ...blocks].join(
    "\n",
  );
}
