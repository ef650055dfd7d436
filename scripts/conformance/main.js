// Checks the built package against a corpus of other projects' files, which are read where they lie.
import { existsSync } from "node:fs";
import { join, resolve } from "node:path";

/**
 * Each suite's module exports `cases(corpus)`, which gives `{name, run}` for each case: `run` throws if the case fails,
 * and may give a note. A case that has `skip`, a reason, is not run. A suite runs if the corpus has what it `needs`.
 */
const SUITES = [
  { name: "wire", needs: "wire/index.json", load: () => import("./wire.js") },
  { name: "model-text", needs: "model-text.json", load: () => import("./model-text.js") },
  { name: "crewai", needs: "crewai", load: () => import("./crewai.js") },
  { name: "agentflow", needs: "agentflow", load: () => import("./agentflow.js") },
  { name: "neurosurfer", needs: "neurosurfer", load: () => import("./neurosurfer.js") },
  { name: "neurosurfer-invalid", needs: "neurosurfer/tests-invalid", load: () => import("./neurosurfer-invalid.js") },
];

const [folder, ...only] = process.argv.slice(2);
const corpus = resolve(process.env.INIT_CWD ?? ".", folder ?? "");
const suites = SUITES.filter(({ name }) => only.length === 0 || only.includes(name));
if (folder === undefined || !suites.some(({ needs }) => existsSync(join(corpus, needs)))) {
  console.error("Usage: npm run conformance -- DIR [SUITE…]");
  console.error(
    `DIR must hold what a suite needs: ${SUITES.map(({ name, needs }) => `${needs} (${name})`).join(", ")}.`,
  );
  process.exit(2);
}

for (const { name, needs, load } of suites) {
  if (!existsSync(join(corpus, needs))) {
    console.log(`${name}: not run, as there is no ${needs}`);
    continue;
  }
  const counts = { passed: 0, failed: 0, skipped: 0 };
  for (const { name: label, run, skip } of (await load()).cases(corpus)) {
    try {
      const note = skip || (await run());
      if (note) console.log(`${skip ? "skip" : "note"} ${name} ${label}: ${note}`);
      counts[skip ? "skipped" : "passed"]++;
    } catch (error) {
      counts.failed++;
      console.log(`FAIL ${name} ${label}\n${error.message.replace(/^/gm, "  ")}`);
    }
  }
  console.log(`${name}: ${counts.passed} passed, ${counts.failed} failed, ${counts.skipped} skipped`);
  if (counts.failed > 0 || counts.passed === 0) process.exitCode = 1;
}
