// A small MCP server that misbehaves on request. Run it for stdio, or use `reply` behind an HTTP server.
import { spawn } from "node:child_process";
import { appendFileSync, existsSync, writeFileSync } from "node:fs";
import { createInterface } from "node:readline";

const described = (name, annotations) => ({
  name,
  description: `The ${name} tool`,
  inputSchema: { type: "object" },
  annotations,
});
const TOOLS = [
  described("token", { readOnlyHint: true }),
  described("pay"),
  described("look", { idempotentHint: true }),
  described("refuse"),
  described("hang"),
  { ...described("order"), outputSchema: { type: "object", properties: { id: { type: "integer" } } } },
];
export const ORDER_ID = "9007199254740993";
/** A reply as its text. JavaScript cannot hold the order's id as a number. */
export const written = (answer) => JSON.stringify(answer).replace(`"${ORDER_ID}"`, ORDER_ID);
const said = (text) => ({ content: [{ type: "text", text }] });

/** The reply to a message, if it has one. It lists one tool to a page. */
export function reply({ id, method, params }, token) {
  const page = Number(params?.cursor ?? 0);
  const results = {
    initialize: () => ({
      protocolVersion: params.protocolVersion,
      capabilities: { tools: {} },
      serverInfo: { name: "test", version: "1" },
    }),
    "tools/list": () => ({ tools: [TOOLS[page]], ...(page + 1 < TOOLS.length && { nextCursor: String(page + 1) }) }),
    "tools/call": () =>
      ({
        refuse: { ...said("Not today"), isError: true },
        token: said(`${token} ${token?.length}`),
        order: { content: [], structuredContent: { id: ORDER_ID } },
      })[params.name] ?? said("ok"),
  };
  return id === undefined || params?.name === "hang" ? undefined : { jsonrpc: "2.0", id, result: results[method]() };
}

if (process.argv[1] === import.meta.filename) {
  appendFileSync("pids", `${process.pid}\n`);
  if (process.argv[2] === "stubborn") {
    process.on("SIGTERM", () => {});
    appendFileSync("pids", `${spawn("sleep", ["300"]).pid}\n`);
  }
  console.log('Starting…\n{"level": "info"}');
  for await (const line of createInterface(process.stdin)) {
    const message = JSON.parse(line);
    if (message.method === "tools/call") appendFileSync("calls", `${message.params.name}\n`);
    if (message.params?.arguments?.crash && !existsSync("crashed")) {
      writeFileSync("crashed", "");
      process.exit(1);
    }
    const answer = reply(message, process.env.TOKEN);
    if (answer) console.log(written(answer));
  }
}
