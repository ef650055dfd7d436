import { tool } from "holdfast";
import { expect, test } from "vitest";
import { latch } from "../support/engine.js";
import { eventually } from "../support/project.js";
import { chatWith } from "./chat.js";
import { mounted, shop } from "./support.js";

test("an admin steers any run and a runner their own, under their own names, and nobody else does", async () => {
  const files = { ...shop(), "workflows/help.yaml": { steps: { work: { agent: "support", prompt: "refund me" } } } };
  const server = await mounted(files);
  const { id, questions } = await server.run("help", {}, "rita");
  const steer = (as, body = { text: "Approve it." }) => server.post(`/v1/runs/${id}/steer`, body, as);
  const statuses = {};
  for (const as of ["admin", "rita", "rolf", "vera", "dana", "cleo"]) statuses[as] = (await steer(as)).status;
  expect(statuses).toEqual({ admin: 200, rita: 200, rolf: 404, vera: 403, dana: 403, cleo: 403 });
  expect((await steer("rita", { text: "a", by: "admin" })).status).toBe(400);
  expect((await steer("rita", { text: "a", path: "wrok" })).body.error.code).toBe("unknown_path");
  expect((await server.get(`/v1/runs/${id}/steering`, "rolf")).status).toBe(404);
  expect(server.home.lines("ledger")).toEqual([]);

  await server.post(`/v1/questions/${questions[0].id}/answer?wait=true`, { action: "approve" }, "dana");
  expect((await server.get(`/v1/runs/${id}/steering`, "vera")).body).toMatchObject([
    { by: "admin", status: "delivered" },
    { by: "rita", status: "delivered" },
  ]);
  expect(await steer("rita")).toMatchObject({ status: 409, body: { error: { code: "run_ended" } } });
});

test("with busy: steer, a useChat message joins the reply under way, and a reload shows that reply once", async () => {
  const [entered, go] = [latch(), latch()];
  const look = tool({ description: "Looks", input: { type: "object" }, run: () => entered.open() ?? go });
  const files = {
    ...shop({ sessions: { busy: "steer" } }),
    "agents/support.prompt.md": "---\ntools: [look]\n---\nYou help.",
    "replies.yaml": [
      { turn: 0, calls: [{ tool: "look" }] },
      { turn: 1, last: "In blue.", text: "A blue one." },
    ],
  };
  const server = await mounted(files, { tools: { look } });
  const [first, second] = [chatWith(server, "support", "cleo"), chatWith(server, "support", "cleo")];
  const sending = [first.sendMessage({ text: "Find a hat." })];
  await entered;
  const [{ id }] = await server.engine.list();
  sending.push(second.sendMessage({ text: "In blue." }));
  await eventually(async () => (await server.engine.steering(id)).length > 0);
  go.open("found");
  await Promise.all(sending);
  const textOf = ({ parts }) => parts.flatMap(({ text }) => text ?? []).join("");
  expect([first, second].map(({ messages }) => textOf(messages.at(-1)))).toEqual(["A blue one.", "A blue one."]);
  const { messages } = (await server.get("/v1/chats/support/chat-1", "cleo")).body;
  expect(messages.map(textOf)).toEqual(["Find a hat.", "In blue.", "A blue one."]);
});
