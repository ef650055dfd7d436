import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import "../support/environment.js";
import { startPair } from "../support/failover.js";
import { startPgBouncer } from "../support/pgbouncer.js";
import { startPostgres, startRelay } from "../support/postgres.js";
import { Fleet, Outside } from "./fleet.js";
import { Operator } from "./operator.js";
import { queueViolations, sessionOf } from "./queue.js";
import { saga, undoViolations } from "./sagas.js";
import { SETTINGS, TRANSFERS, throttleViolations } from "./throttle.js";
import { violations } from "./verdict.js";
import { REPLIES, toolsOf, WORKFLOW, workflowOf, workflowsOf } from "./workload.js";

const LEASE = 1000;
const WORKERS = 3;
const ORDERS_PER_SAGA = 4;

/** Numbers in [0, 1) that depend only on the seed. */
function seeded(seed) {
  let state = BigInt(seed);
  return () => {
    state = BigInt.asUintN(64, state * 6364136223846793005n + 1442695040888963407n);
    return Number(state >> 32n) / 2 ** 32;
  };
}

/** Each takes a worker that is in the middle of a call, and a number in [0, 1). */
function faultsFor(server, relay) {
  const ofProcesses = {
    SIGKILL: (worker) => (worker.struck = worker.kill("SIGKILL")),
    SIGSTOP(worker, size) {
      worker.struck = worker.kill("SIGSTOP");
      void delay(LEASE * (1.5 + size)).then(() => {
        worker.struck = false;
        worker.kill("SIGCONT");
      });
    },
  };
  const restart = async (away) => {
    await server.down();
    await delay(away);
    await server.up();
  };
  const ofPostgres = {
    "cut connections": () => relay.cut(),
    "lost reply": () => relay.loseReplyTo(".commit("),
    // One in five outlasts the time for which workers retry the store, so that they drop their runs.
    restart: (_worker, size) => restart(size > 0.8 ? 5 * LEASE : 2 * size * LEASE),
  };
  // The standby falls behind first, so the primary dies with commits that only it has.
  const failover = async (_worker, size) => {
    server.cutReplication();
    await delay(LEASE / 2);
    await server.cancelWaitingCommits();
    await delay(LEASE / 4);
    if (size < 0.5) await restart(0).then(() => delay(LEASE / 2));
    await server.failOver({ readOnlyFor: size * LEASE });
  };
  return { ...ofProcesses, ...(server && ofPostgres), ...(server?.failOver && { failover }) };
}

/**
 * Feeds runs to three workers while faults land on them, lets the runs finish, and judges the result. The seed fixes the
 * order and size of the faults; where each lands depends on real time. `entry` is the URL of the package under trial.
 * On PostgreSQL, `failover` adds a synchronous standby and a fault that promotes it, and `pgbouncer` adds that pooler.
 */
export async function trial({ store, seed, runs, faults, entry, stallTimeout, failover, pgbouncer }) {
  const began = Date.now();
  const project = mkdtempSync(join(tmpdir(), "holdfast-chaos-"));
  const undo = [() => rmSync(project, { recursive: true, force: true })];
  const own = (thing, end) => undo.unshift(() => thing[end]()) && thing;
  try {
    const server = store === "postgres" ? own(await (failover ? startPair() : startPostgres()), "stop") : undefined;
    const pooler = pgbouncer ? own(await startPgBouncer(server.url), "stop") : undefined;
    const relay = server && own(await startRelay((pooler ?? server).url), "stop");
    const settings = { HOLDFAST_DATABASE_URL: relay?.url ?? join(project, "runs.db"), HOLDFAST_LEASE: `${LEASE}ms` };
    Object.assign(process.env, settings);
    writeFileSync(join(project, "replies.yaml"), JSON.stringify(REPLIES));
    writeFileSync(join(project, "holdfast.yaml"), JSON.stringify(SETTINGS));
    const log = join(project, "outside.log");
    const outside = own(new Outside(log), "close");
    const holdfast = await import(entry);
    const code = { tools: toolsOf(holdfast), workflows: workflowsOf(holdfast) };
    const engine = own(await holdfast.createEngine({ project, ...code }), "close");
    const fleet = own(new Fleet(WORKERS, [entry, project, log], process.env), "stop");
    const operator = new Operator(own(await holdfast.createEngine({ project }), "close"), outside, fleet, { failover });

    let attending = true;
    undo.unshift(() => (attending = false));
    void (async () => {
      for (; attending; await delay(100)) await operator.attend().catch(() => {});
    })();

    const ids = [];
    const queued = [];
    const sagas = [];
    const start = (workflow, inputs, options) =>
      engine.run(workflow, inputs, { ...options, detach: true }).catch(async (error) => {
        if (error.code !== "store_failed") throw error;
        await delay(100);
        return start(workflow, inputs, options);
      });
    const enqueue = (n) => {
      if (n % ORDERS_PER_SAGA === 1) {
        const { id, workflow, ending } = sagas[sagas.push(saga(sagas.length)) - 1];
        queued.push(start(workflow, { ending }, { id }));
      }
      return start(workflowOf(n), { n }, { id: ids[n], session: sessionOf(n) });
    };
    const feed = (total) => {
      while (ids.length < total) queued.push(enqueue(ids.push(`order-${ids.length}`) - 1));
    };
    await enqueue(ids.push("order-0") - 1);

    const random = seeded(seed);
    const kinds = faultsFor(server, relay);
    const landed = Object.fromEntries(Object.keys(kinds).map((kind) => [kind, 0]));
    const isInCode = (run) => run.startsWith("order-") && workflowOf(Number(run.slice("order-".length))) !== WORKFLOW;
    /** Every third signal of each kind waits for a transfer of a run in code, so that even a small trial replays and reconciles. */
    const busy = (kind) => {
      const aimed = kind.startsWith("SIG") && landed[kind] % 3 === 0;
      const isAim = ([, run, what]) => isInCode(run) && TRANSFERS.includes(what);
      const calls = [...outside.read().calls].filter((call) => !aimed || isAim(call.split(" ")));
      const calling = new Set(calls.map((call) => Number.parseInt(call, 10)));
      return [...fleet.workers].filter(({ pid, struck }) => calling.has(pid) && !struck);
    };
    let deck = [];
    for (let count = 1; count <= faults; count++) {
      if (deck.length === 0) {
        const cards = [...Object.keys(kinds), "SIGKILL", "SIGSTOP", "SIGKILL", "SIGSTOP"];
        deck = cards.map((kind) => [random(), kind]).sort(([a], [b]) => a - b);
      }
      const [[, kind], pause, which, size] = [deck.pop(), random(), random(), random()];
      feed(Math.ceil((runs * count) / faults));
      await delay(100 + 400 * pause);
      // A fault counts only if it lands on work. More is fed in if there is none.
      let targets = busy(kind);
      for (let waited = 1; targets.length === 0 && waited * 20 < stallTimeout; waited++) {
        if (waited % 25 === 0) feed(ids.length + 1);
        await delay(20);
        targets = busy(kind);
      }
      if (targets.length === 0) break;
      await kinds[kind](targets[Math.floor(which * targets.length)], size);
      landed[kind]++;
    }
    feed(runs);
    await Promise.all(queued);

    const unfinished = async () =>
      (await engine.list({ limit: ids.length + sagas.length })).filter(({ status }) => /ing$/.test(status)).length;
    let [left, since] = [Infinity, Date.now()];
    while ((left > 0 || !operator.idle) && Date.now() - since < stallTimeout) {
      await delay(500);
      const now = await unfinished();
      if (now < left) [left, since] = [now, Date.now()];
    }
    attending = false;
    const throttled = await throttleViolations({ holdfast, project, engine, ids, outside, lease: LEASE, stallTimeout });
    await fleet.stop();

    const found = await violations({ engine, ids, sagas, outside, operator, fleet });
    const queue = await queueViolations({ engine, workflow: WORKFLOW.name, ids, outside });
    found.push(...throttled, ...queue.found, ...(await undoViolations({ engine, sagas, outside })));
    const count = (test) => outside.lines.filter(test).length;
    const figures = {
      runs: ids.length,
      "runs to undo": sagas.length,
      payments: count(({ is }) => is === "payment"),
      undos: count(({ is, amount }) => is === "payment" && amount < 0),
      recoveries: count(({ type }) => type === "run.recovered"),
      "of runs in code": count(({ type, run }) => type === "run.recovered" && isInCode(run)),
      "of runs to undo": count(({ type, run }) => type === "run.recovered" && run.startsWith("saga")),
      "lost calls reconciled": count(({ type }) => type === "tool.reconciled"),
      "waits for a permit": count(({ type }) => type === "throttle.queued"),
      "most runs of a key at once": queue.most,
      "answers accepted": operator.accepted.size,
      "unknown outcomes that were done": operator.outcomes.done,
      "that were not": operator.outcomes.retry,
      seconds: Math.round((Date.now() - began) / 1000),
    };
    const idle = Object.entries({
      ...landed,
      payments: figures.payments,
      recoveries: figures.recoveries,
      undos: figures.undos,
      "recoveries of runs in code": figures["of runs in code"],
      throttled: figures["waits for a permit"],
      "runs of a key at once, beyond one": queue.most - 1,
      reconciled: figures["lost calls reconciled"],
    });
    for (const [name, total] of idle) if (total === 0) found.push({ kind: "nothing tested", text: `${name}: 0` });
    const total = Object.values(landed).reduce((sum, one) => sum + one);
    if (total < faults) found.push({ kind: "nothing tested", text: `only ${total} of ${faults} faults landed` });
    return { landed, figures, violations: found };
  } finally {
    for (const step of undo) await step();
  }
}
