import { expect, test } from "vitest";
import { TABLES } from "../../src/encryption/columns.ts";
import { keyIdOf } from "../../src/encryption/envelope.ts";
import { open as openStore } from "../stores/contract.js";
import { latch, open } from "../support/engine.js";
import { eventually, project } from "../support/project.js";
import { ANN, begin, engineOn, FILES, finish, MARKER, newKey, SECRETS, secretsIn } from "./workload.js";

const withKeys = (keys) => ({ secrets: keys ? { HOLDFAST_ENCRYPTION_KEY: keys } : {} });
const ASKING = { steps: { review: { ask: `Send ${MARKER}?` } } };

/** Moves a store to the first of these keys, in an engine of its own. */
export async function rekey(store, keys, options) {
  const engine = await open({ store, ...withKeys(keys), ...options });
  return engine.rekey().finally(() => engine.close());
}

/** Every value of every column that is declared as sealed, by column. */
async function sealedValues(store, keys) {
  const { database, close } = await openStore(store, undefined, keys);
  const values = {};
  for (const [table, { sealed = {} }] of Object.entries(TABLES)) {
    for (const column of Object.keys(sealed)) {
      const rows = await database.read(`SELECT ${column} AS value FROM main.${table} WHERE ${column} IS NOT NULL`, []);
      values[`${table}.${column}`] = rows.map(({ value }) => value).filter((value) => value !== "null" && value !== "");
    }
  }
  await close();
  return values;
}

/** The ids of the keys under which a store's values are sealed. */
export async function keysInUse(store, keys) {
  const values = Object.values(await sealedValues(store, keys)).flat();
  const pieces = values.flatMap((value) => (typeof value === "string" ? value.split(",") : [value]));
  return [...new Set(pieces.map(keyIdOf))].filter((id) => id !== undefined);
}

/**
 * What encryption does on every store. `fresh` gives the location of a new, empty one, `bytesOf` all that it holds on
 * disk, `contentsOf` something that any write would change, and `columnsOf` its columns as `table.column`.
 */
export function encryptionContract({ fresh, bytesOf, contentsOf, columnsOf }) {
  async function filled(keys) {
    const [store, options] = [await fresh(), { project: project(FILES).root }];
    await begin(await engineOn(store, keys, options), store, keys);
    return { store, options };
  }

  test("every column has one declared treatment", async () => {
    const store = await fresh();
    await (await openStore(store)).close();
    const declared = Object.entries(TABLES).flatMap(([table, { readable, sealed, hashed, mixed = [], copies = [] }]) =>
      [
        ...(readable.match(/\w+/g) ?? []),
        ...Object.keys({ ...sealed }),
        ...Object.keys({ ...hashed }),
        ...mixed,
        ...copies,
      ].map((column) => `${table}.${column}`),
    );
    const undeclared = (await columnsOf(store)).filter((column) => !declared.includes(column));
    expect(undeclared, "Declare these in src/encryption/columns.ts").toEqual([]);
    expect(new Set(declared).size).toBe(declared.length);
  });

  test("with a key from the start, nothing that was written is found in the store, and all of it works", async () => {
    const key = newKey();
    const { store, options } = await filled(key);
    expect(secretsIn(await bytesOf(store))).toEqual([]);
    await finish(store, key, options);
    expect(secretsIn(await bytesOf(store))).toEqual([]);
  });

  test("a store that is encrypted in place keeps no byte of clear text, and its runs go on", async () => {
    const { store, options } = await filled();
    // It stays open, which keeps SQLite's log in being.
    const { database } = await openStore(store);
    // What a process that died in the middle of a reply leaves for its readers.
    const piece =
      "INSERT INTO main.reply_pieces (run, seq, writer, at, body) SELECT min(key), 1, '', 0, ? FROM main.runs";
    await database.write(piece, [MARKER]);
    // The search can find each of them, and the workload reaches every sealed column.
    expect(secretsIn(await bytesOf(store))).toEqual(SECRETS);
    const unused = Object.entries(await sealedValues(store)).filter(([, values]) => values.length === 0);
    expect(unused, "Fill these in test/encryption/workload.js").toEqual([]);
    const hashes = await database.read("SELECT hash FROM main.definitions UNION SELECT tag FROM main.checkpoints", []);

    const key = newKey();
    expect(await rekey(store, key)).toMatchObject({ previous: null, files: 0 });
    expect(secretsIn(await bytesOf(store), [...SECRETS, ...hashes.map(({ hash }) => hash)])).toEqual([]);
    expect(await rekey(store, key)).toMatchObject({ rows: 0 });
    await finish(store, key, options);
  });

  test("after a rotation every value is under the new key, which is all that the store needs", async () => {
    const [old, next] = [newKey(), newKey()];
    const { store, options } = await filled(old);
    const before = await keysInUse(store, old);
    const { key, previous } = await rekey(store, `${next}, ${old}`);
    expect([before, await keysInUse(store, next)]).toEqual([[previous], [key]]);
    await expect(open({ store, ...withKeys(old) })).rejects.toMatchObject({ code: "wrong_encryption_key" });
    await finish(store, next, options);
  });

  test("a process writes with the key that the store names, whichever is first in its list", async () => {
    const [old, next, store] = [newKey(), newKey(), await fresh()];
    await (await open({ store, ...withKeys(old) })).run(ASKING);
    const engine = await open({ store, ...withKeys(`${next},${old}`) });
    await engine.run(ASKING);
    expect(await (await open({ store, ...withKeys(old) })).questions()).toHaveLength(2);
    const { key } = await rekey(store, `${next},${old}`);
    expect(await engine.questions()).toHaveLength(2);
    await engine.run(ASKING);
    expect(await keysInUse(store, next)).toEqual([key]);
  });

  test("a wrong, missing or malformed key is refused, and changes nothing", async () => {
    const [key, store] = [newKey(), await fresh()];
    const here = project(
      {
        "workflows/pay.yaml": "steps:\n  paid: { call: pay, idempotent: true }",
        "tools.mjs": "export const pay = () => (process.env.DIE ? process.kill(process.pid, 'SIGKILL') : 'paid');",
      },
      { HOLDFAST_DATABASE_URL: store },
    );
    const holdfast = (keys, args, more) =>
      here.start([...args, "--json"], { env: { HOLDFAST_ENCRYPTION_KEY: keys, ...more } }).done;
    expect((await holdfast(key, ["run", "pay", "--id", "r"], { DIE: "1" })).signal).toBe("SIGKILL");
    const before = await contentsOf(store);
    const refusals = [
      ["", ["worker"], "wrong_encryption_key", /is encrypted with the key whose id is \w{12}, and \w+ is not set/],
      [newKey(), ["resume", "r"], "wrong_encryption_key", /has only \w{12}\. Add that key/],
      [newKey(), ["rekey"], "wrong_encryption_key", /has only/],
      [`${key},${key.slice(4)}`, ["resume", "r"], "bad_settings", /^Key 2 of HOLDFAST_ENCRYPTION_KEY has 29 bytes/],
    ];
    for (const [keys, args, code, message] of refusals) {
      const refused = await holdfast(keys, args);
      expect(refused).toMatchObject({ code: 2, json: { error: { code, message: expect.stringMatching(message) } } });
      expect(refused.stdout + refused.stderr).not.toContain(key.slice(4));
    }
    // With the run's count of recoveries.
    expect(await contentsOf(store)).toEqual(before);
    expect((await holdfast(key, ["resume", "r"])).json.output).toBe("paid");
  });

  test("a key is not ignored on a store that is in clear: it is refused until rekey, in the same engine", async () => {
    const store = await fresh();
    const first = await open({ store });
    await first.run(ASKING);
    await first.close();
    const before = await contentsOf(store);
    const engine = await open({ store, ...withKeys(newKey()) });
    await expect(engine.run(ASKING)).rejects.toMatchObject({ code: "rekey_needed" });
    expect(await contentsOf(store)).toEqual(before);
    await engine.rekey();
    expect(await engine.questions()).toMatchObject([{ question: `Send ${MARKER}?` }]);
  });

  test("a process that opened the store before it was encrypted can write nothing afterwards", async () => {
    const store = await fresh();
    const [stale, filing] = [await open({ store }), await open({ store, artifacts: project().path("files") })];
    const { id, questions } = await stale.run(ASKING);
    const opened = await openStore(store);
    const startedAt = (await opened.run(id)).startedAt;
    await rekey(store, newKey());
    const bytes = Buffer.from(MARKER);
    const writes = [
      () => stale.run(ASKING),
      () => stale.answer(questions[0].id, { action: "approve", text: MARKER }),
      () => stale.cancel(id, { by: MARKER }),
      () => stale.signal(MARKER, { action: "approve" }),
      () => stale.memory.add(MARKER, { agent: "clerk" }),
      () => stale.artifacts.put(MARKER, MARKER, ANN),
      () => filing.artifacts.put(MARKER, MARKER, ANN),
      () => opened.keepContent(id, MARKER, bytes),
      () => opened.keepCheckpoint({ run: id, startedAt, seq: 1, tag: "t", bytes }),
      () => opened.addNotice({ announcer: "log", subject: "s", body: MARKER }),
      () => stale.work(),
    ];
    for (const write of writes)
      await expect(write(), String(write)).rejects.toMatchObject({ code: "wrong_encryption_key" });
    expect(secretsIn(await bytesOf(store))).toEqual([]);
  });

  test.each(["in clear", "encrypted"])(
    "rekey leaves a store %s alone while a call is in flight without the key",
    async (kind) => {
      const [store, old, next] = [await fresh(), kind === "encrypted" ? newKey() : "", newKey()];
      const [started, finished] = [latch(), latch()];
      const pay = () => {
        started.open();
        return finished;
      };
      const running = (await open({ store, tools: { pay }, ...withKeys(old) })).run({
        steps: { paid: { call: "pay" } },
      });
      await started;
      const keys = old ? `${next},${old}` : next;
      await expect(rekey(store, keys)).rejects.toMatchObject({
        code: "rekey_blocked",
        message: expect.stringContaining(`process ${process.pid} on`),
      });
      finished.open("paid");
      expect((await running).output).toBe("paid");
      await rekey(store, keys);
    },
  );

  test("a value that is changed, moved to another row or put back in clear is refused, and rekey vouches for none", async () => {
    const [key, next, store] = [newKey(), newKey(), await fresh()];
    const engine = await open({ store, ...withKeys(`${key},${next}`) });
    for (const id of ["changed", "moved", "clear", "sound"])
      await engine.run({ steps: { one: { value: id } } }, {}, { id });
    const { database } = await openStore(store, undefined, key);
    const [{ output }] = await database.read("SELECT output FROM main.runs WHERE id = 'changed'", []);
    const flipped = Buffer.from(output, "base64");
    flipped[35] ^= 1;
    const forged = { changed: flipped.toString("base64"), moved: output, clear: '"forged"' };
    for (const [id, value] of Object.entries(forged))
      await database.write("UPDATE main.runs SET output = ? WHERE id = ?", [value, id]);
    await expect(rekey(store, `${next},${key}`)).rejects.toThrow(/cannot be decrypted.*All rows but 2 were moved/);
    for (const id of Object.keys(forged))
      await expect(engine.get(id)).rejects.toThrow(`runs.output of ${id} cannot be decrypted`);
    expect((await engine.get("sound")).output).toBe("sound");
  });

  test("rekey can be killed at any point, as it encrypts and as it rotates, and nothing is lost", async () => {
    const [first, second] = [newKey(), newKey()];
    const { store, options } = await filled();
    const here = project({
      "rekey.mjs": `
        const { createEngine } = await import(${JSON.stringify(import.meta.resolve("holdfast"))});
        const onProgress = ({ part }) => part === process.argv[2] && process.kill(process.pid, "SIGKILL");
        await (await createEngine()).rekey({ onProgress });`,
    });
    const killedAt = async (table, keys) => {
      const env = { HOLDFAST_DATABASE_URL: store, HOLDFAST_ENCRYPTION_KEY: keys };
      expect(await here.spawn(process.execPath, ["rekey.mjs", table], { env }).done).toMatchObject({
        signal: "SIGKILL",
      });
    };
    for (const table of ["runs", "contents", "memories"]) {
      await killedAt(table, first);
      await expect((await open({ store, ...withKeys(first) })).list()).rejects.toThrow(/only partly encrypted/);
      await expect(open({ store })).rejects.toMatchObject({ code: "wrong_encryption_key" });
    }
    await rekey(store, first);
    await killedAt("journal", `${second},${first}`);
    expect(await keysInUse(store, second)).toHaveLength(2);
    await finish(store, second, options);
    const { key } = await rekey(store, second);
    expect(await keysInUse(store, second)).toEqual([key]);
    expect(secretsIn(await bytesOf(store))).toEqual([]);
  });

  test("keys rotate under running workers, and queues, sessions, signals and searches match across the change", async () => {
    const [old, next, store] = [newKey(), newKey(), await fresh()];
    const both = `${next},${old}`;
    const here = project(
      {
        "workflows/order.yaml": `
inputs: { n: integer }
queue: { key: "${MARKER}\${inputs.n % 3}" }
steps:
  begun: { call: log, with: { line: "begun \${inputs.n}" } }
  paid: { after: begun, ask: Paid?, correlation: "${MARKER}:\${inputs.n}" }
  ended: { after: paid.approve, call: log, with: { line: "ended \${inputs.n}" } }`,
        "tools.mjs": `import { appendFileSync } from "node:fs";
          export const log = ({ line }) => (appendFileSync(new URL("calls.log", import.meta.url), line + "\\n"), line);`,
      },
      { HOLDFAST_DATABASE_URL: store, HOLDFAST_ENCRYPTION_KEY: both },
    );
    const engine = await open({ project: here.root, store, ...withKeys(`${old},${next}`) });
    const workers = [here.start(["worker"]), here.start(["worker"])];
    let count = 0;
    // Each signal is sent five runs after its own run, and each session has every sixth run.
    const order = async () => {
      const n = count++;
      await engine.run("order", { n }, { id: `r${n}`, session: `s${n % 6}`, detach: true });
      await engine.memory.add(`Order${n} was placed`, { agent: "clerk" });
      if (n >= 5) await signal(n - 5);
    };
    const signal = (n) => engine.signal(`${MARKER}:${n}`, { action: "approve" }, { id: "paid", wait: false });
    while (count < 12) await order();
    await eventually(() => workers.every(({ seen }) => seen.stderr !== ""));

    let rekeyed;
    void here.json("rekey").then((result) => (rekeyed = result));
    while (!rekeyed) await Promise.all([order(), new Promise((resolve) => setTimeout(resolve, 40))]);
    expect(rekeyed.code, rekeyed.stdout).toBe(0);
    for (let more = 0; more < 6; more++) await order();
    for (let n = count - 5; n < count; n++) await signal(n);
    await eventually(async () => (await engine.list({ status: "completed" })).length === count);

    const numbers = Array.from({ length: count }, (_, n) => n);
    for (const queue of [0, 1, 2]) {
      const own = (n) => n % 3 === queue;
      const lines = here.lines("calls.log").filter((line) => own(Number(line.split(" ")[1])));
      expect(lines).toEqual(numbers.filter(own).flatMap((n) => [`begun ${n}`, `ended ${n}`]));
    }
    expect((await signal(0)).status).toBe("duplicate");
    expect(workers.map(({ child }) => child.exitCode)).toEqual([null, null]);
    const { memory } = await open({ store, ...withKeys(next) });
    expect(await memory.search(`order0 order${count - 1}`, { agent: "clerk" })).toHaveLength(2);
    expect(await keysInUse(store, next)).toEqual([rekeyed.json.key]);
  });
}
