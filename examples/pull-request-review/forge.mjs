// An MCP server over stdio that stands in for a code host. It has one pull request, and keeps reviews in a file.
import { appendFileSync } from "node:fs";
import { createInterface } from "node:readline";

const FILES = new Map([
  ["src/orders.js", "export const findOrder = (db, id) =>\n  db.query(`SELECT * FROM orders WHERE id = ${id}`);\n"],
  ["test/orders.test.js", 'test.todo("findOrder");\n'],
]);
const DIFF = `--- /dev/null\n+++ b/src/orders.js\n@@ -0,0 +1,2 @@\n${FILES.get("src/orders.js").replace(/^(?=.)/gm, "+")}`;

const TOOLS = {
  get_diff: { description: "Get the changes of a pull request", takes: ["commit"], run: () => DIFF },
  read_file: {
    description: "Read a file of the repository",
    takes: ["commit", "path"],
    run: ({ path }) => FILES.get(path) ?? `There is no such file. There are: ${[...FILES.keys()].join(", ")}`,
  },
  post_review: {
    description: "Post a review on a pull request",
    takes: ["commit", "body"],
    writes: true,
    run(review) {
      appendFileSync("reviews.jsonl", `${JSON.stringify(review)}\n`);
      return "Posted";
    },
  },
};

function listed([name, { description, takes, writes }]) {
  const required = ["pull", ...takes];
  const properties = Object.fromEntries(required.map((key) => [key, { type: "string" }]));
  return {
    name,
    description,
    inputSchema: { type: "object", properties, required },
    annotations: { readOnlyHint: !writes },
  };
}

const METHODS = {
  initialize: () => ({
    protocolVersion: "2025-06-18",
    capabilities: { tools: {} },
    serverInfo: { name: "forge", version: "1.0.0" },
  }),
  ping: () => ({}),
  "tools/list": () => ({ tools: Object.entries(TOOLS).map(listed) }),
  "tools/call": (call) => ({ content: [{ type: "text", text: TOOLS[call.name].run(call.arguments) }] }),
};

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  if (id === undefined) continue;
  const reply = METHODS[method]
    ? { result: METHODS[method](params) }
    : { error: { code: -32601, message: "No such method" } };
  console.log(JSON.stringify({ jsonrpc: "2.0", id, ...reply }));
}
