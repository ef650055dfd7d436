// A server on version 1 of the MCP SDK, which lists its tools in draft 7. Each tool gives back its arguments.
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { z as z3 } from "zod/v3";
import { z as z4 } from "zod/v4";

const server = new McpServer({ name: "v1", version: "1" });
const echo = (args) => ({ content: [{ type: "text", text: JSON.stringify(args) }] });
for (const [version, z] of Object.entries({ 3: z3, 4: z4 })) {
  // A schema that is used twice is listed once, and then pointed at.
  const place = z.tuple([z.string(), z.number()]);
  const inputSchema = { from: place, to: place, $filter: z.string().optional() };
  server.registerTool(`route${version}`, { inputSchema }, echo);
}
await server.connect(new StdioServerTransport());
