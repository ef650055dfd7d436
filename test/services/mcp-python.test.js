import { existsSync } from "node:fs";
import { join } from "node:path";
import Ajv from "ajv/dist/2020.js";
import { expect, test } from "vitest";
import { open } from "../support/engine.js";
import { REPOSITORY } from "../support/project.js";
import { bench } from "../tools/support.js";

const PYTHON = join(REPOSITORY, ".cache/mcp-python/bin/python");

const SERVER = String.raw`
from datetime import datetime
from typing import Annotated, Literal
from mcp.server.mcpserver import MCPServer
from pydantic import BaseModel, Field, NaiveDatetime

class Card(BaseModel):
    kind: Literal["card"]
class Bank(BaseModel):
    kind: Literal["bank"]
    iban: Annotated[str, Field(pattern=r"^(?P<country>[A-Z]{2})\-\d+$")]
class Node(BaseModel):
    children: list["Node"] = []
class Booking(BaseModel):
    at: datetime

server = MCPServer("py")
@server.tool()
def pay(method: Annotated[Card | Bank, Field(discriminator="kind")]) -> str: return method.kind
@server.tool()
def near(point: tuple[float, str]) -> str: return point[1]
@server.tool()
def tree(root: Node) -> Node: return root
@server.tool()
def book(at: NaiveDatetime) -> Booking: return Booking(at=at)
server.run()
`;

test("Pydantic's schemas let through what its server takes, and stop the rest before it is sent", async () => {
  if (!existsSync(PYTHON)) throw new Error("MCP's Python SDK is not installed. Run: source .ci/services/mcp-python.sh");
  const mcp = { py: { command: PYTHON, args: ["server.py"] } };
  const { agent, model } = await bench({ "holdfast.yaml": { mcp }, "server.py": SERVER });
  const good = [
    ["py__pay", { method: { kind: "bank", iban: "DE-12" } }],
    ["py__near", { point: '[1, "a"]' }],
    ["py__tree", { root: { children: [{}] } }],
    ["py__book", { at: "2027-01-02T10:00:00" }],
  ];
  const bad = [
    ["py__pay", { method: { kind: "bank", iban: "12" } }],
    ["py__near", { point: ["a", 1] }],
    ["py__tree", { root: { children: [{ children: 1 }] } }],
  ];
  await agent(["py.*"], ...good, ...bad);
  const [{ tools }, { prompt }] = model.requests;
  const told = prompt.at(-1).content.map(({ output }) => (output.type === "text" ? "ran" : output.value));
  expect(told).toEqual([
    ...good.map(() => "ran"),
    ...bad.map(() => expect.stringMatching(/^The arguments do not fit/)),
  ]);
  expect(tools.map(({ inputSchema }) => new Ajv().validateSchema(inputSchema))).toEqual([true, true, true, true]);
});

const ASKING = `
from typing import Annotated
from mcp.server.mcpserver import Context, Elicit, MCPServer, Resolve
from pydantic import BaseModel

class Party(BaseModel):
    seats: int
    outside: bool = False

def did(deed):
    with open("deeds", "a") as file: print(deed, file=file)

def party() -> Elicit[Party]: return Elicit("How many?", Party)

server = MCPServer("py")
@server.tool()
async def inside(ctx: Context) -> str:
    answer = await ctx.elicit("How many?", Party)
    return f"{answer.data.seats} {answer.data.outside}"
@server.tool()
def book(party: Annotated[Party, Resolve(party)]) -> str:
    did(f"booked {party.seats}")
    return "booked"
server.run()
`;

test("Python's SDK gets answers inside a call and by a round trip, and a state that it refuses is asked about", async () => {
  const legacy = { command: PYTHON, args: ["server.py"] };
  const modern = { ...legacy, protocol: "modern" };
  const mcp = { legacy, modern, restarting: { ...modern, elicitation: { restart: true } } };
  const { call, engine, root, lines } = await bench(
    { "holdfast.yaml": { mcp }, "server.py": ASKING },
    { store: undefined },
  );
  const two = (engine, { questions }) => engine.answer(questions[0].id, { action: "approve", value: { seats: 2 } });
  expect((await two(engine, await call("legacy.inside"))).output).toEqual({ result: "2 False" });
  expect((await two(engine, await call("modern.book"))).output).toEqual({ result: "booked" });

  // Another engine starts another server, which has another key for its state.
  const [careful, restarting] = [await call("modern.book"), await call("restarting.book")];
  const later = await open({ project: root, store: undefined });
  const [unsure] = (await two(later, careful)).questions;
  expect(unsure).toMatchObject({ kind: "unknown-outcome", reason: expect.stringContaining("expired requestState") });
  expect(lines("deeds")).toHaveLength(1);
  expect((await later.answer(unsure.id, { action: "retry" })).status).toBe("completed");
  expect((await two(later, restarting)).status).toBe("completed");
  expect(lines("deeds")).toEqual(["booked 2", "booked 2", "booked 2"]);
});
