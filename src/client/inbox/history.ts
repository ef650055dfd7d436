// What a caller has decided, newest first. It tells them nothing else of any run.

import type { QuestionState } from "../../kernel/commits.js";
import type { Decision } from "../../kernel/run.js";
import { JOURNALS_AT_ONCE } from "../../kernel/store.js";
import { sameJson } from "../../plumbing/json.js";
import { inGroups } from "../../plumbing/pages.js";
import { statusOf } from "../../questions/answers.js";
import { withEdits } from "../../questions/votes.js";
import { audienceOf } from "../access/audience.js";
import { type Caller, has } from "../access/roles.js";
import { answerer } from "../access/rules.js";
import type { Engine } from "../engine.js";
import { cursorOf } from "./inbox.js";
import { type Listed, matcher, searchable } from "./listed.js";
import { AT_ONCE } from "./open-index.js";
import { type CallOutcome, outcomeOf } from "./outcomes.js";

export interface HistoryQuery {
  readonly search: string;
  readonly limit: number;
  readonly after?: string | undefined;
}

/** Its arguments are those that the caller decided on. */
export interface HistoryItem extends Listed {
  readonly answer: Pick<Decision, "action" | "at">;
  /** Someone else edited the call afterwards. */
  readonly editedSince: boolean;
  readonly state: QuestionState;
  readonly approvalsDue?: number | undefined;
  readonly outcome?: CallOutcome["status"] | undefined;
}

export interface History {
  readonly items: readonly HistoryItem[];
  readonly next: string | null;
}

/** A search stops after this many answers, and its `next` goes on from there. */
const MOST_SEARCHED = 5000;

export function historyOf(engine: Engine, caller: Caller, { search, limit, after }: HistoryQuery): Promise<History> {
  const matches = matcher(search, audienceOf(caller) !== "public");
  const cursor = after === undefined ? undefined : cursorOf(after);
  const size = search.trim() === "" ? limit + 1 : AT_ONCE;
  return engine.internal.withStore(async (store) => {
    const questions = await store.questionSearch();
    const items: HistoryItem[] = [];
    let last = cursor && { at: cursor[0], key: cursor[1] };
    const page = (): History => ({ items, next: last ? `${last.at}:${last.key}` : null });
    for (let searched = 0; searched < MOST_SEARCHED; searched += size) {
      const rows = await questions.answeredBy(caller.name, last, size);
      const read = new Map((await questions.read(rows.map(({ id }) => id))).map((one) => [one.question.id, one]));
      const itemOf = async (row: (typeof rows)[number]): Promise<HistoryItem | undefined> => {
        const stored = read.get(row.id);
        const place = stored?.decisions.findLastIndex(({ by }) => by === caller.name) ?? -1;
        const own = stored?.decisions[place];
        if (!stored || !own) return undefined;
        const { question, decisions, workflow, starters } = stored;
        const decided = withEdits(question, decisions.slice(0, place + 1));
        const line = searchable(decided, workflow);
        if (!matches(line)) return undefined;
        const known = { project: engine.project, internal: { starters: async () => starters } };
        if (!has(caller, "read") && !(await answerer(known, caller, question))) return undefined;
        const status = statusOf(stored, engine.clock.now());
        const outcome = (await outcomeOf(store, status))?.status;
        const { state, approvalsDue } = status;
        const answer = { ...(own.action && { action: own.action }), at: own.at };
        const editedSince = !sameJson(decided.question, withEdits(question, decisions).question);
        return { ...line.listed, answer, editedSince, state, approvalsDue, outcome };
      };
      const withItem = async (row: (typeof rows)[number]) => ({ row, item: await itemOf(row) });
      for await (const { row, item } of inGroups(rows, withItem, JOURNALS_AT_ONCE)) {
        if (items.length === limit) return page();
        last = row;
        if (item) items.push(item);
      }
      if (rows.length < size) return { items, next: null };
    }
    return page();
  });
}
