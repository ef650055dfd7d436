import { isList, isObject, type Json, type JsonObject, own, type Trail } from "../plumbing/json.js";
import type { Place, Problem } from "../plumbing/problem.js";
import { Reporter } from "../workflow/check/reporter.js";
import { nameFault } from "../workflow/syntax/definition.js";
import type { Document, Spot } from "../workflow/syntax/document.js";
import type { Registered } from "./registered.js";
import type { SourceFiles } from "./source-files.js";
import { isJavaScriptName, type Outline, type Stub, stubHint, toolStub } from "./stubs.js";
import { unlessEmpty } from "./writing.js";

/** The keys of a native map. Those that are undefined are left out. */
export type Draft = Readonly<Record<string, Json | undefined>>;

export type Steps = Record<string, JsonObject>;

/** Another system's file, as a native one. */
export interface Translated extends Document {
  /** The code that it needs from its user. */
  readonly stubs: readonly Stub[];
  /** The other files that it was made from. */
  readonly parts: readonly string[];
}

/** How the Python host is to read what a reference leads to. */
export interface Adapted {
  readonly adapter: string;
  readonly options?: JsonObject;
}

interface Origin {
  readonly place: Reporter;
  /** For a native key, where its source is beneath the place. */
  readonly keys: Readonly<Record<string, Trail>>;
}

/** Hands out names that expressions can use, each once. */
export class Names {
  /** Each with the count to try next, when it is wanted again. */
  readonly #taken = new Map<string, number>();

  claim(wanted: string): string {
    const plain = wanted.replace(/\W/g, "_");
    const base = nameFault(plain) ? `_${plain}` : plain;
    let [name, count] = [base, this.#taken.get(base) ?? 2];
    while (this.#taken.has(name)) name = `${base}_${count++}`;
    this.#taken.set(name, 2).set(base, count);
    return name;
  }
}

/** Advice on how a native workflow is written, which the author of a translated one could not act on. */
const STYLE = new Set(["unused_result", "never_runs", "unknown_state", "foreign_placeholder", "unchecked_answer"]);

/** A native document under construction, which remembers where each of its parts was written. */
export class Translation {
  readonly problems: Problem[] = [];
  readonly names = new Names();
  /** Hints in the source's own terms, by the code of the checker's problem. */
  readonly hints = new Map<string, string>();
  /** For a key at the top of the native file, where its source is. */
  readonly rootKeys: Record<string, Trail> = {};
  readonly #origins = new WeakMap<object, Origin>();
  readonly #parts: string[] = [];
  /** The first module that each path was bound in. */
  readonly #paths = new Map<string, string | undefined>();
  readonly #importNames = new Names();
  readonly #imports = new Map<string, { name: string; source: string | JsonObject; place: Reporter }>();
  readonly #stubs = new Map<string, Stub>();
  readonly #tools = new Map<string, Stub>();

  constructor(
    private readonly source: Document,
    readonly sourceFiles: SourceFiles,
  ) {}

  /** Takes in a file that is part of the source. What their parser lets pass is only a warning. */
  open(document: Document): Reporter {
    if (document !== this.source) this.#parts.push(document.file);
    for (const problem of document.problems) {
      const passes = problem.code === "duplicate_key" || problem.code === "yaml_comment";
      this.problems.push(passes ? { ...problem, severity: "warning" } : problem);
    }
    return new Reporter(document, this.problems);
  }

  /** A native map that stands for what is written at `place`. */
  from(place: Reporter, draft: Draft, keys: Origin["keys"] = {}): JsonObject {
    const entries = Object.entries(draft).filter((entry): entry is [string, Json] => entry[1] !== undefined);
    const map = Object.fromEntries(entries);
    this.#origins.set(map, { place, keys });
    return map;
  }

  /** A map that `from` made, with more keys before its own. */
  extend(map: JsonObject, more: Draft): JsonObject {
    const { place, keys } = this.#origins.get(map) ?? { place: new Reporter(this.source, []), keys: {} };
    return this.from(place, { ...more, ...map }, keys);
  }

  /**
   * The name under which steps reach `path` of a Python module, which is a dotted name or a `.py` file. JavaScript that
   * stands in for it comes first. Without `python`, nothing else will do.
   */
  bind(module: string | undefined, path: string, stub: Outline, place: Reporter, python?: Adapted): string {
    const key = JSON.stringify([module, path, python]);
    const known = this.#imports.get(key);
    if (known) return known.name;
    const short = path.slice(path.lastIndexOf(".") + 1);
    const taken = this.#stubs.has(short) || !isJavaScriptName(short);
    const name = this.#importNames.claim(
      taken ? `${module?.replace(/\.py$/, "").split(/[./]/).at(-1) ?? "my"}_${path}` : short,
    );
    const file = module === undefined || module.endsWith(".py") ? undefined : this.sourceFiles.module(module);
    // Two modules may each have a function of one name, and tools.ts cannot tell them apart by it.
    if (!this.#paths.has(path)) this.#paths.set(path, module);
    const from = file ? `${file}#${path}` : this.#paths.get(path) !== module || path === "" ? name : path;
    const source = python ? { from, python: `${module ?? ""}:${path}`, ...python } : from;
    this.#imports.set(key, { name, source, place });
    this.#stubs.set(name, { ...stub, name });
    return name;
  }

  /** A built-in tool that the translation itself calls. Code of the same name that is bound later gets another. */
  builtin(name: string, place: Reporter): string {
    if (this.#stubs.has(name))
      place.error("duplicate_key", [], `Code named "${name}" hides the built-in tool that this needs.`, "Rename it.");
    this.#importNames.claim(name);
    return name;
  }

  /** A tool that is known by its name alone: from user code, holdfast.yaml or the built-ins. */
  tool(name: string): string {
    if (isJavaScriptName(name)) this.#tools.set(name, { ...toolStub(`the tool ${name}`), name });
    return name;
  }

  /** The `from` of such a tool, which its system's Python may hold. Undefined if the name alone will do. */
  toolFrom(name: string, python: Registered | undefined): Json | undefined {
    if (!/^[\w.-]+$/.test(name)) return undefined;
    const word = name.replace(/\W/g, "_");
    if (isJavaScriptName(word)) this.#tools.set(name, { ...toolStub(`the tool ${name}`), name: word });
    if (!python) return word === name ? undefined : name;
    return { from: name, python: `${python.file}:`, adapter: python.adapter, options: python.options };
  }

  /** `body` is undefined when the source is too broken to translate. */
  finish(body: Draft | undefined, root: Reporter): Translated {
    const imports = [...this.#imports.values()];
    const { steps, output, ...head } = body ?? {};
    const wired = unlessEmpty(Object.fromEntries(imports.map(({ name, source }) => [name, source])));
    const data = body && this.from(root, { ...head, imports: wired, steps, output }, this.rootKeys);
    const places = new Map(imports.map(({ name, place }) => [name, place]));
    const locate = (spot: Spot): Place => {
      const place = spot.trail[0] === "imports" ? places.get(String(spot.trail[1])) : undefined;
      return place ? place.document.locate({ trail: place.trail }) : this.#locate(data, spot);
    };
    const reword = (problem: Problem, trail: Trail): Problem | undefined => this.#reword(problem, trail, data);
    return {
      file: this.source.file,
      data,
      problems: this.problems,
      locate,
      reword,
      parts: this.#parts,
      stubs: [...this.#stubs.values(), ...this.#tools.values()],
    };
  }

  #locate(data: Json | undefined, spot: Spot): Place {
    let [origin, depth]: [Origin | undefined, number] = [undefined, 0];
    for (const [index, value] of valuesAlong(data, spot.trail).entries()) {
      const found = typeof value === "object" && value !== null ? this.#origins.get(value) : undefined;
      if (found) [origin, depth] = [found, index];
    }
    const [key, ...rest] = spot.trail.slice(depth);
    const beneath = key === undefined ? [] : [...(own(origin?.keys, String(key)) ?? [key]), ...rest];
    return (origin?.place.document ?? this.source).locate({
      ...spot,
      trail: [...(origin?.place.trail ?? []), ...beneath],
    });
  }

  #reword(problem: Problem, trail: Trail, data: Json | undefined): Problem | undefined {
    if (problem.severity === "warning" && STYLE.has(problem.code)) return undefined;
    const unbound = trail[0] === "imports" && /^(unbound_import|scripts_disabled)$/.test(problem.code);
    const stub = unbound ? this.#stubs.get(String(trail[1])) : undefined;
    if (stub && isObject(valuesAlong(data, trail)[2]))
      return { ...problem, hint: `${problem.hint} Or give ${stub.about} a stub in tools.ts. ${stubHint(stub)}` };
    if (stub)
      return {
        ...problem,
        message: `No code was found for ${stub.about}. ${problem.message}`,
        hint: stubHint(stub),
      };
    if (!/^unknown_(function|tool|schema)$/.test(problem.code) || problem.hint.startsWith("What it exports"))
      return { ...problem, hint: this.hints.get(problem.code) ?? problem.hint };
    const named = valuesAlong(data, trail)[trail.length];
    const name = String(isObject(named) ? named.name : named);
    const tool = this.#tools.get(name);
    // Each use of a name that is unbound would say the same again.
    return this.#stubs.has(name) ? undefined : { ...problem, hint: tool ? stubHint(tool) : problem.hint };
  }
}

/** The value itself, and then those on the way along a trail, as far as it leads. */
function valuesAlong(value: Json | undefined, trail: Trail): Json[] {
  const values: Json[] = [];
  for (let index = 0; value !== undefined; index++) {
    values.push(value);
    const key = trail[index];
    if (key === undefined) break;
    value = isList(value) ? value[Number(key)] : isObject(value) ? own(value, String(key)) : undefined;
  }
  return values;
}
