// Replies of models that write their JSON and their tool calls as text.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { extractToolCalls, parseJsonReply } from "holdfast";

export function cases(corpus) {
  const listed = JSON.parse(readFileSync(join(corpus, "model-text.json"), "utf8"));
  return listed.map(({ name, kind, text, expect, tools, result }) => ({
    name,
    run() {
      if (kind === "tool-calls") assert.deepEqual(extractToolCalls(text, tools), result);
      else if (result.error) assert.throws(() => parseJsonReply(text, { expect }), { code: "bad_reply", reply: text });
      else assert.deepEqual(parseJsonReply(text, { expect }), result);
    },
  }));
}
