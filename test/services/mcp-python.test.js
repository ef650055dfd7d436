import { existsSync } from "node:fs";
import { join } from "node:path";
import Ajv from "ajv/dist/2020.js";
import { expect, test } from "vitest";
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
