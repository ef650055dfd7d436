import { randomUUID } from "node:crypto";
import fc from "fast-check";
import { describe, expect, onTestFinished, test } from "vitest";
import { openStore } from "../../src/store/open.ts";
import { latch } from "../support/engine.js";
import { eventually } from "../support/project.js";

const NO_USAGE = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
const CANCEL = { type: "run.cancelled", by: null };
/** Text that databases are apt to refuse or change. */
const AWKWARD = "nul \0, half a pair \ud83d, quotes '\" \\u0000, main.runs ? $1, 😀";

export const note = (message) => ({ type: "warning", path: "", code: "note", message });
const asked = (id, more) => ({ id, kind: "ask", askedAt: "1970-01-01T00:00:01.000Z", expiresAt: null, ...more });
const raised = (id, more) => ({ type: "question.raised", path: "q", key: "k", question: asked(id, more) });
const vote = (id, seen, state, by, more) => ({
  id,
  seen,
  state,
  decision: { by: String(by), at: "1970-01-01T00:00:02.000Z" },
  message: { type: "question.answered", path: "q", id, decision: { by } },
  ...more,
});

export async function open(location, lease, keys = process.env.HOLDFAST_ENCRYPTION_KEY) {
  const store = await openStore(location, lease, { keys });
  onTestFinished(() => store.close().catch(() => {}));
  return store;
}

export function append(store, run, more) {
  return store.append(() => ({ run, epoch: 1, seq: 2, at: 1000, entries: [], read: 0, notices: [], ...more }));
}

export function create(store, run, { workflow = "w", hash = "h", ...more } = {}) {
  const made = { workflow, hash, definition: { of: hash } };
  return append(store, run, { seq: 1, entries: [note("first")], create: made, ...more });
}

export const rest = (status, wakeAt = null, more = {}) => ({
  summary: { status, output: null, error: null, usage: NO_USAGE, ...more },
  release: { wakeAt },
});

export const claim = (store, run, more) => store.claim({ run, horizon: 0, revive: false, ...more });

/** Starts dispatch, and gives the ids that it hands over. Each is claimed, then settles when `hold` does. */
export function dispatching(store, { hold, ...more } = {}) {
  const taken = [];
  const stop = new AbortController();
  const take = async (run) => {
    const { type, recovered } = await claim(store, run, { horizon: Date.now() + 1000 });
    // A run may be handed over twice, and a store can claim a run that it holds. A worker would know that it has it.
    if (type !== "claimed" || (recovered && taken.includes(run))) return;
    taken.push(run);
    await hold?.(run);
  };
  const settings = {
    concurrency: 10,
    now: Date.now,
    backedOff: () => ({ definitions: [], groups: [] }),
    onError() {},
    ...more,
  };
  const done = store.dispatch({ ...settings, take, signal: stop.signal });
  onTestFinished(() => stop.abort() ?? done);
  return taken;
}

/** What every store does. `locate` gives the location of a new, empty one. */
export function storeContract(locate) {
  async function stores(count = 2) {
    const location = await locate();
    return Promise.all(Array.from({ length: count }, () => open(location)));
  }

  describe("the journal", () => {
    test("gives back steps and calls whole, whichever of their keys they have", async () => {
      const [store] = await stores();
      await create(store, "r");
      const json = fc.constantFrom(null, 0, "", false, [], [0], { type: "x" });
      const text = fc.constantFrom("", "a", "0");
      const yes = fc.constant(true);
      const entry = (type, required, optional) =>
        fc
          .tuple(fc.record({ path: text, ...required }), fc.subarray(Object.keys(optional), { maxLength: 2 }))
          .chain(([known, keys]) =>
            fc
              .record(Object.fromEntries(keys.map((key) => [key, optional[key]])))
              .map((more) => ({ type, ...known, ...more })),
          );
      const effect = { kind: fc.constantFrom("tool", "model"), name: text };
      const result = { text, usage: fc.constant({}), set: fc.constant({}), initial: fc.constant({}), sawState: text };
      const entries = fc.sample(
        fc.oneof(
          entry("step.started", { kind: text }, { call: text, late: yes }),
          entry("effect.started", effect, { input: json, digest: text, key: text, idempotent: yes, reused: yes }),
          entry("effect.finished", { ...effect, output: json }, { ...result, keyed: yes, sawRunId: yes, reused: yes }),
          entry("step.finished", {}, { output: json, expired: yes, errors: fc.constant({}), lineage: text }),
        ),
        { numRuns: 2000, seed: 1 },
      );
      await append(store, "r", { entries });
      expect((await store.journal("r", 1))[0].entries).toStrictEqual(entries);
    });

    test("gives back exactly what was appended, from any entry on", async () => {
      const [a, b] = await stores();
      await create(a, "r");
      const entries = [note(AWKWARD), { ...note("big"), z: 1e21, a: 0.1, list: "x".repeat(3_000_000) }];
      const bytes = JSON.stringify(entries).length + 50 * entries.length;
      expect(await append(a, "r", { entries, at: 2e12 })).toEqual({
        type: "appended",
        released: false,
        bytes,
        mail: [],
      });
      await append(a, "r", { seq: 4, entries: [note("last")] });

      const batches = await b.journal("r", 0);
      expect(batches.map(({ seq, at }) => [seq, at])).toEqual([
        [1, 1000],
        [2, 2e12],
        [4, 1000],
      ]);
      expect(JSON.stringify(batches[1].entries) === JSON.stringify(entries)).toBe(true);
      expect((await b.journal("r", 2, 1)).map(({ seq }) => seq)).toEqual([2]);
      expect(await b.journal("r", 4)).toEqual([]);
      expect(await b.definition("h")).toEqual({ of: "h" });
    });

    test("gives each of many readers at once its own run's batches, in order", async () => {
      const [a, b] = await stores();
      const ids = Array.from({ length: 250 }, (_, n) => `r${n} '"\\ ? $1 😀`);
      await Promise.all(ids.map((id) => create(a, id)));
      await Promise.all(ids.flatMap((id) => [2, 3, 4].map((seq) => append(a, id, { seq, entries: [note(id + seq)] }))));
      const read = await Promise.all([...ids, "absent"].map((id, n) => b.journal(id, 1 + (n % 3), 2)));
      expect(read.map((batches) => batches.map(({ entries }) => entries[0].message))).toEqual([
        ...ids.map((id, n) => [2, 3, 4].slice(n % 3, 2 + (n % 3)).map((seq) => id + seq)),
        [],
      ]);
    });

    test("applies the writes of one turn in order, and gives each its own result", async () => {
      const [a] = await stores(1);
      const ids = Array.from({ length: 450 }, (_, n) => `r${n}`);
      const each = (write) => Promise.all(ids.map(write));
      await create(a, "r7");
      const [created, , parked, claimed] = await Promise.all([
        each((id, n) => create(a, id, { entries: [raised(`q${n}`)] })),
        a.post("r300", CANCEL),
        each((id, n) =>
          append(a, id, {
            entries: [note(id)],
            ...rest(n % 2 ? "waiting" : "completed", n % 2 || null, { output: n }),
          }),
        ),
        each((id) => claim(a, id, { horizon: 1 })),
        a.post("r301", CANCEL),
      ]);
      expect(created.map(({ type }) => type)).toEqual(ids.map((id) => (id === "r7" ? "exists" : "appended")));
      expect(parked.map(({ mail }) => mail.length)).toEqual(ids.map((id) => Number(id === "r300")));
      expect(claimed.map(({ type }) => type)).toEqual(ids.map((_, n) => (n % 2 ? "claimed" : "idle")));
      expect((await each((id) => a.run(id))).map(({ output }) => output)).toEqual(ids.map((_, n) => n));
      expect((await a.questions({ run: "r449" })).map(({ id }) => id)).toEqual(["q449"]);
      expect(await a.question("q7")).toBeUndefined();
    });

    test("lets one of many create an id", async () => {
      const all = await stores(4);
      const results = await Promise.all(all.flatMap((store) => [create(store, "r"), create(store, "r")]));
      expect(results.map(({ type }) => type).sort()).toEqual(["appended", ...Array(7).fill("exists")]);
      expect(await all[0].journal("r", 0)).toHaveLength(1);
    });

    test("finds nothing under a name that was never used, whatever it holds", async () => {
      const [a] = await stores(1);
      for (const read of ["run", "definition", "question", "content"]) expect(await a[read](AWKWARD)).toBeUndefined();
      expect(await claim(a, AWKWARD)).toEqual({ type: "missing" });
      expect(await a.post(AWKWARD, CANCEL)).toBe(false);
      expect(await a.decide(vote("q", 0, "answered", "x"))).toBe(false);
    });

    test("lists runs newest first, by filter and page, with their summaries", async () => {
      const [a, b] = await stores();
      const usage = { ...NO_USAGE, input: 7 };
      await Promise.all([
        create(a, "one", rest("completed", null, { output: { text: AWKWARD }, usage })),
        create(a, "two", { workflow: AWKWARD }),
        create(a, "three", rest("failed", null, { error: { code: "c", message: "m" } })),
      ]);
      await append(a, "two", { summary: rest("running", null, { usage }).summary });
      const ids = async (filter) => (await b.runs(filter)).map(({ id }) => id);
      expect(await ids({})).toEqual(["three", "two", "one"]);
      expect(await ids({ limit: 1, after: "three" })).toEqual(["two"]);
      expect(await ids({ status: "failed" })).toEqual(["three"]);
      expect(await ids({ workflow: AWKWARD })).toEqual(["two"]);
      expect(await b.run("one")).toEqual({
        ...{ id: "one", workflow: "w", hash: "h", status: "completed", output: { text: AWKWARD }, error: null },
        ...{ usage, startedAt: 1000, updatedAt: 1000 },
        ...{ user: null, session: null, labels: {}, parent: null, mayBeQueued: false },
      });
      expect(await b.run("two")).toMatchObject({ status: "running", usage });
    });

    test("runs are listed by any set of filters", async () => {
      const [store] = await stores();
      const wanted = { workflow: "w", session: "s", user: "u", status: "failed" };
      const keys = Object.keys(wanted);
      const runs = [wanted, ...keys.map((key) => ({ ...wanted, [key]: "completed" }))];
      for (const [index, { status, ...names }] of runs.entries())
        await create(store, String(index), { create: { hash: "h", definition: {}, ...names }, ...rest(status) });
      for (let set = 0; set < 2 ** keys.length; set++) {
        const chosen = keys.filter((_key, bit) => set & (1 << bit));
        for (const like of [wanted, runs.at(-1)]) {
          const found = await store.runs(Object.fromEntries(chosen.map((key) => [key, like[key]])));
          const fitting = runs.filter((run) => chosen.every((key) => run[key] === like[key]));
          expect(found.map(({ id }) => runs[id]).reverse()).toEqual(fitting);
        }
      }
    });
  });

  describe("leases", () => {
    test("a live holder keeps its run, and one that has gone gives it up as recovered", async () => {
      const [a, b] = await stores();
      await create(a, "r");
      expect(await claim(b, "r")).toMatchObject({ type: "held" });
      expect(await b.due(0, 10)).toEqual([]);
      await a.close();
      expect(await b.due(0, 10)).toEqual(["r"]);
      expect(await claim(b, "r")).toMatchObject({ epoch: 2, recovered: true, was: "running" });
    });

    test("one of many claims wins", async () => {
      const all = await stores(4);
      await create(all[0], "r", rest("waiting", 0));
      const results = await Promise.all(all.map((store) => claim(store, "r")));
      expect(results.map(({ type }) => type).sort()).toEqual(["claimed", "held", "held", "held"]);
    });

    test("a stale append writes nothing, and the rest of its commit stands", async () => {
      const [a, b] = await stores();
      await Promise.all([
        create(a, "lost", rest("waiting", 0)),
        create(a, "again", rest("waiting", 0)),
        create(a, "kept"),
      ]);
      await Promise.all([claim(b, "lost"), claim(a, "again")]);
      const late = (id) => ({
        entries: [raised(id)],
        notices: [{ announcer: "x", subject: id, body: 1 }],
        ...rest("completed"),
      });
      const results = await Promise.all(["lost", "again", "kept"].map((id) => append(a, id, late(id))));
      expect(results.map(({ type }) => type)).toEqual(["stale", "stale", "appended"]);
      await a.release("lost", "running");
      expect(await claim(a, "lost")).toMatchObject({ type: "held" });
      expect(await a.journal("lost", 0)).toHaveLength(1);
      expect(await a.question("lost")).toBeUndefined();
      expect(await a.takeNotices({ announcers: ["x"], now: 0, until: 1, limit: 9 })).toMatchObject([
        { subject: "kept" },
      ]);
    });

    test("an append that cannot be put into words fails alone", async () => {
      const [a] = await stores(1);
      const writes = [create(a, "before"), create(a, "bad", { entries: [note(1n)] }), create(a, "after")];
      const results = await Promise.all(writes.map((write) => write.catch(({ code }) => ({ type: code }))));
      expect(results.map(({ type }) => type)).toEqual(["appended", "store_failed", "appended"]);
    });

    test("a run is claimed only when it has something to do", async () => {
      const [a] = await stores(1);
      const states = {
        timer: rest("waiting", 500),
        asked: rest("waiting"),
        done: rest("completed"),
        bad: rest("failed"),
      };
      await Promise.all(Object.entries(states).map(([id, state]) => create(a, id, state)));
      for (const id of Object.keys(states)) expect(await claim(a, id, { horizon: 499 })).toEqual({ type: "idle" });
      expect([await a.due(499, 10), await a.due(500, 10)]).toEqual([[], ["timer"]]);
      expect(await claim(a, "timer", { horizon: 500 })).toMatchObject({ recovered: false });
      expect(await claim(a, "done", { revive: true })).toEqual({ type: "idle" });
      expect(await claim(a, "bad", { revive: true })).toMatchObject({ was: "failed" });

      await Promise.all([a.release("timer", "waiting"), a.release("bad", "failed")]);
      expect(await a.due(0, 10)).toEqual(["timer"]);
      expect((await a.run("bad")).status).toBe("failed");
    });

    test("a run says why its holder could not go on, until it is claimed again", async () => {
      const [a, b] = await stores();
      const held = { code: "code_changed", message: "It no longer fits.", path: "pay" };
      await create(a, "r");
      await a.release("r", "waiting", held);
      expect(await b.runs({})).toMatchObject([{ status: "waiting", error: null, held }]);
      await claim(b, "r");
      expect(await a.run("r")).not.toHaveProperty("held");
      await append(b, "r", { epoch: 2, ...rest("running"), release: { wakeAt: 0, held } });
      expect((await a.run("r")).held).toEqual(held);
    });
  });

  describe("the inbox", () => {
    test("a holder cannot release a run until it has read its messages", async () => {
      const [a, b] = await stores();
      await create(a, "r");
      expect(await b.post("r", CANCEL)).toBe(true);
      expect([await a.unread(), await b.unread()]).toEqual([["r"], []]);
      expect(await append(a, "r", rest("waiting"))).toMatchObject({
        released: false,
        mail: [{ number: 1, message: CANCEL }],
      });
      expect((await b.run("r")).status).toBe("running");
      expect(await append(a, "r", { read: 1, ...rest("cancelled") })).toMatchObject({ released: true, mail: [] });
      expect(await b.post("r", CANCEL)).toBe(false);
    });

    test("a message that races with a release is never left unnoticed", async () => {
      const [a, b] = await stores();
      const ids = Array.from({ length: 40 }, (_, index) => `r${index}`);
      await Promise.all(ids.map((id) => create(a, id)));
      for (const [index, id] of ids.entries()) {
        const writes = [() => append(a, id, rest("waiting")), () => b.post(id, CANCEL)];
        const results = await Promise.all((index % 2 ? writes : writes.toReversed()).map((write) => write()));
        const { released, mail } = results.find((result) => result !== true);
        expect(released ? (await claim(b, id)).mail : mail).toHaveLength(1);
      }
    });
  });

  describe("questions", () => {
    test("open ones are listed oldest first, until withdrawn or decided", async () => {
      const [a, b] = await stores();
      const correlation = AWKWARD + Array.from({ length: 300 }, randomUUID).join();
      await create(a, "r", { entries: [raised("q1"), raised("q2", { correlation }), raised("q3")] });
      await create(a, "s", { entries: [{ ...raised("q4"), terms: { validator: "v" } }] });
      const ids = async (filter) => (await b.questions(filter)).map(({ id }) => id);
      expect(await ids({})).toEqual(["q1", "q2", "q3", "q4"]);
      expect(await ids({ run: "r", after: "q1", limit: 1 })).toEqual(["q2"]);
      expect(await b.questions({ correlation })).toEqual([asked("q2", { correlation })]);
      expect(await b.question("q4")).toEqual({
        question: asked("q4"),
        terms: { validator: "v" },
        state: "open",
        decisions: [],
      });

      await b.decide(vote("q1", 0, "answered", "x"));
      await append(a, "r", {
        seq: 4,
        entries: ["q1", "q2"].map((id) => ({ type: "question.withdrawn", path: "q", id })),
      });
      expect(await ids({ run: "r" })).toEqual(["q3"]);
      expect([(await b.question("q1")).state, (await b.question("q2")).state]).toEqual(["answered", "withdrawn"]);
      expect(await b.decide(vote("q2", 0, "answered", "x"))).toBe(false);
    });

    test("one of many answers wins, and it alone reaches the run", async () => {
      const all = await stores(4);
      await create(all[0], "r", { entries: [raised("q")], ...rest("waiting") });
      const won = await Promise.all(all.map((store, by) => store.decide(vote("q", 0, "answered", by))));
      expect(won.filter(Boolean)).toHaveLength(1);
      expect((await claim(all[0], "r")).mail).toMatchObject([{ message: { decision: { by: won.indexOf(true) } } }]);
    });

    test("a claim that carries an answer takes the run only if the answer wins, and leaves it to a holder", async () => {
      const [a, b] = await stores();
      await create(a, "r", { entries: [raised("q1"), raised("q2")], ...rest("waiting", 0) });
      const answering = (store, id, seen) => claim(store, "r", { decision: vote(id, seen, "answered", "x") });
      expect(await answering(b, "q1", 1)).toEqual({ type: "lost" });
      expect(await answering(a, "q1", 0)).toMatchObject({ epoch: 2, startedAt: 1000, mail: [{ number: 1 }] });
      expect(await answering(b, "q2", 0)).toMatchObject({ type: "held" });
      expect((await append(a, "r", { epoch: 2, read: 1 })).mail).toMatchObject([{ message: { id: "q2" } }]);
    });

    test("one whose run has ended takes no answer, and then reads as withdrawn", async () => {
      const [a] = await stores(1);
      await create(a, "r", { entries: [raised("q")], ...rest("failed") });
      expect(await a.decide(vote("q", 0, "answered", "x"))).toBe(false);
      expect(await a.question("q")).toMatchObject({ state: "withdrawn", decisions: [] });
    });

    test("a vote loses to one that it had not seen, and an expiry to neither", async () => {
      const [a] = await stores(1);
      await create(a, "r", { entries: [raised("q")] });
      const votes = [vote("q", 0, "open", AWKWARD), vote("q", 0, "open", "late"), vote("q", 1, "open", "lee")];
      votes.push(vote("q", undefined, "expired", "", { decision: undefined }));
      expect(await Promise.all(votes.map((one) => a.decide(one)))).toEqual([true, false, true, true]);
      expect(await a.question("q")).toMatchObject({ state: "expired", decisions: [{ by: AWKWARD }, { by: "lee" }] });
      expect((await append(a, "r", { read: 1 })).mail.map(({ number }) => number)).toEqual([2, 3]);
    });

    test("the open questions of a correlation are found by the user of their run", async () => {
      const [a] = await stores();
      const definition = { workflow: "w", hash: "h", definition: {} };
      for (const [id, user] of [
        ["q1", "ann"],
        ["q2", undefined],
        ["q3", "ann"],
      ])
        await create(a, `run-${id}`, { create: { ...definition, user }, entries: [raised(id, { correlation: "c" })] });
      const found = (filter) => a.correlated({ correlation: "c", ...filter });
      expect(await found({})).toEqual({ id: "q1", user: "ann" });
      expect(await found({ notUser: "ann" })).toEqual({ id: "q2", user: "" });
      expect(await found({ user: "ann", after: "q1" })).toEqual({ id: "q3", user: "ann" });
      expect([await found({ user: "bob" }), await found({ user: "", after: "q2" })]).toEqual([undefined, undefined]);
    });

    test("a signal is kept once and used once", async () => {
      const [a, b] = await stores();
      await create(a, "r", { entries: [raised("q1")] });
      await create(a, "s", { entries: [raised("q2")] });
      const [first, second] = [null, AWKWARD].map((body, index) => ({ id: `s${index}`, correlation: AWKWARD, body }));
      expect([await a.keepSignal(first), await b.keepSignal(second), await b.keepSignal(first)]).toEqual([
        true,
        true,
        false,
      ]);
      expect(await a.signals(AWKWARD)).toEqual([first, second]);
      expect(await a.signals(AWKWARD, 1)).toEqual([first]);

      const use = (store, id) => store.decide(vote(id, 0, "answered", "x", { signal: "s0" }));
      expect((await Promise.all([use(a, "q1"), use(b, "q2")])).sort()).toEqual([false, true]);
      expect(await a.questions({})).toHaveLength(1);
      expect(await a.keepSignal(first)).toBe(false);
      expect(await a.signals(AWKWARD)).toEqual([second]);
    });
  });

  describe("the outbox", () => {
    const notice = (announcer, subject, body) => ({ announcer, subject, body });
    const take = (store, now, more) =>
      store.takeNotices({ announcers: ["x"], now, until: now + 10, limit: 99, ...more });

    test("gives an announcer's notices on a subject one at a time, and again if they are not settled", async () => {
      const [a] = await stores(1);
      await create(a, "r", {
        notices: [notice("x", "s", 1), notice("x", "s", 2), notice("y", "s", 3), notice("x", "t", AWKWARD)],
      });
      const [first, other] = await take(a, 0);
      expect([first, other]).toMatchObject([{ body: 1, attempts: 1 }, { body: AWKWARD }]);
      expect(await take(a, 9)).toEqual([]);
      await a.settleNotice(other.id, 100.5);
      expect(await take(a, 10)).toMatchObject([{ body: 1, attempts: 2 }]);
      await a.settleNotice(first.id, undefined);
      expect(await take(a, 11, { announcers: ["x", "y"], limit: 1 })).toMatchObject([{ body: 2 }]);
      expect(await take(a, 101)).toMatchObject([{ body: 2 }, { body: AWKWARD }]);
    });

    test("gives each notice to one of many takers", async () => {
      const all = await stores(4);
      await create(all[0], "r", { notices: Array.from({ length: 50 }, (_, index) => notice("x", `s${index}`, index)) });
      const taken = (await Promise.all(all.map((store) => take(store, 0)))).flat();
      expect(taken.map(({ body }) => body).sort((a, b) => a - b)).toEqual([...Array(50).keys()]);
    });
  });

  test("a migration wins only over a waiting run that is as its caller saw it", async () => {
    const [a, b] = await stores();
    const usage = { ...NO_USAGE, input: 7 };
    await Promise.all([
      create(a, "r", rest("waiting", null, { usage })),
      create(a, "held"),
      create(a, "mail", rest("waiting")),
    ]);
    await a.post("mail", CANCEL);
    const migrate = (run, seq) =>
      b.migrate({ run, seq, at: 5, entries: [raised("q")], hash: "new", definition: { n: 1 }, notices: [] });
    const results = await Promise.all([
      migrate("held", 2),
      migrate("mail", 2),
      migrate("r", 3),
      migrate("r", 2),
      migrate("r", 2),
    ]);
    expect(results).toEqual([false, false, false, true, false]);
    expect(await a.run("r")).toMatchObject({ status: "waiting", hash: "new", usage });
    expect(await a.definition("new")).toEqual({ n: 1 });
    expect(await a.questions({ run: "r" })).toEqual([asked("q")]);
    expect(await claim(a, "r")).toMatchObject({ epoch: 3, hash: "new" });
    expect(await a.journal("r", 1)).toMatchObject([{ seq: 2 }]);
  });

  describe("pruning", () => {
    test("deletes old ended runs with all that only they use, and nothing else", async () => {
      const [a] = await stores(1);
      const notices = [{ announcer: "x", subject: "q", body: 1 }];
      await Promise.all([
        ...Array.from({ length: 450 }, (_, index) => create(a, `done${index}`, rest("completed"))),
        create(a, "bad", { hash: "own", entries: [raised("q")], notices, ...rest("failed") }),
        create(a, "stopped", rest("cancelled")),
        create(a, "recent", { at: 2000, ...rest("completed") }),
        create(a, "waiting", { entries: [raised("open")], ...rest("waiting") }),
        create(a, "queued", rest("running", 0)),
        create(a, "held"),
      ]);
      const bytes = Uint8Array.of(0, 255, 7);
      for (const [run, hash] of [
        ["bad", "own"],
        ["bad", "shared"],
        ["held", "shared"],
        ["held", "shared"],
      ])
        await a.keepContent(run, hash, bytes);
      await a.keepContent("held", "empty", new Uint8Array());

      const counts = { completed: 450, failed: 1, cancelled: 1 };
      expect(await a.prune({ before: 2000, dryRun: true })).toEqual(counts);
      expect(await a.runs({})).toHaveLength(456);
      expect(await a.prune({ before: 2000, dryRun: false })).toEqual(counts);
      expect((await a.runs({})).map(({ id }) => id)).toEqual(["held", "queued", "waiting", "recent"]);
      for (const gone of [a.question("q"), a.definition("own"), a.content("own")]) expect(await gone).toBeUndefined();
      expect(await a.takeNotices({ announcers: ["x"], now: 0, until: 1, limit: 9 })).toEqual([]);
      expect([[...(await a.content("shared"))], [...(await a.content("empty"))]]).toEqual([[0, 255, 7], []]);
      expect(await a.definition("h")).toBeDefined();
      expect(await a.questions({})).toEqual([asked("open")]);
      expect(await a.journal("waiting", 0)).toHaveLength(1);
    });

    test("keeps a failed run that owes an undo, with its fork group, and names it", async () => {
      const [a] = await stores(1);
      const standing = { undone: [], standing: ["pay"], unknown: [] };
      const owing = rest("failed", null, { undo: { ...standing, owed: true } });
      const forkOf = (forkGroup) => ({ create: { workflow: "w", hash: "h", definition: {}, forkGroup } });
      await create(a, "owes", owing);
      await create(a, "sibling", { ...forkOf("group"), ...rest("completed") });
      // These put the group's other run into a later batch.
      await Promise.all(Array.from({ length: 200 }, (_, index) => create(a, `done${index}`, rest("completed"))));
      await create(a, "fork", { ...forkOf("group"), ...owing });
      await create(a, "waived", rest("cancelled", null, { undo: standing }));
      await create(a, "shared", { ...forkOf("other"), ...rest("failed", null, { undo: standing }) });
      await create(a, "recent", { at: 2000, ...owing });

      const counts = { completed: 200, failed: 1, cancelled: 1, kept: ["owes", "fork"] };
      expect(await a.prune({ before: 2000, dryRun: true })).toEqual(counts);
      expect(await a.prune({ before: 2000, dryRun: false, remember: true })).toEqual(counts);
      expect((await a.runs({})).map(({ id }) => id)).toEqual(["recent", "fork", "sibling", "owes"]);
      expect(await a.journal("owes", 0)).toHaveLength(1);
    });

    test("keeps an unused signal while a run as old might ask for it, and frees a pruned run's id", async () => {
      const [a] = await stores(1);
      await create(a, "r");
      await a.keepSignal({ id: "s", correlation: "c", body: 1 });
      const everything = { before: Date.now() + 60_000, dryRun: false };
      await a.prune(everything);
      expect(await a.signals("c")).toHaveLength(1);
      await append(a, "r", { entries: [note("end")], ...rest("completed") });
      await a.prune(everything);
      expect(await a.signals("c")).toEqual([]);
      await create(a, "r");
      expect(await a.journal("r", 0)).toHaveLength(1);
      expect(await a.definition("h")).toBeDefined();
    });
  });

  describe("dispatch", () => {
    test("hands over queued runs, messages, timers and orphans, and nothing that is backed off or idle", async () => {
      const [a, b, dying] = await stores(3);
      await Promise.all([
        create(a, "mail", rest("waiting")),
        create(a, "idle", rest("waiting")),
        create(a, "held"),
        create(dying, "orphan"),
      ]);
      await create(a, "by id", rest("running", 0));
      await create(a, "by hash", { hash: "other", ...rest("running", 0) });
      await create(a, "far", rest("waiting", Date.now() + 3_600_000));
      await a.setAside({ group: 7, run: "by id" }, Date.now());
      let backedOff = { definitions: ["other"], groups: [7] };
      const taken = dispatching(b, { backedOff: () => backedOff });
      await Promise.all([
        create(a, "queued", rest("running", 0)),
        create(a, "timer", rest("waiting", Date.now() + 300)),
        a.post("mail", CANCEL),
        dying.close(),
      ]);
      await eventually(() => taken.length >= 4);
      expect(taken.toSorted()).toEqual(["mail", "orphan", "queued", "timer"]);
      backedOff = { definitions: [], groups: [] };
      await eventually(() => taken.length === 6);
    });

    test("takes a backlog as far as it has room, and passes by what is backed off or not due", async () => {
      const [a, b] = await stores();
      const kinds = [rest("running", 0), { hash: "other", ...rest("running", 0) }, rest("waiting", 4e12)];
      await Promise.all(Array.from({ length: 300 }, (_, n) => create(a, `${n}`, kinds[n % 3])));
      const finish = latch();
      const backedOff = () => ({ definitions: ["other"], groups: [] });
      const taken = dispatching(b, { concurrency: 40, backedOff, hold: () => finish });
      const due = Array.from({ length: 100 }, (_, n) => 3 * n);
      const sorted = () => taken.map(Number).sort((x, y) => x - y);
      await eventually(() => taken.length >= 40);
      expect(sorted()).toEqual(due.slice(0, 40));
      finish.open();
      await eventually(() => taken.length >= 100);
      expect(sorted()).toEqual(due);
    });

    test("a full worker leaves the other runs to other workers", async () => {
      const [a, b] = await stores();
      await Promise.all(Array.from({ length: 30 }, (_, index) => create(a, `r${index}`, rest("running", 0))));
      const finish = latch();
      const few = dispatching(a, { concurrency: 3, hold: () => finish });
      await eventually(() => few.length >= 3);
      const others = dispatching(b, { concurrency: 1 });
      await eventually(() => few.length + others.length === 30);
      finish.open();
      expect(few).toHaveLength(3);
    });
  });
}
