// `holdfast draft`, as a workflow: ask what is unclear, draft, check, repair, show, and only then write.
import * as z from "zod";
import type { Flow } from "../flow/types.js";
import { workflow } from "../flow/workflow.js";
import type { Project } from "../loader/project/project.js";
import { hasCode } from "../plumbing/errors.js";
import { assemble } from "./assemble.js";
import { filesOf, writeFiles } from "./files.js";
import { askPrompt, casePrompt, draftPrompt, withFaults } from "./prompts.js";
import { Faults } from "./reply.js";
import { type File, survey } from "./survey.js";
import { checkCase, checkDraft } from "./trial.js";

/** A first try, and its repairs. */
const TRIES = 4;
const MOST_TOKENS = 4000;
const SAFE = { idempotent: true };

export interface Drafted {
  readonly status: "written" | "rejected" | "unsound";
  /** Those that were written. */
  readonly files: readonly string[];
  readonly notes: readonly string[];
  /** The model's last reply, if that was unsound. */
  readonly reply?: string;
}

export function draftWorkflow(project: Project) {
  return workflow({
    name: "draft",
    input: z.object({ description: z.string(), workflow: z.string().optional(), asks: z.boolean() }),
    async run({ description, workflow: changing, asks }, flow): Promise<Drafted> {
      const known = await flow.step("survey", () => survey(project, changing), SAFE);
      let request = description + (asks ? await details(flow, askPrompt(description, known)) : "");
      for (;;) {
        const made = await mended(flow, "draft", draftPrompt(request, known), async (reply) => {
          const draft = assemble(reply, known);
          return { draft, warnings: await checkDraft(draft, project), files: filesOf(draft, known, project.root) };
        });
        if (!made.value) return { status: "unsound", files: [], notes: made.faults, reply: made.reply };
        const { draft, warnings } = made.value;
        const files: File[] = [...made.value.files];
        const notes = [
          ...draft.gated.map((tool) => `${tool} is not idempotent, so it was given a gate.`),
          ...Object.keys(draft.outlines).map((tool) => `${tool} is only an outline. Write it in tools/${tool}.ts.`),
          ...warnings,
        ];
        if (changing === undefined) {
          const lines = known.tools.filter(({ name }) => draft.used.includes(name)).map(({ line }) => line);
          const prompt = casePrompt([draft.workflow, ...draft.agents], lines);
          const test = await mended(flow, "case", prompt, (reply) => checkCase(reply, draft, project));
          if (test.value) files.push(test.value);
          else notes.push(`There is no test case, because none that the model wrote passed. ${test.faults[0]}`);
        }
        const show = [...files.map(({ path, text }) => `── ${path}\n${text}`), ...notes].join("\n");
        const { action, text } = await review(flow, show);
        if (action === "reject") return { status: "rejected", files: [], notes: [] };
        if (action === "approve") {
          await flow.step("write", () => writeFiles(files, project.root), SAFE);
          return { status: "written", files: files.map(({ path }) => path), notes };
        }
        request += `\n\nYour last draft was:\n${made.reply}\n\nThe person wants it revised: ${text ?? "Try another way."}`;
      }
    },
  });
}

/** A model reads an answer in the person's own words, and its reading is no approval. */
async function review(flow: Flow, show: string) {
  for (let ask = "Write these files?"; ; ask = 'Answer "approve" to write them.') {
    const answer = await flow.ask("review", { ask, show, actions: ["approve", "revise", "reject"] });
    if (answer.action !== "approve" || !answer.text) return answer;
  }
}

/** The person's answers to what the model finds unclear, as an addition to the request. */
async function details(flow: Flow, prompt: string): Promise<string> {
  const schema = z.object({ questions: z.array(z.string()) });
  const { questions } = await flow
    .prompt("unclear", { prompt, schema, max_tokens: MOST_TOKENS })
    .catch((error: unknown) => {
      // A model that cannot put its questions can still try a draft.
      if (!hasCode(error, "bad_reply")) throw error;
      return { questions: [] };
    });
  const asked = questions.slice(0, 3).join("\n");
  return asked.trim() === "" ? "" : `\n\n${asked}\n${(await flow.ask("details", { ask: asked, actions: [] })).text}`;
}

/** Asks until `judge` throws no `Faults`, or the tries are used up. */
async function mended<Value>(flow: Flow, name: string, prompt: string, judge: (reply: string) => Promise<Value>) {
  let last = { reply: "", faults: [] as readonly string[] };
  for (let tries = 0; tries < TRIES; tries++) {
    const asked = tries === 0 ? prompt : withFaults(prompt, last.reply, last.faults);
    const reply = await flow.prompt(name, { prompt: asked, max_tokens: MOST_TOKENS });
    const check = () =>
      judge(reply).then(
        (value) => ({ value, faults: [] }),
        (error: unknown) => (error instanceof Faults ? { value: null, faults: error.faults } : Promise.reject(error)),
      );
    const { value, faults } = (await flow.step(`check-${name}`, check, SAFE)) as {
      value: Value | null;
      faults: string[];
    };
    if (value) return { value, reply, faults };
    // The same mistakes in the same words will not be mended by asking again.
    if (reply === last.reply) break;
    last = { reply, faults };
  }
  return { value: undefined, ...last };
}
