import fc from "fast-check";
import { extractToolCalls, parseJsonReply } from "holdfast";
import { describe, expect, test } from "vitest";

const SEEDED = { seed: 5, numRuns: 300 };
const fence = (text, language = "json") => `\`\`\`${language}\n${text}\n\`\`\``;

describe("parseJsonReply", () => {
  test.each([
    [`Here you go:\r\n${fence('{"a": 1}')}\r\nMore?`, "object", { a: 1 }],
    ['\ufeff{"a": 1}', "object", { a: 1 }],
    ['{"a": 1}\nWait, I miscounted. {"a": 2}', "object", { a: 2 }],
    ['{"a": 1,}\nThat was not valid. {"a": 2}', "object", { a: 2 }],
    [`${fence('{"a": [1')}\nAgain:\n${fence('{"a": [1, 2]}')}`, "object", { a: [1, 2] }],
    ['Fill in {name} for the 3" pipe, in [0, 1): {"a": 1}', "object", { a: 1 }],
    ['{"a": 1} as listed in ["x"]', "object", { a: 1 }],
    ['<think>{"a": 0}</think>{"a": 1}', "object", { a: 1 }],
    ['It starts {"a": "oh\nno</think>\n{"a": 1}', "object", { a: 1 }],
    ['I dropped the <think> tag: {"a": "</b> } ```"}', "object", { a: "</b> } ```" }],
    ['analysisTry {"a": 0}.assistantfinal{"a": 1}', "object", { a: 1 }],
    ['["a"]\nSee [1] and [2, 3], or list[0].\n[4] The handbook\n- [ ] check', "array", ["a"]],
    ["[1, 2]\nNo, make that [1, 2, 3]", "array", [1, 2, 3]],
    ["The answer is [3]", "array", [3]],
    ["Nothing matched: []", "array", []],
    ['The form is {"a": 0}, but there is none, so:\nnull', ["object", "null"], null],
    [fence("42"), "number", 42],
    ["Total: 42", "number", 42],
    ['"see {\\"a\\": 1}"', undefined, 'see {"a": 1}'],
    ["false", undefined, false],
  ])("reads %j", (text, expected, value) => {
    expect(parseJsonReply(text, { expect: expected })).toEqual(value);
  });

  test.each([
    ["I cannot say.", "object"],
    ["No such part is listed [1].", "array"],
    ["{'a': 1}", "object"],
    ['{a: {"b": 1}}', "object"],
    ['{"a": {"b": 1}, // so\n}', "object"],
    ['{"a": "one\ntwo", "b": {"c": 1}}', "object"],
    ['{"a": NaN}', "object"],
    ['[{"a": 1}]', "object"],
    ['Like {"a": 0}. Mine: [{"a": 1}, {"a"', "object"],
    ['Like {"a": 0}. Mine: {', "object"],
    ['<think>{"a": 1}', "object"],
    ['{"a": 1}</think>Sorry, no.', "object"],
    ["null", "object"],
  ])("refuses %j, and its error carries the reply", (text, expected) => {
    expect(() => parseJsonReply(text, { expect: expected })).toThrow(
      expect.objectContaining({ code: "bad_reply", reply: text }),
    );
  });

  const tricky = fc.oneof(fc.string(), fc.constantFrom("</think>", "<think>", "```", "}", "]", '"', "\\", "<|end|>"));
  const objects = fc.dictionary(tricky, fc.oneof(tricky, fc.jsonValue({ maxDepth: 3 })), { minKeys: 1 });
  const written = fc
    .tuple(objects, fc.constantFrom(0, 2))
    .map(([value, indent]) => JSON.stringify(value, null, indent))
    .filter((text) => !/[ :,[]-?\d{16}/.test(text));

  test("finds any object in any wrapping", () => {
    const wrappings = fc.constantFrom(
      (text) => `Sure {x}: ${text} Done.`,
      fence,
      (text) => `<think>{"a":</think>\n${text}`,
    );
    fc.assert(
      fc.property(
        written,
        wrappings,
        (text, wrap) => void expect(parseJsonReply(wrap(text), { expect: "object" })).toEqual(JSON.parse(text)),
      ),
      SEEDED,
    );
  });

  test("gives nothing of a value that is cut anywhere, nor the example before it", () => {
    fc.assert(
      fc.property(written, fc.nat(), (text, cut) => {
        const reply = `Like {"a": 0}. Mine:\n${text.slice(0, 1 + (cut % (text.length - 1)))}`;
        expect(() => parseJsonReply(reply)).toThrow("stops before its end");
      }),
      SEEDED,
    );
  });
});

describe("extractToolCalls", () => {
  const JSON_CALL = '{"name": "pay", "arguments": {"n": 1}}';
  const PAY = { name: "pay", input: { n: 1 } };
  const extract = (text) => extractToolCalls(text, ["pay", "look"]);

  test.each([
    `<tool_call>\r\n${JSON_CALL}\r\n</tool_call>`,
    `You would like a refund. One moment.\n<tool_call>${JSON_CALL}</tool_call>\nI will wait for the result.`,
    `The 3" pipe {is odd. <tool_call>${JSON_CALL}`,
    '<tool_call>{"name": "pay", "arguments": "{\\"n\\": 1}"}</tool_call>',
    `<tool_call>\n${fence(JSON_CALL)}\n</tool_call>`,
    `[TOOL_CALLS][${JSON_CALL}]</s>`,
    '[TOOL_CALLS]pay[CALL_ID]a1b2c3d4e[ARGS]{"n": 1}',
    '<|python_tag|>{"type": "function", "name": "pay", "parameters": {"n": 1}}<|eom_id|>',
    '<function=pay>{"n": 1}</function>',
    '<|start|>assistant to=functions.pay<|channel|>commentary json<|message|>{"n": 1}<|call|>',
    '<|channel|>analysis to=functions.pay code<|message|>{"n": 1}<|call|>',
    'analysisWe must pay.assistantcommentary to=functions.payjson{"n": 1}',
    `The ticket ends in {"note and stops.\n<tool_call>${JSON_CALL}</tool_call>`,
    `Status {due: today\n[TOOL_CALLS][${JSON_CALL}]`,
    "[pay(n=1)]",
    "<|python_start|>[ pay( n = 1 ) ]<|python_end|>",
    JSON_CALL,
    `{"tool_calls": [{"id": "1", "type": "function", "function": ${JSON_CALL}}]}`,
    `The 3" pipe {is due.\n${JSON_CALL}`,
    fence(JSON_CALL),
    `I'll pay it now.\n${fence(JSON_CALL)}`,
    `<|tool_call|>[${JSON_CALL}]`,
    // No word decides, in any language.
    `For example:\n<tool_call>${JSON_CALL}</tool_call>`,
    `Das werde ich nicht ausführen:\n<tool_call>${JSON_CALL}</tool_call>`,
    `<tool_call>${JSON_CALL}</tool_call>\nThat is only an example.`,
    `A call looks like this:\n${JSON_CALL}`,
    `Here it is.\n${fence(JSON_CALL)}`,
    `<think>Or <tool_call>{"name": "look", "arguments": {}}</tool_call></think>${JSON_CALL}`,
  ])("finds the call in %j", (text) => {
    expect(extract(text)).toEqual([PAY]);
  });

  test.each([
    `You write <tool_call>${JSON_CALL}</tool_call> to pay.`,
    `Write \`<tool_call>${JSON_CALL}</tool_call>\``,
    `The ticket says:\n> <tool_call>${JSON_CALL}</tool_call>`,
    `${fence(JSON_CALL)}\nSend that when you are ready.`,
    `<think><tool_call>${JSON_CALL}</tool_call>`,
    `<tool_call>${JSON_CALL}</tool_call>\n</think>\nNo need.`,
    '<tool_call>{"name": "pay", "arguments": "{broken"}</tool_call>',
    '<tool_call>{"name": "pay", "n": 1}</tool_call>',
    '<tool_call>{"name": "steal", "arguments": {}}</tool_call>',
    '{"name": "pay"}',
    "[pay(n=1 + 1)]",
    "[pay(1)]",
    `{"name": "look", "arguments": {"text": "a\n<tool_call>${JSON_CALL}</tool_call>\n`,
    "[pay(n=look())]",
    "Write [pay(n=1)]",
    '{"name": "pay", "description": "Pays", "parameters": {"type": "object"}}',
    `{"log": ${JSON_CALL}}`,
    "<function=pay>\n<parameter=n>\n1\n</parameter>\n<parameter=to>\nDa",
    "<function=pay>\n<parameter=n>\n1\n<parameter=to>\nDana\n</parameter>\n</function>",
  ])("finds none in %j", (text) => {
    expect(extract(text)).toEqual([]);
  });

  test("types Qwen's raw values by the tool's schema", () => {
    const properties = {
      id: { type: "string" },
      n: { type: "integer" },
      now: { type: "boolean" },
      tags: { anyOf: [{ type: "array" }, { type: "null" }] },
    };
    const values = { id: "12345", n: "7", now: "True", tags: '["a"]', note: "</think> 5" };
    const text = `<tool_call>\n<function=pay>\n${Object.entries(values)
      .map(([key, value]) => `<parameter=${key}>\n${value}\n</parameter>\n`)
      .join("")}</function>\n</tool_call>`;
    expect(extractToolCalls(text, [{ name: "pay", inputSchema: { properties } }])).toEqual([
      { name: "pay", input: { id: "12345", n: 7, now: true, tags: ["a"], note: "</think> 5" } },
    ]);
  });

  test("reads Python's literals in Llama's calls", () => {
    expect(extract(String.raw`[pay(to='O\'Neil "x=1)"', n=-1.5, tags=["a", None], at={'now': True}), look()]`)).toEqual(
      [
        { name: "pay", input: { to: `O'Neil "x=1)"`, n: -1.5, tags: ["a", null], at: { now: true } } },
        { name: "look", input: {} },
      ],
    );
  });

  test("takes markup inside an argument for data", () => {
    const texts = fc.oneof(
      fc.string(),
      fc.constantFrom(`<tool_call>${JSON_CALL}</tool_call>`, "</think>", "```", "[TOOL_CALLS]pay[ARGS]{}"),
    );
    const forms = fc.constantFrom(
      (args) => `<tool_call>{"name": "look", "arguments": ${args}}</tool_call>`,
      (args) => `[TOOL_CALLS]look[ARGS]${args}`,
      (args) => fence(`{"name": "look", "arguments": ${args}}`),
    );
    fc.assert(
      fc.property(
        texts,
        forms,
        (text, form) =>
          void expect(extract(form(JSON.stringify({ text })))).toEqual([{ name: "look", input: { text } }]),
      ),
      SEEDED,
    );
  });
});
