import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { open } from "../support/engine.js";

const DATA = { n: 7, half: 0.5, text: "Hello", list: [3, 1, 2], none: null, user: { name: "Ada", tags: ["a"] } };

async function evaluate(value, data = DATA, limits = {}) {
  const engine = await open();
  const steps = { d: { value: "${inputs.data}" }, result: { after: "d", value } };
  return engine.run({ inputs: { data: "any" }, limits, steps }, { data });
}

describe("expressions", () => {
  test.each([
    ["${steps.d.n + 1}", 8],
    ["${1 + steps.d.n}", 8],
    ["${steps.d.n % 2}", 1],
    ["${steps.d.n * steps.d.half - 1}", 2.5],
    ["${steps.d.n / 2}", 3.5],
    ["${size(steps.d.list) / 2}", 1.5],
    ["${int(7 / 2)}", 3],
    ["${-steps.d.n}", -7],
    ["${steps.d.n == 7 && size(steps.d.list) == 3.0 && double(7) == 7}", true],
    ["${steps.d.n != '7'}", true],
    ["${steps.d.n in [1, 7]}", true],
    ["${'name' in steps.d.user}", true],
    ["${steps.d.list[steps.d.n - 6]}", 1],
    ["${steps.d.text.substring(1, steps.d.list[0])}", "el"],
    ["${string(steps.d.n) + '!'}", "7!"],
    ["${sum(steps.d.list)} ${steps.d.list.sum()} ${min(steps.d.list)} ${max(steps.d.list)} ${sum([])}", "6 6 1 3 0"],
    ["${[1, 'a', null, {'k': [2.5]}]}", [1, "a", null, { k: [2.5] }]],
    ["${steps.d.list + ['x']}", [3, 1, 2, "x"]],
    ["${steps.d.list + steps.d.user.tags}", [3, 1, 2, "a"]],
    ["${steps.d.list.map(x, x * 2).filter(x, x > 2)}", [6, 4]],
    ["${steps.d.list.exists(x, x == 2) && steps.d.list.all(x, x > 0)}", true],
    ["${steps.d.user.?age.orValue(0)}", 0],
    ["${steps.d.none.?age.orValue('unknown')}", "unknown"],
    ["${steps.d.user.?age}", null],
    ["${has(steps.d.user.name) && !has(steps.d.user.age)}", true],
    ["${steps.d.n > 9 ? 'big' : null}", null],
    ["${steps.d.none == null}", true],
    ["${steps['d']['text'].lowerAscii()}", "hello"],
    ["${steps.d.text.matches('^H.l+o$') && matches(steps.d.text, '(?i)hello')}", true],
    ["${steps.d.text.split('l').join('-')}", "He--o"],
    ["${cel.bind(x, steps.d.n + 1, x * x)}", 64],
    ["${timestamp('2030-01-01T00:00:00Z') + duration('36h')}", "2030-01-02T12:00:00.000Z"],
    ["${r'\\d' + \"}\" + '''{'''}", "\\d}{"],
    ["${[get(steps.d.list, null), get(steps.d.list, true), get(steps.d.list, 1)]}", [null, null, 1]],
    ["${[format(0.125, '.2f'), format(2.5, '.0f'), format(0.375, '.2f')]}", ["0.12", "2", "0.38"]],
    ["${steps.d.user}\n", `${JSON.stringify(DATA.user)}\n`],
    ["a ${steps.d.user} b${steps.d.none}${true}", 'a {"name":"Ada","tags":["a"]} btrue'],
    ["$${steps.d.n} costs $5, or $$${'x'}", "${steps.d.n} costs $5, or $${'x'}"],
    ['Reply as {"a": {"b": [1]}} for ${steps.d.text}', 'Reply as {"a": {"b": [1]}} for Hello'],
    [{ "${key}": ["${steps.d.n}", { deep: "${steps.d.n}!" }] }, { "${key}": [7, { deep: "7!" }] }],
  ])("%j gives %j", async (value, expected) => {
    const { output, error } = await evaluate(value);
    expect({ output, error }).toEqual({ output: expected, error: null });
  });

  test.each([
    ["${steps.d.user.nmae}", 'steps.d.user has no "nmae". Did you mean "name"?'],
    ["${steps.d.user.nmae + '!'}", 'steps.d.user has no "nmae". Did you mean "name"?'],
    ["${steps.d.none.x}", 'steps.d.none is null, so it has no "x"'],
    ["${steps.d.user.constructor}", 'has no "constructor"'],
    ["${steps.d.n / 0}", "division by zero"],
    ["${steps.d.n % 0}", "division by zero"],
    ["${steps.d.text + steps.d.n}", "string + double"],
    ["${sum([1, steps.d.none])}", "sum() takes numbers"],
    ["${steps.d.list[9]}", "index"],
    ["${9007199254740993 + size(steps.d.list)}", "too large to keep exactly"],
  ])("%s fails its step and says why", async (value, message) => {
    const { status, error } = await evaluate(value);
    expect([status, error.code, error.path]).toEqual(["failed", "expression_failed", "result"]);
    expect(error.message).toContain(message);
  });

  test.each(["constructor", "prototype", "__proto__", "toString"])("%s is a key like any other", async (key) => {
    const sources = [
      "steps.d.?car.?price.orValue(0) + steps.d.car.price",
      "[has(steps.d.car.price), 'KEY' in steps.d.car, size(steps.d.car), steps.d.car.map(name, name)]",
      "[steps.d.car].filter(car, car.price > 1 && car == steps.d.car)[0]",
      "merge([steps.d.car, {'price': 1}])['KEY']",
      "[{'KEY': 1}, {steps.d.key: 2}, {'KEY': 3}['KEY']]",
    ].map((source) => `\${${source.replaceAll("KEY", key)}}`);
    for (const held of ["Lotus", null, { name: "Duration" }]) {
      const car = { [key]: held, price: 9 };
      const { output, error } = await evaluate(sources, { car, key });
      const expected = [18, [true, true, 2, [key, "price"]], car, held, [{ [key]: 1 }, { [key]: 2 }, 3]];
      expect(JSON.stringify(error ?? output)).toBe(JSON.stringify(expected));
    }
  });

  test("a state that turns out to be no map fails the run", async () => {
    const workflow = { inputs: { given: "any" }, state: "${inputs.given}", steps: { a: { value: "${state}" } } };
    const { error } = await (await open()).run(workflow, { given: [1] });
    expect(error.message).toContain('"state" gave a list, not an object.');
  });

  test("inserted text is never expanded again, whatever it holds", async () => {
    const engine = await open();
    const steps = { a: { value: "<${inputs.text}>" }, b: { value: ["${steps.a}", "${steps.a}."] } };
    const piece = fc.constantFrom("${", "}", "$", "$${", "{", "'", '"', "inputs.text", "1 / 0", "\n", "é");
    const property = fc.asyncProperty(fc.array(piece), async (pieces) => {
      const text = pieces.join("");
      expect((await engine.run({ inputs: { text: "string" }, steps }, { text })).output).toEqual([
        `<${text}>`,
        `<${text}>.`,
      ]);
    });
    await fc.assert(property, { seed: 1, numRuns: 200 });
  });

  test("arithmetic on JSON numbers and literals agrees with JavaScript", async () => {
    const engine = await open();
    const leaf = fc.oneof(fc.integer({ min: 1, max: 9 }).map(String), fc.constantFrom("inputs.a", "inputs.b", "2.5"));
    const { term } = fc.letrec((tie) => ({
      term: fc.oneof(
        { maxDepth: 3 },
        leaf,
        fc.tuple(tie("term"), fc.constantFrom("+", "-", "*"), tie("term")).map((parts) => parts.join(" ")),
        fc
          .tuple(tie("term"), fc.constantFrom("/", "%"), leaf)
          .map(([left, operator, right]) => `-(${left}) ${operator} ${right}`),
      ),
    }));
    const property = fc.asyncProperty(term, async (source) => {
      const inputs = { a: 3, b: 1.25 };
      const steps = { v: { value: [`\${${source}}`, "${inputs}"] } };
      const { output } = await engine.run({ inputs: { a: "number", b: "number" }, steps }, inputs);
      expect(output[0]).toBe(new Function("inputs", `return (${source}) + 0`)(inputs));
    });
    await fc.assert(property, { seed: 2, numRuns: 300 });
  });
});

describe("the cost of an expression", () => {
  const many = Array.from({ length: 2000 }, (_, index) => index);
  const doubling = (seed) =>
    Array.from({ length: 40 })
      .reduce((inner) => `cel.bind(x, x + x, ${inner})`, "size(x)")
      .replace("x + x", seed);

  test.each([
    "${steps.d.map(a, steps.d.map(b, steps.d.map(c, 1)))}",
    "${steps.d.exists(a, steps.d.exists(b, steps.d.exists(c, false))) || true}",
    "${steps.d.all(a, steps.d.all(b, !(-1 in steps.d)))}",
    `\${${doubling("steps.d")}}`,
    `\${${doubling("'ab'")}}`,
  ])("is limited: %.70s", async (value) => {
    const { error } = await evaluate(value, many, { expression: 1_000_000 });
    expect(error.code).toBe("limit_expression");
    expect(error.message).toContain("limits.expression");
  });

  test("leaves room for honest work on a large list", async () => {
    const rows = Array.from({ length: 200_000 }, (_, id) => ({ id, kind: "refund" }));
    const { output } = await evaluate(
      "${sum(steps.d.filter(r, r.kind == 'refund' && r.id < size(steps.d)).map(r, 1))}",
      rows,
    );
    expect(output).toBe(200_000);
  });

  test("a pattern that would backtrack for ever gives its answer", async () => {
    expect((await evaluate("${steps.d.matches('^(a+)+$')}", `${"a".repeat(5000)}!`)).output).toBe(false);
  });
});
