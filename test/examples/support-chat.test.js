import { randomUUID } from "node:crypto";
import { expect, test } from "vitest";
import { commandsOf, runTranscripts, startCommand } from "../support/docs.js";
import { example, installHoldfast, listening } from "./support.js";

/** What the page does for one signed-in person. */
async function visit(url, name) {
  const signedIn = await fetch(`${url}/sign-in`, { method: "POST", body: name });
  const headers = { cookie: signedIn.headers.get("set-cookie").split(";")[0], "content-type": "application/json" };
  const call = (path, body) =>
    fetch(`${url}/holdfast/v1/${path}`, { headers, ...(body && { method: "POST", body: JSON.stringify(body) }) });
  const exchange = async (id, message) => {
    const stream = await (await call("chats/router", { id, messages: [{ id: randomUUID(), ...message }] })).text();
    const parts = [...stream.matchAll(/^data: (\{.*)/gm)].map(([, data]) => JSON.parse(data));
    const words = parts.flatMap(({ delta }) => delta ?? []);
    const question = parts.find(({ type, data }) => type === "data-question" && data.open)?.id;
    return { text: words.join(""), words, question, metadata: parts.at(-1).messageMetadata };
  };
  return {
    call,
    say: (text, chat = "first") => exchange(chat, { role: "user", parts: [{ type: "text", text }] }),
    follow: ({ metadata }, chat = "first") => exchange(chat, { role: "assistant", parts: [], metadata }),
  };
}

test("the chat example keeps customers apart, and pays a refund that finance approves after a kill", async () => {
  const here = await example("support-chat", { PORT: "0" });
  installHoldfast(here);
  const start = () => listening(startCommand(commandsOf("examples/support-chat/README.md").at(-1), here));
  const everyone = ({ url }) => Promise.all(["customer-1", "customer-2", "finance"].map((name) => visit(url, name)));
  const app = await start();
  let [one, two, finance] = await everyone(app);
  expect((await fetch(`${app.url}/holdfast/v1/questions`)).status).toBe(401);

  const where = await one.say("Where is my order?");
  expect([where.text, where.words.length > 1]).toEqual(["Your teapot, order A-1, has been delivered.", true]);
  expect((await two.say("Where is my order?")).text).toContain("B-2");
  expect((await one.say("I prefer oolong.")).text).toBe("I will remember that.");
  expect((await one.say("Which tea should I try?", "second")).text).toContain("oolong");
  expect((await two.say("Which tea should I try?", "second")).text).toContain("green tea");

  const [own, others] = [await one.say("Please refund my teapot."), await two.say("Please refund my teapot.")];
  const approve = (who, { question }) => who.call(`questions/${question}/answer`, { action: "approve" });
  expect((await approve(one, own)).status).toBe(403);
  app.child.kill("SIGKILL");
  await app.done;
  [one, two, finance] = await everyone(await start());

  expect((await approve(finance, others)).ok).toBe(true);
  expect([(await two.follow(others)).text, here.exists("refunds")]).toEqual(["That order is not one of yours.", false]);
  expect((await approve(finance, own)).ok).toBe(true);
  expect([(await one.follow(own)).text, here.read("refunds/A-1")]).toEqual(["Your refund is on its way.", "41\n"]);

  expect((await here.holdfast("events", own.metadata.run)).stdout).not.toContain("sample-token");
  await runTranscripts("examples/support-chat/README.md", here);
});
