import { tool } from "holdfast";
import { expect, test } from "vitest";
import { open as openStore } from "../stores/contract.js";
import { eventsOf, latch, open } from "../support/engine.js";
import { png } from "../support/files.js";
import { eventually, project } from "../support/project.js";
import { call, model, obedient } from "./model.js";

const FILES = {
  "holdfast.yaml": "model: script/replies.yaml",
  "agents/clerk.prompt.md": "---\nafter_run: log\n---\nYou chat.",
  "replies.yaml": "- { text: ok }",
  "tools.js": `import { appendFileSync, existsSync } from "node:fs";
    import { tool } from "holdfast";
    export const log = tool({ idempotent: true, async run({ prompt }) {
      const stuck = prompt === "stuck" && !existsSync("go");
      appendFileSync("log", "in " + prompt + "\\n");
      await new Promise((resolve) => setTimeout(resolve, stuck ? 60_000 : 20));
      appendFileSync("log", "out " + prompt + "\\n");
    } });`,
};

/** What holds of sessions on any store. `locate` gives a new one: a PostgreSQL URL, or nothing for the project's file. */
export function sessionContract(locate) {
  async function setUp(llm = obedient()) {
    const paid = [];
    const tools = {
      pay: tool({ description: "Pays", input: { type: "object" }, wait: true, run: () => paid.push("pay") }),
      look: tool({ description: "Looks", input: { type: "object" }, run: () => paid.push("look") && "seen" }),
    };
    const app = project();
    const options = {
      model: llm,
      tools,
      agents: { clerk: { tools: ["pay", "look"] } },
      project: app.root,
      store: (await locate()) ?? app.path("runs.db"),
    };
    const engine = await open(options);
    const say = (message, more = {}, on = engine) => on.chat("clerk", message, { session: "s", ...more });
    const stored = async (statement) => (await openStore(options.store)).database.write(statement, []);
    return { llm, paid, engine, say, stored, another: () => open(options) };
  }
  const numbers = Array.from({ length: 10 }, (_, number) => `m${number}`);

  test("ten simultaneous messages are all answered, in order, each after the one before", async () => {
    const { llm, engine, say } = await setUp();
    const runs = await Promise.all(numbers.map((message) => say(message)));
    expect(runs.map(({ output }) => output)).toEqual(numbers.map((message) => `re: ${message}`));
    expect(llm.requests.map(({ said }) => said)).toEqual(numbers.map((_, index) => numbers.slice(0, index + 1)));
    expect((await engine.sessions.history("s")).map(({ message }) => message)).toEqual(numbers);
  });

  test("messages from several engines form one conversation", async () => {
    const { llm, say, another } = await setUp();
    const engines = [await another(), await another(), await another()];
    const runs = await Promise.all(numbers.map((message, index) => say(message, {}, engines[index % 3])));
    expect(runs.map(({ status }) => status)).toEqual(numbers.map(() => "completed"));
    const order = llm.requests.at(-1).said;
    expect(llm.requests.map(({ said }) => said)).toEqual(numbers.map((_, index) => order.slice(0, index + 1)));
  });

  test("workers take queued messages in the order in which they were sent", async () => {
    const { llm, say, another } = await setUp();
    for (const message of numbers) await say(message, { detach: true });
    for (const worker of [await another(), await another()]) void worker.work();
    await eventually(() => llm.requests.length === 10);
    expect(llm.requests.at(-1).said).toEqual(numbers);
  });

  test("a message typed while an approval waits runs no tool, and is answered after it with a whole history", async () => {
    const { llm, paid, engine, say, another } = await setUp();
    const first = await say(call(["pay"]));
    const second = await say(`yes, approve ${call(["look"])}`);
    const third = await say("and then?");
    expect([second, third]).toMatchObject([{ status: "waiting", questions: [] }, { status: "waiting" }]);
    expect((await eventsOf(engine, second.id)).find(({ type }) => type === "session.queued").behind).toBe(first.id);
    expect([paid, llm.requests.length]).toEqual([[], 1]);

    const later = await another();
    await later.answer(first.questions[0].id, { action: "approve" });
    await later.sessions.settled();
    expect(paid).toEqual(["pay", "look"]);
    expect((await engine.get(third.id)).output).toBe("re: and then?");
    const exchange = ["user", "assistant", "tool", "assistant"];
    expect(llm.requests.at(-1).messages.map(({ role }) => role)).toEqual([...exchange, ...exchange, "user"]);
  });

  test("`refuse` changes nothing", async () => {
    const { engine, say } = await setUp();
    const [first, second] = await Promise.allSettled([
      say(call(["pay"]), { busy: "refuse" }),
      say("hi", { busy: "refuse" }),
    ]);
    expect(second.reason).toMatchObject({ code: "session_busy" });
    expect(await engine.list()).toHaveLength(1);
    await engine.cancel(first.value.id);
    expect((await say("hi", { busy: "refuse" })).status).toBe("completed");
  });

  test("`supersede` cancels all before it, and the model still knows what they did", async () => {
    const { llm, paid, engine, say } = await setUp();
    const first = await say(call(["pay"], ["look"]));
    const queued = await say("queued");
    expect((await say("never mind", { busy: "supersede" })).output).toBe("re: never mind");
    expect(await Promise.all([first, queued].map(({ id }) => engine.get(id)))).toMatchObject([
      { status: "cancelled" },
      { status: "cancelled" },
    ]);
    await expect(engine.answer(first.questions[0].id, { action: "approve" })).rejects.toMatchObject({
      code: "question_withdrawn",
    });
    expect(paid).toEqual(["look"]);
    const { messages, all } = llm.requests.at(-1);
    expect(messages.find(({ role }) => role === "tool").content).toHaveLength(2);
    expect(all).toContain("seen");
  });

  test("`supersede` cuts off a reply that is being written", async () => {
    const begun = latch();
    const { say } = await setUp(
      model(({ prompt }) => {
        begun.open();
        return prompt === "slow" ? latch() : "ok";
      }),
    );
    const slow = say("slow");
    await begun;
    expect([(await say("now", { busy: "supersede" })).status, (await slow).status]).toEqual(["completed", "cancelled"]);
  });

  test("a signal cancels a message that is still queued, and no other", async () => {
    const reply = latch();
    const { llm, engine, say } = await setUp(model(() => reply));
    const controller = new AbortController();
    const runs = [say("one"), say("two", { signal: controller.signal }), say("three")];
    await eventually(async () => (await engine.list({ status: "waiting" })).length === 2);
    controller.abort();
    expect((await runs[1]).status).toBe("cancelled");
    reply.open("ok");
    expect((await runs[2]).status).toBe("completed");
    expect(llm.requests.at(-1).said).toEqual(["one", "three"]);
  });

  test("a failed run lets the next go on, and takes its turn again when it is resumed", async () => {
    let down = true;
    const { engine, say } = await setUp(
      model(({ prompt, results }) => {
        if (prompt === "one" && down) throw new Error("503");
        return prompt === "two" && results.length === 0 ? { calls: [["pay"]] } : "ok";
      }),
    );
    const [one, two] = await Promise.all([say("one"), say("two")]);
    down = false;
    expect((await engine.resume(one.id)).status).toBe("waiting");
    await engine.answer(two.questions[0].id, { action: "approve" });
    await engine.sessions.settled();
    expect((await engine.get(one.id)).status).toBe("completed");
  });

  test("a session of the same name is another for each user, and does not hold them up", async () => {
    const { llm, engine, say } = await setUp();
    await say(`secret ${call(["pay"])}`, { user: "ann" });
    for (const user of ["bob", "Ann", undefined]) {
      expect((await say("hi", { user })).status).toBe("completed");
      expect(llm.requests.at(-1).said).toEqual(["hi"]);
      expect(await engine.sessions.history("s", { user })).toMatchObject([{ message: "hi" }]);
    }
  });

  test("a session goes on after its runs are pruned", async () => {
    const { llm, engine, say } = await setUp();
    await say("old");
    await eventually(async () => (await engine.prune({ olderThan: "1ms" })) && (await engine.list()).length === 0);
    await say("new");
    expect(llm.requests.at(-1).said).toEqual(["new"]);
  });

  test("processes take turns, and the next message recovers one that was killed", async () => {
    const url = await locate();
    const app = project(FILES, url && { HOLDFAST_DATABASE_URL: url });
    const send = (message) => app.start(["chat", "--session", "s", "-m", message]);
    const stuck = send("stuck");
    await eventually(() => app.lines("log").length > 0);
    const others = ["a", "b"].map(send);
    await eventually(async () => (await app.json("runs")).json.length === 3);
    const order = (await app.json("runs")).json.map(({ id }) => id).reverse();
    app.write({ go: "" });
    stuck.child.kill("SIGKILL");
    expect((await Promise.all(others.map(({ done }) => done))).map(({ code }) => code)).toEqual([0, 0]);

    const history = await (await open({ project: app.root, store: url })).sessions.history("s");
    expect(history.map(({ run }) => run)).toEqual(order);
    expect(app.lines("log")).toEqual([
      "in stuck",
      ...history.flatMap(({ message }) => [`in ${message}`, `out ${message}`]),
    ]);
  });

  test("a user's sessions are listed by their last use, and stopping one leaves the others", async () => {
    const { engine, say, paid, another } = await setUp();
    await say("one", { user: "ann" });
    await say("two", { user: "ann", session: "t" });
    const [hers, his] = [await say(call(["pay"]), { user: "ann" }), await say(call(["pay"]), { user: "bob" })];
    await say("nobody's");
    expect(await engine.sessions.list({ user: "ann" })).toMatchObject([
      { session: "s", title: "one", messages: 2, workflow: "clerk", status: "waiting" },
      { session: "t", title: "two", messages: 1, status: "completed" },
    ]);
    expect(await engine.sessions.list({ user: "ann", workflow: "clerk", after: "s" })).toMatchObject([
      { session: "t" },
    ]);
    expect(await engine.sessions.list({ user: "ann", workflow: "other" })).toEqual([]);
    expect(await engine.sessions.list()).toMatchObject([{ session: "s", title: "nobody's" }]);
    const { sessions } = await another();
    expect(await sessions.stop("s")).toEqual([]);
    expect(await sessions.stop("s", { user: "ann" })).toMatchObject([{ id: hers.id, status: "cancelled" }]);
    expect([(await engine.get(his.id)).status, paid]).toEqual(["waiting", []]);
  });

  test("a message's file is kept with its run, for any process, and goes when that is erased or never starts", async () => {
    const { engine, say, llm, another, stored } = await setUp();
    const files = [{ name: "pot.png", data: png() }];
    const { id } = await say(call(["pay"]), { files, detach: true });
    await (await another()).resume(id);
    expect(llm.requests[0].messages.at(-1).content[0]).toMatchObject({ data: png().toString("base64") });
    expect(Buffer.from((await engine.sessions.file(id, 0)).data)).toEqual(png());
    expect(await engine.sessions.history("s")).toMatchObject([
      { files: [{ name: "pot.png", mediaType: "image/png" }] },
    ]);
    const other = [{ data: png(9) }];
    await expect(say(call(["pay"]), { id, files: other })).rejects.toMatchObject({ code: "id_conflict" });
    await expect(say("more", { busy: "refuse", files: other })).rejects.toMatchObject({ code: "session_busy" });
    await engine.erase(id, { cancel: true });
    expect(await stored("SELECT hash FROM main.contents")).toEqual([]);

    // What a crash leaves between keeping a file and starting its run.
    await stored("INSERT INTO main.content_uses VALUES ('unstarted', 'hash', 0)");
    for (const left of [1, 0]) {
      await engine.prune({ olderThan: "1d" });
      expect(await stored("SELECT run FROM main.content_uses")).toHaveLength(left);
    }
  });
}
