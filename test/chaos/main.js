// npm run chaos -- [--short] [--store sqlite|postgres] [--failover] [--pgbouncer] [--seed N] [--runs N] [--faults N]
import { cpSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { parseArgs } from "node:util";
import { trial } from "./trial.js";

const root = join(import.meta.dirname, "../..");
const [text, flag] = [{ type: "string" }, { type: "boolean" }];
const { values } = parseArgs({
  options: { short: flag, store: text, failover: flag, pgbouncer: flag, seed: text, runs: text, faults: text },
});
const seed = Number(values.seed ?? Date.now() % 1_000_000);
const runs = Number(values.runs ?? (values.short ? 150 : 1000));
const faults = Number(values.faults ?? (values.short ? 30 : 200));

/** The text of each store's epoch check, and what stands in its place in the broken engine. */
const EPOCH_CHECKS = {
  sqlite: ["AND holder = ? AND epoch = ?", "AND ? IS NOT NULL AND ? IS NOT NULL"],
  postgres: ["holder = me AND epoch = (writes[i]->'epoch')::bigint", "true"],
};
const { failover, pgbouncer, store: chosen = failover || pgbouncer ? "postgres" : undefined } = values;
if ((failover || pgbouncer) && chosen !== "postgres") throw new Error("--failover and --pgbouncer need PostgreSQL.");
const stores = chosen ? [chosen] : Object.keys(EPOCH_CHECKS);
if (!Object.hasOwn(EPOCH_CHECKS, stores[0]) || ![seed, runs, faults].every(Number.isSafeInteger))
  throw new Error("--store is sqlite or postgres, and --seed, --runs and --faults are whole numbers.");

/** A copy of the built package, with one check taken out. It sits where it finds the same node_modules. */
function breakEngine([check, without]) {
  mkdirSync(join(root, ".cache"), { recursive: true });
  const copy = mkdtempSync(join(root, ".cache/broken-"));
  cpSync(join(root, "dist"), copy, { recursive: true });
  const files = readdirSync(copy, { recursive: true }).map((name) => join(copy, name));
  // The thread that commits on a slow disk has a copy of its own.
  const checking = files.filter((name) => name.endsWith(".js") && readFileSync(name, "utf8").includes(check));
  if (checking.length === 0) throw new Error(`The build does not have this check: ${check}`);
  for (const file of checking) writeFileSync(file, readFileSync(file, "utf8").replace(check, without));
  return copy;
}

async function attempt(title, folder, settings) {
  console.log(`\n${title}`);
  const { landed, figures, violations } = await trial({
    seed,
    entry: pathToFileURL(join(folder, "index.js")).href,
    ...settings,
  });
  for (const counts of [landed, figures])
    console.log(
      `  ${Object.entries(counts)
        .map(([name, count]) => `${name}: ${count}`)
        .join(", ")}`,
    );
  for (const kind of new Set(violations.map(({ kind }) => kind))) {
    const all = violations.filter((violation) => violation.kind === kind);
    console.log(`  ${kind} (${all.length}), such as: ${all[0].text}`);
  }
  return violations;
}

function judge(passed, good, bad) {
  console.log(passed ? `  PASS: ${good}` : `  FAIL: ${bad}`);
  if (!passed) process.exitCode = 1;
}

for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));
console.log(`Seed ${seed}. To repeat these faults, run the same command with --seed ${seed}`);
for (const store of stores) {
  const broke = await attempt(store, join(root, "dist"), {
    store,
    runs,
    faults,
    failover,
    pgbouncer,
    stallTimeout: 60_000,
  });
  judge(broke.length === 0, "every promise held.", "see above.");
  if (broke.length > 0) continue;

  const copy = breakEngine(EPOCH_CHECKS[store]);
  try {
    const settings = { store, runs: 100, faults: 20, stallTimeout: 10_000 };
    // A stale write needs a stopped worker to wake at the wrong moment, which twenty faults may not bring about.
    let caught = false;
    for (let round = 0; round < 3 && !caught; round++) {
      const violations = await attempt(`${store}, with the epoch check removed`, copy, {
        ...settings,
        seed: seed + round,
      });
      caught = violations.some(({ kind }) => kind === "stale write");
    }
    judge(caught, "the broken engine was caught.", "the broken engine was not caught.");
  } finally {
    rmSync(copy, { recursive: true });
  }
}
