// Has a released build write a store of each kind to test/stores/fixtures/released, with runs in every state.
// Run it once for a release, with a checkout of it that is built. It needs PostgreSQL.
//   node scripts/released-fixtures.js CHECKOUT
import { fork } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { gzipSync } from "node:zlib";
import { answer, contents, DANA, FILES, MADE_ON, parts } from "../test/stores/released/project.js";
import { withFile } from "../test/stores/sqlite-file.js";
import { startPostgres } from "../test/support/postgres.js";
import { anthropic } from "../test/support/vendors/anthropic.js";

const [checkout, ...victim] = process.argv.slice(2);
const load = (file) => import(pathToFileURL(resolve(checkout, "dist", file)));
const build = { ...(await load("index.js")), ...(await load("testing/index.js")) };

/** The killed process's row names this machine, and ends its lease by this machine's clock. */
const disown = (table) => `UPDATE ${table} SET host = 'another host', expires_at = ${MADE_ON}`;

if (victim.length > 0) await hangInCalls(...victim);
else await writeFixtures();

function open(project, store, options) {
  return build.createEngine({ project, store, clock: build.manualClock(MADE_ON), ...options });
}

async function writeFixtures() {
  const { version } = JSON.parse(readFileSync(join(checkout, "package.json"), "utf8"));
  const save = (name, bytes) =>
    writeFileSync(new URL(`../test/stores/fixtures/released/${version}.${name}.gz`, import.meta.url), gzipSync(bytes), {
      flag: "wx",
    });
  const project = mkdtempSync(join(tmpdir(), "holdfast-fixtures-"));
  const server = await startPostgres();
  try {
    for (const [name, text] of Object.entries(FILES)) {
      mkdirSync(dirname(join(project, name)), { recursive: true });
      writeFileSync(join(project, name), text);
    }
    const [file, copy] = [join(project, "runs.db"), join(project, "copy.db")];
    const shown = { sqlite: await fill(project, file), postgres: await fill(project, server.url) };
    await withFile(file, (database) => {
      database.exec(disown("holders"));
      // A plain copy would keep deleted rows, which name this machine.
      database.prepare("VACUUM INTO ?").run(copy);
    });
    await server.sql(disown("holdfast.holders"));
    save("db", readFileSync(copy));
    // Graphile Worker's schema is its own to make.
    save("sql", await server.dump(server.url, "--schema=holdfast", "--inserts"));
    save("json", JSON.stringify(shown));
  } finally {
    await server.stop();
    rmSync(project, { recursive: true });
  }
}

/** Makes the runs, and gives what the release shows of them. */
async function fill(project, store) {
  await parkAfterThinking(project, store);
  const { tools, model } = parts(build, (call) => {
    if (call.startsWith("ship")) throw new Error("The depot is closed.");
  });
  const engine = await open(project, store, { tools, model });
  const run = (id, workflow, inputs = {}, options = {}) => engine.run(workflow, inputs, { id, ...options });

  for (const id of ["ticket", "ticket-done"]) await run(id, "ticket", { text: "Refund A-1, please." });
  await answer(engine, "ticket-done");

  for (const id of ["team", "team-plan"]) await run(id, "report");
  await answer(engine, "team");

  await run("quorum", "payout");
  await answer(engine, "quorum");

  await run("chat-1", "help", { message: "I like tea." }, DANA);
  await run("chat-2", "help", { message: "Refund C-3." }, DANA);
  await run("chat-3", "help", { message: "Which tea is on my list?" }, DANA);
  await engine.artifacts.put("bytes", new Uint8Array([0, 255, 128]), DANA);

  await run("parent", "notice", { greeting: "Hello" });
  await engine.fork("parent", { id: "fork", inputs: { greeting: "Dear" } });
  await engine.fork("parent", { id: "fork-from", from: "paid" });

  for (const name of ["instalments", "revised", "order", "later", "reminder", "deadline", "shipment", "retried"])
    await run(name, name);
  await answer(engine, "revised", { action: "revise", text: "Shorter." });

  for (const order of ["used", "kept", "awaited"]) await run(`signal-${order}`, "delivery", { order });
  for (const order of ["used", "awaited"]) await answer(engine, `signal-${order}`);
  for (const order of ["used", "kept"]) await engine.signal(`payment:${order}`, { action: "paid" }, { id: "event-1" });

  await run("cancelled", "payout");
  await engine.cancel("cancelled", { by: "kim" });
  await run("queued", "shipment", {}, { detach: true });

  // A process is killed in three calls, with an answer in its run's inbox that it has not read.
  const child = fork(import.meta.filename, [checkout, project, store]);
  await once(child, "message");
  const [question] = await engine.questions({ run: "killed" });
  await engine.answer(question.id, { action: "approve" }, { by: "kim", wait: false });
  const shown = await contents(engine);
  // An engine that was still open would recover the run.
  await engine.close();
  child.kill("SIGKILL");
  await once(child, "exit");
  return shown;
}

/** Parks an agent on a reply in Anthropic's format, whose signed thinking must go back as it came. */
async function parkAfterThinking(project, store) {
  const reply = {
    number: 0,
    thinking: "It needs a refund.",
    signature: "signed+ü==",
    calls: [{ id: "toolu_1", name: "refund", args: { order: "T-1" } }],
    usage: { input: 10, output: 2, cacheRead: 0, cacheWrite: 0 },
  };
  const vendor = createServer((_, response) => {
    response.writeHead(200, { "content-type": "text/event-stream" });
    for (const event of anthropic.stream(reply, {}))
      response.write(`event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`);
    response.end();
  });
  await once(vendor.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${vendor.address().port}/v1`;
  writeFileSync(join(project, ".env"), `ANTHROPIC_BASE_URL=${url}\nANTHROPIC_API_KEY=sk-test-0123456789abcdef\n`);
  const engine = await open(project, store, { tools: parts(build).tools });
  await engine.run("thinking", {}, { id: "thinking" });
  await engine.close();
  vendor.close().closeAllConnections();
}

async function hangInCalls(project, store) {
  const { tools, model, calls } = parts(build, (call) => {
    if (call.startsWith("pay")) return;
    // The process blocks, and so reads no more of its inbox.
    if (calls.length === 4) process.send("ready", () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0));
    return new Promise(() => {});
  });
  const engine = await open(project, store, { tools, model });
  await engine.run("transfer", {}, { id: "killed" });
}
