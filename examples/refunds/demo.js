// Starts the refunds workflow, kills its process while a refund waits, and finishes the run from a new one.
import { fork, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

if (existsSync(".env")) process.loadEnvFile();
const here = import.meta.dirname;
const scratch = mkdtempSync(join(tmpdir(), "holdfast-demo-"));
const ledger = join(scratch, "ledger.jsonl");
const env = { ...process.env, HOLDFAST_HOME: scratch, HOLDFAST_DATABASE_URL: "", LEDGER: ledger };
const command = fileURLToPath(new URL("dist/cli/main.js", import.meta.resolve("holdfast/package.json")));
process.on("exit", () => rmSync(scratch, { recursive: true, force: true }));

function holdfast(...args) {
  console.log(`\n$ holdfast ${args.join(" ")}`);
  return spawnSync(process.execPath, [command, ...args], { cwd: here, env, stdio: "inherit" }).status;
}

function showLedger() {
  const payments = existsSync(ledger) ? readFileSync(ledger, "utf8").trim().split("\n") : [];
  console.log(
    `Paid so far: ${
      payments
        .map(JSON.parse)
        .map(({ order, amount }) => `${order} ${amount}`)
        .join(", ") || "nothing"
    }`,
  );
}

// Asked outside this project, whose own settings name the script.
const doctor = spawnSync(process.execPath, [command, "doctor", "--json"], { cwd: scratch, env, encoding: "utf8" });
const { model, source } = JSON.parse(doctor.stdout);
if (model) env.HOLDFAST_MODEL = model;
const script = "a script of replies, not a real model. Set HOLDFAST_MODEL and its key to use one";
console.log(`Model: ${model ? `${model}, from ${source}` : script}.`);

console.log("\n1. A service settles three tickets.");
const service = fork(join(here, "app.js"), { env });
const [{ run, refusal }] = await once(service, "message");
if (run?.status === "waiting") {
  showLedger();
  holdfast("questions");
  console.log(`\n2. While finance thinks it over, the service is killed: kill -9 ${service.pid}`);
}
service.kill("SIGKILL");
await once(service, "exit");
if (run?.status !== "waiting") {
  console.error(refusal ?? run.error?.message ?? "The model asked for no refund that needs approval.");
  process.exit(1);
}

console.log(`\n3. A new process takes the answer.${process.stdin.isTTY ? " You are finance." : ""}`);
if (process.stdin.isTTY) process.exitCode = holdfast("resume", run.id, "--as", "finance");
else for (const { id } of run.questions) process.exitCode = holdfast("answer", id, "approve", "--as", "finance");
console.log();
showLedger();
