// A server that speaks only the protocol revision that has no `initialize`.
import { McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";

function build() {
  const server = new McpServer({ name: "modern", version: "1" });
  server.registerTool("hello", { description: "Greets" }, () => ({ content: [{ type: "text", text: "Hello" }] }));
  return server;
}

serveStdio(build, { legacy: "reject" });
