// `holdfast draft` on a small project. The descriptions are model-written, and what each needs is model-labelled.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

const COMMAND = join(import.meta.dirname, "../../dist/cli/main.js");

const TOOLS = `import { tool } from "holdfast";
const input = (name) => ({ type: "object", properties: { [name]: { type: "string" } }, required: [name] });
export const get_order = tool({ description: "Looks up an order", input: input("order"), idempotent: true, run() {} });
export const refund = tool({ description: "Refunds an order", input: input("order"), run() {} });
export const notify = tool({ description: "Posts to the team's channel", input: input("text"), run() {} });
`;

const PAY_BACK = `inputs:
  order: string
steps:
  pay:
    call: refund
    with:
      order: \${inputs.order}
`;

const draft = {
  cases: [
    [["Summarise a support ticket, and post the summary to the team's channel."], [/prompt:/, /call: notify/]],
    [["After the refund, tell the team's channel.", "--workflow", "pay-back"], [/^\+.*call: notify/m]],
    [["Translate a text into French, and send it by SMS to a phone number."], [/prompt:/, /is only an outline/]],
    [["Look up an order, show it to a person, and refund it if they approve."], [/call: get_order/, /call: refund/]],
  ],
  async run({ root, model, given: [args, needs] }) {
    mkdirSync(join(root, "workflows"));
    writeFileSync(join(root, "tools.mjs"), TOOLS);
    writeFileSync(join(root, "workflows/pay-back.yaml"), PAY_BACK);
    const all = [COMMAND, "draft", ...args, "--yes", "--json", "--model", model];
    const printed = await new Promise((resolve) => execFile(process.execPath, all, (_, stdout) => resolve(stdout)));
    const { status, files, notes, error } = JSON.parse(printed);
    assert.equal(status, "written", error?.message ?? notes.join(" "));
    const text = files.map((file) => readFileSync(file, "utf8")).join("\n");
    for (const need of needs) assert.match(text, need);
  },
};

export const DRAFTS = { draft };
