// What must hold of replies that cross processes, on every kind of store.
import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { open as openStore } from "../stores/contract.js";
import { open } from "../support/engine.js";
import { eventually, project } from "../support/project.js";
import { chatWith } from "./chat.js";
import { dictation } from "./dictation.js";
import { eventsIn, mounted, served, shop } from "./support.js";

/** Follows events as the docs say to. `text` is what a client would show. */
function reading(events, text = "") {
  const reader = { text, deltas: 0 };
  reader.done = (async () => {
    for await (const event of events) {
      if (event.seq) reader.seq = event.seq;
      if (event.type === "model.discarded") reader.text = "";
      if (event.type === "model.delta")
        Object.assign(reader, { text: reader.text + event.text, deltas: reader.deltas + 1 });
    }
    return reader.text;
  })().catch(() => reader.text);
  reader.shows = (expected) => eventually(() => reader.text === expected, 20_000);
  return reader;
}

/** `storeOf` gives the URL of an empty database, or nothing for a project's own file. */
export function relayContract(storeOf) {
  async function fleet(key) {
    const url = await storeOf();
    const model = await dictation();
    const providers = { local: { base_url: `${model.url}/v1`, concurrency: 20 } };
    const files = shop({ model: "local/any", providers, server: { chat: ["talk"] } });
    const home = project({
      ...files,
      ".env": `${files[".env"]}\nHOLDFAST_DATABASE_URL=${url ?? ""}\nHOLDFAST_ENCRYPTION_KEY=${key ?? ""}`,
      "workflows/talk.yaml": { inputs: { message: "string" }, steps: { reply: { prompt: "${inputs.message}" } } },
    });
    const engine = await open({ project: home.root, store: undefined });
    await engine.run("echo", { text: "The first run makes the store." });
    const { database } = await openStore(await engine.internal.location(), undefined, key);
    const rows = (table) => database.read(`SELECT * FROM main.${table}`, []);
    const queue = async () => (await engine.start("talk", { message: "Hi" }, { detach: true })).id;
    return { model, home, engine, rows, queue };
  }
  const follow = async (server, id, { text, seq } = {}, signal) =>
    reading(
      eventsIn(await server.raw(`/v1/runs/${id}/events`, { headers: seq && { "last-event-id": seq }, signal })),
      text,
    );

  test("a worker's reply streams through a server, and whoever joins or rejoins gets its text once", async () => {
    const { model, home, engine, rows, queue } = await fleet(randomBytes(32).toString("base64"));
    const server = await mounted(home, { handler: { work: false } });
    await eventually(async () => (await rows("reply_readers")).length > 0);
    home.start(["worker"]);
    const id = await queue();
    const call = await model.call(0);
    call.say("Dear ");
    expect([call.stream, await rows("reply_pieces")]).toEqual([true, []]);

    const leaving = new AbortController();
    const [first, cut] = [await follow(server, id), await follow(server, id, {}, leaving.signal)];
    await cut.shows("Dear ");
    leaving.abort();
    call.say("Ada, ");
    await first.shows("Dear Ada, ");
    const [rejoined, library] = [await follow(server, id, cut), reading(engine.events(id, { deltas: true }))];
    await Promise.all([rejoined, library].map((reader) => reader.shows("Dear Ada, ")));
    const stored = await rows("reply_pieces");
    expect([stored.length > 0, JSON.stringify(stored).includes("Ada")]).toEqual([true, false]);

    call.end("it is paid.");
    for (const reader of [first, rejoined, library]) expect(await reader.done).toBe("Dear Ada, it is paid.");
    const late = await follow(server, id, { seq: first.seq - 1, text: "kept" });
    expect(await late.done).toBe("kept");
    await engine.erase({ id });
    expect(await rows("reply_pieces")).toEqual([]);
  });

  test("useChat gets a reply from a server that does not make it, also when the one that does is killed", async () => {
    const { model, home } = await fleet();
    const [one, other] = await Promise.all([served(home), served(home)]);
    const message = { id: "m1", role: "user", parts: [{ type: "text", text: "Hi" }] };
    const [before, after] = [one, other].map((server) => chatWith(server, "talk", "cleo"));
    const textsOf = ({ lastMessage }) =>
      lastMessage?.role === "assistant" ? lastMessage.parts.map(({ text }) => text) : [];
    const shows = (chat, ...texts) => eventually(() => textsOf(chat).join("|") === texts.join("|"), 20_000);
    void before.sendMessage(message);
    const call = await model.call(0);
    call.say("One ");
    await shows(before, "One ");
    await before.stop();
    const sent = after.sendMessage(message);
    await shows(after, "One ");
    call.say("two ");
    await shows(after, "One two ");
    const reloaded = chatWith(other, "talk", "cleo");
    const resumed = reloaded.resumeStream();
    await shows(reloaded, "One two ");

    const id = after.lastMessage.metadata.run;
    const cut = await follow(one, id);
    await cut.shows("One two ");
    one.child.kill("SIGKILL");
    await cut.done;
    const again = await model.call(1);
    const rejoined = await follow(other, id, cut);
    again.say("Uno ");
    await rejoined.shows("Uno ");
    again.end("dos.");
    await Promise.all([sent, resumed]);
    expect(textsOf(reloaded)).toEqual(textsOf(after));
    expect(await rejoined.done).toBe("Uno dos.");
    expect(textsOf(after)).toEqual(["One two ", "[That was cut off. Starting again.]", "Uno dos."]);
  });

  test("beside a server, only eight unread replies are streamed, besides those of sessions and those that are read", async () => {
    const { model, home, engine, rows, queue } = await fleet();
    engine.streamReplies();
    const id = await queue();
    reading(engine.events(id, { deltas: true }));
    await eventually(async () => (await rows("reply_readers")).length === 2);
    const worker = await open({ project: home.root, store: undefined });
    const runs = Array.from({ length: 10 }, () => worker.run("talk", { message: "Hi" }));
    await model.call(9);
    runs.push(worker.run("talk", { message: "Hi" }, { session: "chat" }), worker.resume(id));
    const calls = await Promise.all(runs.map((_, index) => model.call(index)));
    for (const call of calls) call.end("Hello.");
    await Promise.all(runs);
    const streamed = (some) => some.filter(({ stream }) => stream).length;
    expect([streamed(calls.slice(0, 10)), streamed(calls.slice(10))]).toEqual([8, 2]);
  });

  test("a reply is not streamed with no reader, and one that is tried again replaces its text", async () => {
    const { model, home, engine, rows, queue } = await fleet();
    const worker = await open({ project: home.root, store: undefined });
    const unread = worker.run("talk", { message: "Hi" });
    const whole = await model.call(0);
    whole.end("Whole.");
    expect([Boolean(whole.stream), (await unread).output, await rows("reply_readers")]).toEqual([false, "Whole.", []]);

    const id = await queue();
    const reader = reading(engine.events(id, { deltas: true }));
    await eventually(async () => (await rows("reply_readers")).length > 0);
    void (await open({ project: home.root, store: undefined })).work();
    const broken = await model.call(1);
    broken.say("Wrong ");
    await reader.shows("Wrong ");
    broken.cut();
    const call = await model.call(2);
    const words = Array.from({ length: 2000 }, (_, n) => `😀${n} `);
    for (const word of words) call.say(word);
    call.end(".");
    expect(await reader.done).toBe(`${words.join("")}.`);
    expect(reader.deltas).toBeLessThan(words.length / 4);
    await eventually(async () => (await rows("reply_readers")).length + (await rows("reply_pieces")).length === 0);
  });
}
