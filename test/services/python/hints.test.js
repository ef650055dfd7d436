import Ajv from "ajv/dist/2020.js";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { eventsOf } from "../../support/engine.js";
import { pythonOf } from "../../support/python.js";
import { problemsOf, withTools as withAnyPython } from "./support.js";

const offered = async ({ agent, model }, ...names) => {
  await agent(names);
  return model.requests.at(-1).tools;
};

// What a hint is at run time changes with almost every version of Python.
describe.each(["python", "python-newest"])("on %s", (environment) => {
  const withTools = (code, { dotenv = "", ...options } = {}) =>
    withAnyPython(code, { ...options, dotenv: `HOLDFAST_PYTHON=${pythonOf(environment)}\n${dotenv}` });

  test.each([
    ["as they are", ""],
    ["in quotes", "from __future__ import annotations"],
  ])("hints %s and a docstring tell a model how to call a function, and give it Python's values", async (_, future) => {
    const here = await withTools(`${future}
import enum
from dataclasses import dataclass, field
from datetime import date, datetime
from decimal import Decimal
from typing import TYPE_CHECKING, Annotated, Literal, Optional
from typing_extensions import NotRequired, TypedDict
if TYPE_CHECKING:
    from holdfast import Context

class Speed(enum.Enum):
    SLOW = "slow"
    FAST = "fast"

class Address(TypedDict):
    city: str
    zip: NotRequired[str]

@dataclass
class Line:
    """One item.

    Attributes:
        sku: What it is.
    """
    sku: str
    price: Decimal
    parts: list["Line"] = field(default_factory=list)

def ship(ctx: "Context", to: Address, lines: list[Line], on: date, count: Annotated[int, "How many.", {"minimum": 1}],
         speed: Speed = Speed.SLOW, wrap: Literal["box", "bag"] | None = None, at: Optional[datetime] = None,
         size: tuple[float, float] = (1, 2), tags: set[str] = frozenset(), stock: dict[int, bool] = {}):
    """Ships an order.

    Args:
        to: Where it
            goes.
        on (date): The day.
    """
    return repr((to, lines, on, count, speed, wrap, at, size, tags, stock))
`);
    const [{ description, inputSchema }] = await offered(here, "ship");
    expect(description).toBe("Ships an order.");
    expect(inputSchema).toMatchObject({
      required: ["to", "lines", "on", "count"],
      additionalProperties: false,
      properties: {
        to: { description: "Where it goes.", required: ["city"] },
        lines: { items: { description: "One item.", properties: { sku: { description: "What it is." } } } },
        on: { type: "string", format: "date", description: "The day." },
        count: { type: "integer", minimum: 1, description: "How many." },
        speed: { enum: ["slow", "fast"], default: "slow" },
      },
    });
    expect(inputSchema.properties).not.toHaveProperty("ctx");
    const args = {
      to: { city: "Åre" },
      lines: [{ sku: "a", price: 0.1, parts: [{ sku: "b", price: "2.50" }] }],
      on: "2030-01-31",
      count: 2,
      speed: "fast",
      at: "2030-01-31T09:00:00.5Z",
      size: [3, 4.5],
      tags: ["x"],
      stock: { 7: true },
    };
    const fits = new Ajv({ strict: false, validateFormats: false }).compile(inputSchema);
    expect([fits(args), fits({ ...args, lines: [{ sku: "a", price: 1, parts: [{}] }] })]).toEqual([true, false]);
    expect(await here.result("ship", args)).toBe(
      "({'city': 'Åre'}, [Line(sku='a', price=Decimal('0.1'), parts=[Line(sku='b', price=Decimal('2.50'), parts=[])])], " +
        "datetime.date(2030, 1, 31), 2, <Speed.FAST: 'fast'>, None, " +
        "datetime.datetime(2030, 1, 31, 9, 0, 0, 500000, tzinfo=datetime.timezone.utc), (3.0, 4.5), {'x'}, {7: True})",
    );
    const told = async (more) => (await here.agent(["ship"], ["ship", { ...args, ...more }])).output;
    expect(await told({ count: 0 })).toMatch(/do not fit ship: count: /);
    expect(await told({ on: "tomorrow" })).toMatch(/on: must be a date, such as 2030-01-31/);
    expect(await told({ lines: [{ sku: "a", price: "lots" }] })).toMatch(/lines\[0\]\.price: must be a decimal/);
  });

  test("NumPy's and Sphinx's docstrings describe arguments too", async () => {
    const here = await withTools(`
def numpy(a, b=1):
    """Adds.

    Parameters
    ----------
    a : int
        The first.
    b
        The second.

    Returns
    -------
    The sum.
    """
def sphinx(a, b=1):
    """Adds.

    :param int a: The first.
    :param b: The
        second.
    :type b: int
    """
`);
    const tools = await offered(here, "numpy", "sphinx");
    expect(tools.map(({ description }) => description)).toEqual(["Adds.\n\nReturns\n-------\nThe sum.", "Adds."]);
    for (const { inputSchema } of tools)
      expect(inputSchema.properties).toMatchObject({
        a: { description: "The first." },
        b: { description: "The second." },
      });
  });

  const PYDANTIC = `
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated
from pydantic import BaseModel, ConfigDict, Field, field_validator
from holdfast import tool

class Refund(BaseModel):
    model_config = ConfigDict(strict=True)
    order: str = Field(alias="orderId")
    euros: int
    at: datetime | None = None
    @field_validator("euros")
    @classmethod
    def in_cents(cls, euros):
        if euros == 13: raise ValueError("is unlucky")
        return euros * 100

@dataclass
class Box:
    size: Annotated[int, {"minimum": 1}] = 2

class Verdict(BaseModel):
    risky: bool
    score: int = 5

@tool(wait=True)
def refund(it: Refund, times: int = Field(1, le=3, description="How often."), notes: list[str] = Field(default_factory=list)) -> Refund:
    assert (times, notes) == (1, [])
    return it
`;

  test("Pydantic checks arguments before a gate, and its validators change them once", async () => {
    const here = await withTools(PYDANTIC);
    const it = { orderId: "A", euros: 2, at: "2030-01-31T09:00:00" };
    expect(await here.error("refund", { it: { ...it, euros: 13 } })).toMatchObject({
      code: "bad_arguments",
      message: expect.stringContaining("it.euros: Value error, is unlucky"),
    });
    expect((await here.agent(["refund"], ["refund", { it, times: 4 }])).output).toMatch(/do not fit refund: times/);
    const { questions } = await here.call("refund", { it });
    expect((await here.engine.answer(questions[0].id, { action: "approve" })).output).toEqual({ ...it, euros: 200 });
  });

  test("a class is a schema for a model's reply and for an input", async () => {
    const replies = [{ turn: 0, text: '{"risky": "perhaps"}' }, { text: '{"risky": true}' }];
    const { run } = await withTools(PYDANTIC, { model: "script/replies.json", files: { "replies.json": replies } });
    const workflow = `
inputs: { given: Verdict }
steps: { rate: { prompt: Rate it., schema: Verdict } }
output: ["\${inputs.given}", "\${steps.rate}"]`;
    expect((await run(workflow, { given: { risky: false } })).output).toEqual([
      { risky: false, score: 5 },
      { risky: true, score: 5 },
    ]);
    await expect(run(workflow, { given: {} })).rejects.toThrow(/risky.*Field required/);
    const boxed = (box) => run('{ inputs: { box: Box }, steps: { a: { value: "${inputs.box}" } } }', { box });
    expect((await boxed({})).output).toEqual({ size: 2 });
    await expect(boxed({ size: 0 })).rejects.toThrow(/size/);
  });

  test("the checker follows the hints of arguments and of the result, and a result is held to its hint", async () => {
    const { run, error } = await withTools(`
from dataclasses import dataclass
@dataclass
class Receipt:
    id: str
def pay(cents: int) -> Receipt: return Receipt("R") if cents else None
`);
    const problems = await problemsOf(
      run('{ steps: { a: { call: pay, with: { cent: 1 } } }, output: "${steps.a.ids}" }'),
    );
    expect(problems.map(({ hint }) => hint)).toEqual(
      expect.arrayContaining(['Did you mean "cents"?', 'Did you mean "id"?']),
    );
    expect(await error("pay", { cents: 0 })).toMatchObject({ code: "bad_result" });
  });

  test("a function that JSON cannot call is refused by name, and spoils no other", async () => {
    const { call, result } = await withTools(`
from sqlite3 import Connection
def helper(db: Connection): ...
def fine(n: int, /, db: Connection = None, limit: int = None, *rest, **more: str): return [n, db, limit, more]
`);
    expect(await problemsOf(call("helper"))).toMatchObject([
      {
        code: "bad_tool",
        message: expect.stringContaining('helper cannot be given "db": JSON has nothing for Connection.'),
      },
    ]);
    expect(await result("fine", { n: 1, x: "y" })).toEqual([1, null, null, { x: "y" }]);
  });

  test("a default that comes from elsewhere is not shown to a model, nor recorded", async () => {
    const here = await withTools(
      `
import functools, os
from pydantic import Field
Tags = list[str]
class _Proxy:
    def __getattribute__(self, name): raise RuntimeError("outside a request")
request = _Proxy()
@functools.cache
def search(unit: str = "km", key: str = os.environ["MAPS"], other: str = Field(os.environ["MAPS"])): return len(key + other)
`,
      { dotenv: "MAPS=unlisted" },
    );
    const run = await here.agent(["search"], ["search", {}]);
    expect(run.output).toBe("16");
    expect(here.model.requests[0].tools[0].inputSchema.properties.unit.default).toBe("km");
    expect(JSON.stringify([here.model.requests, await eventsOf(here.engine, run.id)])).not.toContain("unlisted");
  });

  test("a result takes the form that JSON can hold, or fails without being repeated", async () => {
    const { result, call } = await withTools(`
import collections, datetime as dt, decimal, enum, pathlib, uuid
Point = collections.namedtuple("Point", "x y")
class Color(str, enum.Enum): RED = "red"
def values():
    return [2**53 - 1, -2**64, b"\\xff\\x00", dt.datetime(2030, 1, 31, 9, tzinfo=dt.timezone.utc), dt.timedelta(minutes=1),
            decimal.Decimal("0.10"), Color.RED, {3, 1, 2}, Point(1, 2), {1: "a"}, uuid.UUID(int=1), pathlib.PurePosixPath("a/b"), "é😀\\u2028\\n"]
def double(n: int) -> int: return n * 2
def size(data: bytes): return len(data)
def nan(): return {"rows": [1, float("nan")]}
def thing(): return [object()]
def huge(): return "x" * 101_000_000
def lazy(): return (n for n in [1])
def circle():
    it = []
    it.append(it)
    return it
`);
    expect(await result("values")).toEqual([
      2 ** 53 - 1,
      "-18446744073709551616",
      "/wA=",
      "2030-01-31T09:00:00+00:00",
      60,
      "0.10",
      "red",
      [1, 2, 3],
      { x: 1, y: 2 },
      { 1: "a" },
      "00000000-0000-0000-0000-000000000001",
      "a/b",
      "é😀\u2028\n",
    ]);
    expect(await result("size", { data: "/wA=" })).toBe(2);
    const twice = { a: { call: "double", with: { n: 2 ** 52 } }, b: { call: "double", with: { n: "${steps.a}" } } };
    const { engine } = await withTools("def double(n: int) -> int: return n * 2 + 1");
    expect((await engine.run({ steps: twice })).output).toBe(String(2n ** 54n + 3n));
    for (const [name, words] of [
      ["nan", "result.rows[1] is NaN"],
      ["thing", "result[0] is an object"],
      ["huge", "result is over 100 MB"],
      ["lazy", "is a generator"],
      ["circle", "is circular"],
    ]) {
      const { error } = await call(name, {}, { retry: 2 });
      expect(error).toMatchObject({ code: "not_json", message: expect.stringContaining(words) });
    }
  });

  test("any JSON comes back from Python as it went", async () => {
    const { engine } = await withTools("def echo(value): return value");
    const workflow = { inputs: { value: "any" }, steps: { it: { call: "echo", with: { value: "${inputs.value}" } } } };
    const exact = (_key, one) => (typeof one === "number" && Math.abs(one) > Number.MAX_SAFE_INTEGER ? 0 : one);
    const property = fc.asyncProperty(fc.jsonValue({ stringUnit: "binary" }), async (drawn) => {
      const value = JSON.parse(JSON.stringify([drawn, "\ud800"], exact));
      expect((await engine.run(workflow, { value })).output).toEqual(value);
    });
    await fc.assert(property, { seed: 21, numRuns: 100 });
  });
});

test("on the newest Python, a hint needs no quotes to name what is not imported", async () => {
  const code = "def key(n: int, ctx: Context) -> Missing: return n";
  const { result } = await withAnyPython(code, { dotenv: `HOLDFAST_PYTHON=${pythonOf("python-newest")}` });
  expect(await result("key", { n: 1 })).toBe(1);
});
