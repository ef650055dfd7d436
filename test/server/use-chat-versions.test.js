import * as sdk6 from "ai";
import * as sdk5 from "ai-5";
import * as sdk7 from "ai-7";
import { expect, test } from "vitest";
import { chatWith } from "./chat.js";
import { mounted } from "./support.js";

test.each([
  [5, sdk5, "?sdk=5", ["input-available", "output-available", "output-error"]],
  [6, sdk6, "", ["approval-requested", "output-available", "output-denied"]],
  [7, sdk7, "", ["approval-requested", "output-available", "output-denied"]],
])("useChat of AI SDK %i shows a call that waits, and goes on after either answer", async (_, sdk, query, states) => {
  const [waiting, approved, rejected] = states;
  const server = await mounted();
  for (const [action, state, text] of [
    ["approve", approved, "Refunded."],
    ["reject", rejected, "It was not approved."],
  ]) {
    const chat = chatWith(server, `support${query}`, "cleo", action, sdk);
    await chat.sendMessage({ text: "refund me" });
    const [call, question] = chat.lastMessage.parts;
    expect([chat.error, call.state, question.data.open]).toEqual([undefined, waiting, true]);
    await server.post(`/v1/questions/${question.id}/answer`, { action }, "dana");
    await chat.sendMessage();
    expect(chat.error).toBeUndefined();
    expect(chat.lastMessage.parts).toMatchObject([{ state }, { data: { open: false } }, { text }]);
  }
  expect(server.home.lines("ledger")).toHaveLength(1);
});
