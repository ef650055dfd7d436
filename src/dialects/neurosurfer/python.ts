/** An expression of the Python subset that Neurosurfer allows. */
export type Python =
  | { readonly is: "constant"; readonly value: string | number | boolean | null }
  | { readonly is: "name"; readonly name: string }
  | { readonly is: "list"; readonly items: readonly Python[] }
  | { readonly is: "dict"; readonly entries: readonly (readonly [Python, Python])[] }
  | { readonly is: "member"; readonly of: Python; readonly key: Python }
  | { readonly is: "call"; readonly name: string; readonly args: readonly Python[] }
  | { readonly is: "unary"; readonly operator: string; readonly of: Python }
  | { readonly is: "binary"; readonly operator: string; readonly left: Python; readonly right: Python }
  | { readonly is: "compare"; readonly first: Python; readonly rest: readonly (readonly [string, Python])[] }
  | { readonly is: "choice"; readonly test: Python; readonly yes: Python; readonly no: Python };

/** What is wrong with an expression, as the end of a sentence. */
export class PythonFault extends Error {}

const TOKEN =
  /\s*(?:(?:\d[\d_]*\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|[rR]?(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')|not\s+in\b|is\s+not\b|[\p{L}_][\p{L}\p{N}_]*|\*\*|\/\/|[<>=!]=|\S)/guy;
const CONSTANTS = new Map([
  ["True", true],
  ["False", false],
  ["None", null],
]);
const ESCAPES = new Map([
  ["n", "\n"],
  ["t", "\t"],
  ["r", "\r"],
  ["\\", "\\"],
  ["'", "'"],
  ['"', '"'],
]);
const COMPARISONS = ["==", "!=", "<", "<=", ">", ">=", "in", "not in", "is", "is not"];
const RESERVED = /^(and|or|not|in|is|if|else|for|lambda|import|await|yield)$/;
/** Both bound the depth of the tree, and so of every walk over it. */
const [MOST_TOKENS, DEEPEST] = [1000, 32];

export function parsePython(source: string): Python {
  const tokens = (source.match(TOKEN) ?? []).map((token) => token.trim().replace(/^(not|is)\s+/, "$1 "));
  if (tokens.length > MOST_TOKENS) throw new PythonFault(`it has more than ${MOST_TOKENS} parts`);
  return new Parser(tokens.reverse()).whole();
}

class Parser {
  #depth = 0;

  /** The next token is the last. */
  constructor(private readonly tokens: string[]) {}

  whole(): Python {
    const expression = this.#expression();
    if (this.tokens.length > 0) throw this.#unexpected(this.tokens.pop());
    return expression;
  }

  #expression(): Python {
    if (++this.#depth > DEEPEST) throw new PythonFault(`it is nested more than ${DEEPEST} deep`);
    const either = (): Python => this.#chain(["or"], () => this.#chain(["and"], () => this.#negation()));
    let expression = either();
    if (this.#take("if")) {
      const test = either();
      this.#expect("else");
      expression = { is: "choice", test, yes: expression, no: this.#expression() };
    }
    this.#depth--;
    return expression;
  }

  #negation(): Python {
    if (this.#take("not")) return { is: "unary", operator: "not", of: this.#negation() };
    const sum = (): Python => this.#chain(["+", "-"], () => this.#chain(["*", "/", "//", "%"], () => this.#signed()));
    const first = sum();
    const rest: [string, Python][] = [];
    for (let operator = this.#take(...COMPARISONS); operator; operator = this.#take(...COMPARISONS))
      rest.push([operator, sum()]);
    return rest.length > 0 ? { is: "compare", first, rest } : first;
  }

  #chain(operators: readonly string[], operand: () => Python): Python {
    let left = operand();
    for (let operator = this.#take(...operators); operator; operator = this.#take(...operators))
      left = { is: "binary", operator, left, right: operand() };
    return left;
  }

  #signed(): Python {
    const operator = this.#take("+", "-");
    if (operator) return { is: "unary", operator, of: this.#signed() };
    const left = this.#members(this.#atom());
    return this.#take("**") ? { is: "binary", operator: "**", left, right: this.#signed() } : left;
  }

  #members(start: Python): Python {
    let of = start;
    for (let opening = this.#take(".", "[", "("); opening; opening = this.#take(".", "[", "(")) {
      if (opening === "(") {
        if (of.is !== "name") throw new PythonFault("only functions can be called, as in lower(x)");
        of = { is: "call", name: of.name, args: this.#items(")", () => this.#expression()) };
      } else if (opening === "[") {
        of = { is: "member", of, key: this.#expression() };
        this.#expect("]");
      } else {
        const value = this.tokens.pop();
        if (value === undefined || !/^(?!__)[\p{L}_][\p{L}\p{N}_]*$/u.test(value)) throw this.#unexpected(value);
        of = { is: "member", of, key: { is: "constant", value } };
      }
    }
    return of;
  }

  #atom(): Python {
    const token = this.tokens.pop() ?? "";
    const constant = CONSTANTS.get(token);
    if (constant !== undefined) return { is: "constant", value: constant };
    if (/^\.?\d/.test(token)) return { is: "constant", value: Number(token.replaceAll("_", "")) };
    const [, raw, text] = /^([rR]?)["'](.*)["']$/su.exec(token) ?? [];
    if (text !== undefined) return { is: "constant", value: raw ? text : unescaped(text) };
    if (/^[\p{L}_][\p{L}\p{N}_]*$/u.test(token) && !RESERVED.test(token)) return { is: "name", name: token };
    if (token === "[") return { is: "list", items: this.#items("]", () => this.#expression()) };
    if (token === "{") return this.#braces();
    if (token !== "(") throw this.#unexpected(token || undefined);
    if (this.#take(")")) return { is: "list", items: [] };
    const first = this.#expression();
    if (this.#take(")")) return first;
    this.#expect(",");
    return { is: "list", items: [first, ...this.#items(")", () => this.#expression())] };
  }

  /** A dict, or a set, which serves as a list. */
  #braces(): Python {
    const items = this.#items(
      "}",
      () => [this.#expression(), this.#take(":") ? this.#expression() : undefined] as const,
    );
    const entries = items.flatMap(([key, value]) => (value ? [[key, value] as const] : []));
    if (entries.length === items.length) return { is: "dict", entries };
    if (entries.length > 0) throw this.#unexpected(":");
    return { is: "list", items: items.map(([item]) => item) };
  }

  #items<Item>(closing: string, item: () => Item): Item[] {
    const items: Item[] = [];
    while (!this.#take(closing)) {
      items.push(item());
      if (this.tokens.at(-1) !== closing) this.#expect(",");
    }
    return items;
  }

  #take(...wanted: readonly string[]): string | undefined {
    return wanted.includes(this.tokens.at(-1) ?? "") ? this.tokens.pop() : undefined;
  }

  #expect(token: string): void {
    if (!this.#take(token)) throw this.#unexpected(this.tokens.pop());
  }

  #unexpected(token: string | undefined): PythonFault {
    return new PythonFault(token === undefined ? "it ends too soon" : `"${token}" cannot stand there`);
  }
}

function unescaped(text: string): string {
  return text.replace(/\\(u[\da-fA-F]{4}|x[\da-fA-F]{2}|.)/g, (whole, code: string) =>
    code.length > 1 ? String.fromCharCode(Number.parseInt(code.slice(1), 16)) : (ESCAPES.get(code) ?? whole),
  );
}
