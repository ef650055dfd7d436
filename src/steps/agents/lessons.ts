import type { Decision } from "../../kernel/run.js";
import type { MemoryScope } from "../../memory/place.js";
import type { MemoryStores } from "../../memory/stores.js";
import { readImplicitly } from "../../memory/tools/hits.js";
import { memoryEffect } from "../../memory/tools/memory-effect.js";
import { usersReadBy } from "../../memory/trigger-user.js";
import { workflowName } from "../../workflow/check/checker.js";
import { findStep, levelsOf, type StepDraft } from "../../workflow/check/draft.js";
import type { Frame, StepRun } from "../../workflow/run/frame.js";
import type { Check, Resources } from "../kind.js";

const MOST_LESSONS = 20;
/** The characters of one topic's lessons that a draft is sent. */
const ROOM = 40_000;

const topics = new WeakMap<StepDraft<StepRun>, Set<string>>();

/** Marks the steps that draft what an `ask` shows, and gives the way to keep an answer's text for them. */
export function compileLearning(
  learn: boolean | string | undefined,
  check: Check,
  { memoryStores }: Resources,
): ((frame: Frame, decision: Decision) => Promise<unknown>) | undefined {
  const { level, workflow } = check;
  if (!learn) return undefined;
  const names = [...levelsOf(level)].flatMap(({ within }) => within?.name ?? []).reverse();
  const topic = learn === true ? [workflowName(workflow.document), ...names].join("/") : learn;
  check.later(() => {
    const drafters = draftersAmong(
      [...(level.within?.reads ?? [])].flatMap((name) => findStep(level, name)?.step ?? []),
    );
    for (const drafter of drafters) topics.set(drafter, (topics.get(drafter) ?? new Set<string>()).add(topic));
    if (drafters.length > 0 || !workflow.whole) return;
    const message = "This question shows nothing that a model wrote, so no step would be given its lessons.";
    check.error("bad_value", ["learn"], message, 'Put the draft under "show".');
  });

  return async (frame, { text = "", assumed }) => {
    if (assumed || text.trim() === "") return;
    // `limits.question` has bounded it. Half a lesson could say the opposite of the whole.
    const lesson = { text: text.trim(), most: MOST_LESSONS, longest: Infinity };
    await memoryEffect(frame, "learn", { topic, text: lesson.text }, async (store, signal) =>
      (await memoryStores.memories(store)).add(scopeOf(frame, topic), lesson, signal),
    );
  };
}

/** The nearest steps that call a model: among these, within them, or else among those that they need. */
function draftersAmong(steps: readonly StepDraft<StepRun>[]): StepDraft<StepRun>[] {
  const seen = new Set(steps);
  const drafts = ({ kind }: StepDraft<StepRun>): boolean => kind === "prompt" || kind === "team";
  for (const step of seen) {
    if (drafts(step)) continue;
    const inner = step.blocks.flatMap((block) => [...block.steps.values()]);
    for (const other of inner.length > 0 ? inner : step.needs)
      if (inner.length > 0 || step.reads.has(other.name)) seen.add(other);
  }
  return [...seen].filter(drafts);
}

/** The topics whose lessons the step at `check` is given. */
export function topicsOf({ level }: Check): string[] {
  return [...((level.within && topics.get(level.within)) ?? [])];
}

/** What a drafter is told, if there is anything. It is read once for each draft, and recorded. */
export async function lessonsFor(
  frame: Frame,
  among: readonly string[],
  memoryStores: MemoryStores,
): Promise<string[]> {
  const lessons = await readImplicitly(frame, memoryStores, "lessons", { topics: among }, async (store) => {
    const memories = await memoryStores.memories(store);
    const newest = async ({ agent, user }: MemoryScope) => {
      const lists = await Promise.all(usersReadBy(user).map((user) => memories.list({ agent, user }, MOST_LESSONS)));
      return lists.flat().slice(0, MOST_LESSONS);
    };
    const found = await Promise.all(among.map((topic) => newest(scopeOf(frame, topic))));
    return found.flatMap((list) => fitting(list.map(({ text }) => text)).reverse());
  });
  const listed = lessons.map((text) => `- ${text.replaceAll("\n", "\n  ")}`).join("\n");
  return listed
    ? [`What reviewers said of earlier drafts, oldest first. Follow what applies to this one.\n${listed}`]
    : [];
}

/** The newest lesson, and of the others, newest first, each that there is room for. */
function fitting(lessons: readonly string[]): string[] {
  let room = ROOM;
  return lessons.filter(({ length }, index) => {
    if (index > 0 && length > room) return false;
    room -= length;
    return true;
  });
}

/** A lesson may quote one user's draft, so it goes to no other's. */
function scopeOf({ execution }: Frame, topic: string): MemoryScope {
  return { agent: `lessons:${topic}`, user: execution.journal.started.user };
}
