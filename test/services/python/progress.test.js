import { expect, test } from "vitest";
import { eventsOf } from "../../support/engine.js";
import { eventually } from "../../support/project.js";
import { withTools } from "./support.js";

const TOOLS = `
from collections.abc import Iterable
from pathlib import Path

def counts(ctx):
    for n in range(1, 100_001):
        ctx.progress(n)
    raise ValueError("no")

def returns() -> Iterable[str]:
    yield "halfway"
    return {"rows": 2}

async def yields():
    yield "one"
    yield "two"

def leaks(ctx):
    ctx.progress(object())
    ctx.progress(f"using {ctx.secret('KEY')}")

def stalls(ctx):
    try:
        yield from range(100)
        ctx.sleep(60)
    finally:
        Path("closed").touch()
`;

test("Python tools report through ctx.progress and through yield", async () => {
  const { engine, call, exists } = await withTools(TOOLS, { dotenv: "KEY=planted-secret-value" });
  const reportsOf = async (id) =>
    (await eventsOf(engine, id))
      .filter(({ type }) => /progress|warning/.test(type))
      .map((one) => one.value ?? one.message);
  const seen = async (name) => {
    const { id, output } = await call(name);
    return [output, await reportsOf(id)];
  };
  const [, counted] = await seen("counts");
  expect([counted.slice(0, 3), counted.at(-1), counted.length < 50]).toEqual([[1, 2, 3], 100_000, true]);
  expect(await seen("returns")).toEqual([{ rows: 2 }, ["halfway"]]);
  expect(await seen("yields")).toEqual(["two", ["one", "two"]]);
  expect(await seen("leaks")).toEqual([
    null,
    [expect.stringContaining("the report is an object"), "using [secret KEY]"],
  ]);

  const { id } = await engine.start({ steps: { it: { call: "stalls" } } });
  await eventually(async () => (await reportsOf(id)).at(-1) === 99);
  await engine.cancel(id);
  await eventually(() => exists("closed"));
});
