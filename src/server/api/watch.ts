import { readFile } from "node:fs/promises";
import { resolve } from "node:path";
import type { Engine } from "../../client/engine.js";
import type { Catalog, Listed } from "../../loader/catalog.js";
import { messageOf } from "../../plumbing/errors.js";
import { formatProblem, isError } from "../../plumbing/problem.js";
import type { Log } from "../http/route.js";
import { Schedules } from "../triggers/cron.js";

const TICK = 1000;

/** Reports broken edits and fires schedules, each second until `closing` aborts. It resolves after the first time. */
export async function watch(engine: Engine, log: Log, closing: AbortSignal, fires: boolean): Promise<void> {
  const schedules = new Schedules(engine, log);
  const reported = new Map<string, string>();
  let known: Catalog | undefined;
  let fault: string | undefined;
  let cancel = (): void => {};

  const tick = async (): Promise<void> => {
    const began = engine.clock.now();
    try {
      const catalog = await engine.internal.catalog();
      if (catalog !== known) {
        known = catalog;
        report("agent", catalog.agents, reported, log);
        const broken = report("workflow", catalog.workflows, reported, log);
        if (fires) await alertOfSchedules(engine, broken);
        await reportSecrets(engine, catalog, log);
      }
      if (fires) await schedules.tick([...catalog.workflows.values()].flatMap(({ version }) => version ?? []));
      fault = undefined;
    } catch (error) {
      if (fault !== messageOf(error) && !closing.aborted) log(`Triggers are held up: ${messageOf(error)}`);
      fault = messageOf(error);
    }
    if (!closing.aborted) cancel = engine.clock.at(began - (began % TICK) + TICK, () => void tick());
  };
  closing.addEventListener("abort", () => cancel());
  await tick();
}

/** Gives those that have new errors, and no good version. */
function report(noun: string, listed: Catalog["workflows"], reported: Map<string, string>, log: Log): Listed[] {
  const broken: Listed[] = [];
  for (const found of listed.values()) {
    const { name, file, problems, version } = found;
    const errors = problems.filter(isError).map(formatProblem).join("\n");
    if (errors === (reported.get(file) ?? "")) continue;
    reported.set(file, errors);
    const outcome = version ? "Its last good version stays in use." : "It cannot be started.";
    log(
      errors === "" ? `The ${noun} ${name} is sound again.` : `The ${noun} ${name} has errors. ${outcome}\n${errors}`,
    );
    if (errors !== "" && !version) broken.push(found);
  }
  return broken;
}

/** A file with errors may not parse, so its text must tell whether it has a schedule. */
async function alertOfSchedules(engine: Engine, broken: readonly Listed[]): Promise<void> {
  for (const { name, file, problems } of broken) {
    const text = await readFile(resolve(engine.project.root, file), "utf8").catch(() => "");
    if (!/\bcron\b/.test(text)) continue;
    const message = problems.filter(isError).map(formatProblem).join("\n");
    await engine.internal.scheduleFailed({
      workflow: name,
      trigger: null,
      at: engine.clock.now(),
      code: "bad_definition",
      message,
    });
  }
}

async function reportSecrets({ project }: Engine, { workflows }: Catalog, log: Log): Promise<void> {
  for (const { name, version } of workflows.values()) {
    for (const trigger of version?.program.plan.triggers ?? []) {
      try {
        if (trigger.kind === "webhook") await project.secrets.get(trigger.secret);
      } catch (error) {
        log(`The trigger ${trigger.name} of ${name} cannot take events: ${messageOf(error)}`);
      }
    }
  }
}
