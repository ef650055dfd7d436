import { join } from "node:path";
import Ajv from "ajv/dist/2020.js";
import fc from "fast-check";
import { tool } from "holdfast";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { z as z3 } from "zod/v3";
import { zodToJsonSchema } from "zod-to-json-schema";
import { eventsOf } from "../support/engine.js";
import { MODELS, vendor } from "../support/vendor.js";
import { bench, serve } from "./support.js";

const ajv = new Ajv({ strict: false, validateFormats: false });

/** A project whose MCP server `s` lists these tools, and answers each call with its arguments. */
async function listing(tools) {
  const { url } = await serve(({ method: verb, body }, response) => {
    const { id, method, params } = verb === "POST" ? JSON.parse(body) : {};
    if (id === undefined) return response.writeHead(verb === "POST" ? 202 : 405).end();
    const result = {
      initialize: { ...params, capabilities: { tools: {} }, serverInfo: params?.clientInfo },
      "tools/list": { tools },
      "tools/call": { content: [], structuredContent: params?.arguments },
    }[method];
    return { jsonrpc: "2.0", id, result };
  });
  return bench({ "holdfast.yaml": { mcp: { s: { url } } } });
}

/** Whether a model's call with each of these arguments reaches the server, and the schema that the model was offered. */
async function verdicts(inputSchema, values) {
  const { agent, model } = await listing([{ name: "t", inputSchema }]);
  await agent(["s.*"], ...values.map((value) => ["s__t", value]));
  const [{ tools }, { prompt }] = model.requests;
  const [{ inputSchema: offered }] = tools;
  expect([ajv.validateSchema(offered), ajv.errors]).toEqual([true, null]);
  return { offered, passed: prompt.at(-1).content.map(({ output }) => output.type === "text") };
}

describe("a generated schema takes exactly what its source takes", () => {
  const orderIn = (z) => {
    const cents = z.number().int().gt(0);
    const tree = z.lazy(() => z.object({ cents, parts: z.array(tree).optional() }));
    const code = z.string().regex(/^a-b$/);
    return z.object({ pair: z.tuple([cents, code]), fee: cents, note: z.string().nullable(), tree: tree.optional() });
  };
  const cents = fc.constantFrom(1, 1, 1, 2, 2, 2, 0, 1.5, "1");
  const orders = fc.record({
    pair: fc.oneof({ arbitrary: fc.tuple(cents, fc.constantFrom("a-b", "a-b", "ab")), weight: 5 }, fc.array(cents)),
    fee: cents,
    note: fc.constantFrom("Hi", null, "Hi", null, 1),
    tree: fc.record({ cents, parts: fc.array(fc.record({ cents }), { maxLength: 1 }) }),
  });
  const values = fc.sample(orders, { seed: 16, numRuns: 100 });

  test.each([
    ["zod-to-json-schema, draft 7", zodToJsonSchema(orderIn(z3))],
    ["zod-to-json-schema, named", zodToJsonSchema(orderIn(z3), "Order")],
    ["zod-to-json-schema, 2019-09", zodToJsonSchema(orderIn(z3), { target: "jsonSchema2019-09" })],
    ["zod-to-json-schema, OpenAPI 3", zodToJsonSchema(orderIn(z3), { target: "openApi3" })],
    ...["draft-4", "draft-7", "draft-2020-12"].map((target) => [
      `Zod 4, ${target}`,
      z.toJSONSchema(orderIn(z), { target, reused: "ref" }),
    ]),
  ])("%s", async (_name, schema) => {
    const expected = values.map((value) => orderIn(z).safeParse(value).success);
    expect(new Set(expected).size).toBe(2);
    const { offered, passed } = await verdicts(schema, values);
    expect(passed).toEqual(expected);
    expect(Object.keys(offered.properties)).toEqual(["pair", "fee", "note", "tree"]);
    expect(values.map((value) => ajv.validate(offered, value))).toEqual(expected);
  });
});

test.each([
  [
    "a tuple with more items",
    { items: [{ type: "string" }], additionalItems: { type: "number" } },
    ["a", 1],
    ["a", "b"],
  ],
  ["a closed tuple", { type: "array", items: [{ type: "string" }], additionalItems: false }, ["a"], ["a", "b"]],
  ["dependencies", { dependencies: { a: ["b"], b: { required: ["c"] } } }, { a: 1, b: 1, c: 1 }, { a: 1, b: 1 }],
  ["required on a property", { properties: { a: { required: true } } }, { a: 1 }, {}],
  ["a nullable enum", { type: "string", enum: ["a"], nullable: true }, null, "b"],
  ["a Python pattern", { pattern: String.raw`\A(?P<id>\d+)\Z` }, "12", "12a"],
  ["a pattern that cannot be run", { type: "string", pattern: "(?i)a++" }, "b", 1],
  ["keywords that are null", { type: "STRING", description: null, enum: null, minLength: null }, "a", 1],
  ["an id that recurs", { $id: "a", items: { $id: "a", type: "string" } }, ["a"], [1]],
  ["a reference to another file", { $ref: "other.json", type: "string" }, "a", 1],
  ["a time with no zone", { type: "string", format: "date-time" }, "2027-01-02T10:00:00", 1],
])("%s holds as it was meant", async (_name, v, good, bad) => {
  const { passed } = await verdicts({ type: "object", properties: { v } }, [{ v: good }, { v: bad }]);
  expect(passed).toEqual([true, false]);
});

test("whatever a server lists as a schema is offered as valid draft 2020-12", async () => {
  const keywords = "type items properties required anyOf $ref pattern minimum exclusiveMinimum enum definitions not id";
  const leaf = fc.constantFrom(null, true, false, 1, "array", "object", "any", "#", "#/properties/a", "(", []);
  const { schema } = fc.letrec((tie) => ({
    value: fc.oneof({ maxDepth: 4 }, leaf, fc.array(tie("value"), { maxLength: 2 }), tie("schema")),
    schema: fc.dictionary(fc.constantFrom("a", ...keywords.split(" ")), tie("value"), { maxKeys: 5 }),
  }));
  const tools = fc.sample(schema, { seed: 16, numRuns: 500 }).map((inputSchema, n) => ({ name: `t${n}`, inputSchema }));
  const { agent, model } = await listing(tools);
  await agent(["s.*"]);
  const offered = model.requests[0].tools.map(({ inputSchema }) => inputSchema);
  expect([offered.length, offered.filter((schema) => !ajv.validateSchema(schema))]).toEqual([500, []]);
});

test("a malformed tool does not hide its server's others", async () => {
  const php = { name: "php", description: null, inputSchema: { type: "object", properties: [], required: null } };
  const { agent, model } = await listing([null, { name: "bare", outputSchema: { type: "array" } }, php]);
  expect((await agent(["s.*"], ["s__php", { a: 1 }])).output).toBe('{"a":1}');
  expect(model.requests[0].tools.map(({ name }) => name)).toEqual(["s__bare", "s__php"]);
});

test("a result is held to its schema's references, and not to its formats", async () => {
  const properties = { at: { type: "string", format: "date-time" }, until: { $ref: "#/properties/at" } };
  const { call } = await listing([{ name: "t", inputSchema: {}, outputSchema: { type: "object", properties } }]);
  expect((await call("s.t", { at: "2027-01-02T10:00:00" })).status).toBe("completed");
  expect((await call("s.t", { until: 1 })).error.code).toBe("bad_result");
});

test.each(MODELS)("%s calls the tools of version 1 of the MCP SDK, with an argument fixed", async (model) => {
  const args = { to: ["Oslo", 2], _filter: "fast" };
  const calls = [3, 4].map((version) => ({ name: `v1__route${version}`, args }));
  const server = await vendor([{ calls: [...calls, { ...calls[0], args: { to: [2, "Oslo"] } }] }, "Done"]);
  const v1 = { command: process.execPath, args: [join(import.meta.dirname, "mcp-v1-server.js")] };
  const engine = await server.open({ model }, { "holdfast.yaml": { mcp: { v1 } } });
  const tools = [3, 4].map((version) => ({ name: `v1.route${version}`, with: { from: ["Rome", 1] } }));
  await engine.run({ steps: { a: { prompt: "Go", tools } } });
  for (const { schema } of server.requests[0].tools) {
    expect(Object.keys(schema.properties)).toEqual(["to", "_filter"]);
    expect([ajv.validate(schema, args), ajv.validate(schema, { to: [2, "Oslo"] })]).toEqual([true, false]);
  }
  const given = JSON.stringify({ from: ["Rome", 1], to: ["Oslo", 2], $filter: "fast" });
  const told = server.requests[1].last.results.map(({ text }) => text);
  expect(told).toEqual([given, given, expect.stringContaining("to[0]: must be of type")]);
});

describe("a tool that a server refuses", () => {
  const tools = {
    look: tool({ input: z.object({ id: z.string().max(9) }), run: () => "seen" }),
    odd: tool({ input: z.object({ word: z.string().regex(/\p{L}/u) }), run: () => "ran" }),
  };
  const run = async (refuses, message, offered = ["look", "odd"]) => {
    const server = await vendor((request) => {
      if (request.tools?.some(refuses)) return { status: 400, message };
      return request.turn ? "Done" : { calls: [{ name: "odd", args: { word: "1" } }] };
    });
    const engine = await server.open({ model: MODELS[1], tools });
    const { id, error } = await engine.run({ steps: { a: { prompt: "Go", tools: offered } } });
    const warnings = (await eventsOf(engine, id)).filter(({ code }) => code === "tool_refused");
    return { error, warnings: warnings.map(({ message }) => message), requests: server.requests };
  };
  const hasPattern = ({ schema }) => JSON.stringify(schema).includes("pattern");

  test.each([
    ["Invalid schema for function 'odd': that is not a 'regex'", ["odd"]],
    ["tools.1.custom.input_schema: JSON schema is invalid", ["odd"]],
    ["GenerateContentRequest.tools[0].function_declarations[1].parameters: unknown", ["odd"]],
    ["JSON schema conversion failed: Pattern must start with '^' and end with '$'", ["look", "odd"]],
  ])("is simplified, once, and its arguments are still checked: %s", async (message, simplified) => {
    const { warnings, requests } = await run(hasPattern, message);
    expect(warnings.map((warning) => /^The tool (\w+) is simplified/.exec(warning)[1])).toEqual(simplified);
    expect([requests.length, requests[2].last.results[0].text]).toEqual([3, expect.stringContaining("do not fit")]);
    expect(requests[2].body.tools[1].function.description).toContain("pattern");
  });

  test("is left out if it is refused again, unless it is the only one", async () => {
    const refusal = [({ name }) => name === "odd", "Invalid schema for function 'odd'"];
    const { error, warnings, requests } = await run(...refusal);
    expect([error, warnings]).toEqual([null, [expect.stringContaining("odd is left out")]]);
    expect(requests.at(-1).tools.map(({ name }) => name)).toEqual(["look"]);
    expect((await run(...refusal, ["odd"])).error.code).toBe("request_refused");
  });
});

describe("JSON text in a model's arguments", () => {
  const list = z.array(z.string());
  const given = async (v, args) => {
    const { agent } = await bench({}, { tools: { t: tool({ input: z.object({ v }), run: (args) => args }) } });
    const { output } = await agent(["t"], ["t", args]);
    return output.startsWith("{") ? JSON.parse(output).v : "refused";
  };

  test.each([
    ["a list", list, ' ["a"]', ["a"]],
    ["an object or null", z.object({ n: z.number() }).nullable(), '{"n": 1}', { n: 1 }],
    [
      "a list inside a list of objects",
      z.array(z.object({ list })),
      JSON.stringify([{ list: '["a"]' }]),
      [{ list: ["a"] }],
    ],
    ["text in a list", list, '["[1]"]', ["[1]"]],
    ["text", z.string(), '["a"]', '["a"]'],
    ["text or a list", z.union([z.string(), list]), '["a"]', '["a"]'],
    ["short text or a list", z.union([z.string().max(2), list]), '["a"]', "refused"],
    ["anything", z.unknown(), '["a"]', '["a"]'],
    ["a number", z.number(), "1", "refused"],
    ["a list, cut short", list, '["a"', "refused"],
    ["a number that would lose digits", z.array(z.number()), "[9007199254740993]", "refused"],
  ])("where the schema takes %s", async (_name, schema, text, expected) => {
    expect(await given(schema, { v: text })).toEqual(expected);
  });

  test("arguments that are encoded twice are read", async () => {
    expect(await given(list, '{"v": ["a"]}')).toEqual(["a"]);
  });

  test("an approver sees the list, and a step's own text is not read", async () => {
    const t = tool({ input: z.object({ list }), wait: true, run: () => 1 });
    const { agent, call } = await bench({}, { tools: { t } });
    const { questions } = await agent(["t"], ["t", { list: '["a"]' }]);
    expect(questions[0].question.args).toEqual({ list: ["a"] });
    await expect(call("t", { list: '["a"]' })).rejects.toMatchObject({ problems: [{ code: "bad_arguments" }] });
  });

  test("the result that is given to finish is read too", async () => {
    const server = await vendor([{ calls: [{ name: "finish", args: { result: '["a"]' } }] }]);
    const engine = await server.open({ model: MODELS[0] });
    const agent = { instructions: "List.", finish: true, schema: { type: "array" } };
    expect((await engine.run({ steps: { a: { prompt: "Go", agent } } })).output).toEqual(["a"]);
  });
});
