import { mkdirSync } from "node:fs";
import { join } from "node:path";
import manifest from "../../../package.json" with { type: "json" };
import type { Engine } from "../../client/engine.js";
import { hideFromGit } from "../../client/wiring/project-store.js";
import { type Drafted, draftWorkflow } from "../../draft/workflow.js";
import { digestOf } from "../../kernel/journal/digest.js";
import type { Run } from "../../kernel/run.js";
import { closePython } from "../../loader/code/python.js";
import { shownPath } from "../../loader/project/files.js";
import { openProject, type Project } from "../../loader/project/project.js";
import { HoldfastError, ignoring } from "../../plumbing/errors.js";
import { asText } from "../../plumbing/json.js";
import type { Answer } from "../../schema/policy.js";
import type { Action } from "../action.js";
import { converse, driving } from "../drive.js";
import { EXIT, type Output, safe } from "../terminal/output.js";
import { type EngineFlags, whoAmI, withEngine } from "../with-engine.js";

interface Flags extends EngineFlags {
  readonly workflow?: string;
  readonly answer?: string;
  readonly yes?: boolean;
}

/** A draft is a run in a store of its own, so it stays out of the project's inbox. The same command goes on with it. */
export const draft: Action<Flags> = async ([description = ""], flags, output) => {
  const project = await openProject(undefined);
  checkUsage(description, flags, project);
  const { model, workflow, yes } = flags;
  const code = draftWorkflow(project);
  if (mkdirSync(project.home, { recursive: true, mode: 0o700 })) hideFromGit(project.home);
  const options = { ...flags, store: join(project.home, "drafts.db"), workflows: [code], announce: [] };
  const run = await withEngine(options, output, async (engine) => {
    // Another release has other prompts, so it cannot go on with a draft of this one.
    const { id, begun } = await unfinished(
      engine,
      digestOf([manifest.version, description, workflow ?? null, model ?? null]),
    );
    if (flags.answer !== undefined && !begun)
      throw new HoldfastError(
        "bad_usage",
        "No draft with this description is waiting for an answer. Leave out --answer.",
      );
    let latest = await driving(engine, output, () =>
      begun ? engine.resume(id) : engine.run(code, { description, workflow, asks: !yes }, { id }),
    );
    const answer = async (given: Answer): Promise<void> => {
      const [question] = latest.questions;
      if (question)
        latest = await driving(engine, output, () => engine.answer(question.id, given, { by: whoAmI(flags) }));
    };
    if (flags.answer !== undefined) await answer({ ...(isReview(latest) && { action: "revise" }), text: flags.answer });
    if (yes && !isReview(latest)) await answer({ text: "Use your judgement." });
    if (yes) await answer({ action: "approve" });
    return converse(engine, latest, flags, output);
  }).finally(() => closePython(project));
  return report(run, flags, project, output);
};

function checkUsage(description: string, { model }: Flags, { env, settings }: Project): void {
  if (description.trim() === "") throw new HoldfastError("bad_usage", "Say what the workflow should do.");
  if (model === undefined && !env.HOLDFAST_MODEL && String(settings.model).startsWith("script/"))
    throw new HoldfastError(
      "no_model",
      "This project's model is a script, and a draft needs a real one. Name it with --model.",
    );
}

/** The newest draft of a request if that has not ended, and otherwise the id for another. */
async function unfinished(engine: Engine, request: string): Promise<{ id: string; begun: boolean }> {
  for (let number = 1; ; number++) {
    const id = `draft-${request.replace(/\W/g, "").slice(0, 8)}-${number}`;
    const known = await engine.get(id).catch(ignoring("unknown_run"));
    if (known?.status !== "completed") return { id, begun: known !== undefined };
  }
}

function isReview({ questions }: Run): boolean {
  return questions[0]?.actions.includes("approve") === true;
}

function report(run: Run, { workflow }: Flags, { root }: Project, output: Output): number {
  if (run.error) throw new HoldfastError(run.error.code, run.error.message);
  if (run.status !== "completed") {
    const { question = "The draft was interrupted.", show } = run.questions[0] ?? {};
    const ways = isReview(run) ? "--yes to write them, or --answer TEXT to revise them" : "--answer TEXT";
    output.result({ status: "waiting", question, show }, () =>
      safe([show ?? [], question].flat().map(asText).join("\n")),
    );
    if (!output.json) output.note(`Run the same command again${run.questions.length > 0 ? ` with ${ways}` : ""}.`);
    return EXIT.waiting;
  }
  const drafted = run.output as unknown as Drafted;
  const { status, notes, reply } = drafted;
  const files = drafted.files.map((path) => shownPath(join(root, path)));
  const next = workflow === undefined ? "holdfast test" : `git apply ${files[0]} && holdfast test`;
  const lines = {
    written: [`Wrote ${files.join(", ")}.`, ...notes, `Next: ${next}`],
    rejected: ["Nothing was written."],
    unsound: [reply, "", "Nothing was written, because that last draft has mistakes:", ...notes],
  };
  output.result(drafted, () => safe(lines[status].join("\n")));
  return status === "unsound" ? EXIT.failed : EXIT.done;
}
