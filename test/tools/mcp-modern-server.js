// A server that speaks only the protocol revision that has no `initialize`.
import { appendFileSync } from "node:fs";
import { Server } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";

const inputSchema = { type: "object" };
/** `pay` gives less than it promises. */
const tools = [
  { name: "hello", inputSchema },
  { name: "pay", inputSchema, outputSchema: { type: "object", required: ["receipt"] } },
];

function build() {
  const server = new Server({ name: "modern", version: "1" }, { capabilities: { tools: {} } });
  server.setRequestHandler("tools/list", () => ({ tools }));
  server.setRequestHandler("tools/call", ({ params }) => {
    appendFileSync("calls", `${params.name}\n`);
    return { content: [{ type: "text", text: "Hello" }] };
  });
  return server;
}

serveStdio(build, { legacy: "reject" });
