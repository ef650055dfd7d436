import * as z from "zod";
import type { QuestionView } from "../../client/access/audience.js";
import { viewFor } from "../../client/access/audience.js";
import { type Caller, has } from "../../client/access/roles.js";
import {
  answerable,
  demandAnswer,
  demandQuestion,
  identityOf,
  owns,
  runFor,
  startOf,
} from "../../client/access/rules.js";
import type { Engine } from "../../client/engine.js";
import { CALL_STATUSES, outcomeOf } from "../../client/inbox/outcomes.js";
import type { Identity, Run } from "../../kernel/run.js";
import { HoldfastError } from "../../plumbing/errors.js";
import { editableBy } from "../../questions/approvers.js";
import { type Answer, answerSchema } from "../../schema/policy.js";
import { admissionOf } from "../auth/admission.js";
import { chatLimiterOf } from "../chat/limits.js";
import { pageKeys, route, waitQuery } from "../http/route.js";
import { INBOX_ROUTES, stateShape } from "./inbox.js";
import { questionShape, receiptShape, runShape, signalledShape } from "./shapes.js";

/** `identity` is the one in which the reader may answer, if they may. */
export async function questionView(engine: Engine, id: string, identity: Identity | undefined): Promise<QuestionView> {
  const question = await engine.question(id);
  const editable = identity && question.kind === "gate" && editableBy(question, identity);
  const workflow = (await startOf(engine, question.run))?.workflow ?? "";
  const outcome = await engine.internal.withStore((store) => outcomeOf(store, question));
  return { ...question, ...(editable && { editable }), workflow, yours: identity !== undefined, outcome };
}

/** The one way in for a person's answer, whether it came with a token or from Slack. */
export async function answerAs(
  engine: Engine,
  caller: Caller,
  id: string,
  answer: Answer,
  wait: boolean,
): Promise<Run> {
  const question = await engine.question(id);
  const identity = await demandAnswer(engine, caller, question);
  const give = (): Promise<Run> => engine.answer(id, answer, { ...identity, wait });
  const counts = !has(caller, "manage") && (await owns(engine, caller, question.run));
  return counts ? admissionOf(engine).answer(caller, give) : give();
}

const viewShape = questionShape.extend({
  workflow: z.string(),
  state: stateShape,
  decisions: z.array(z.looseObject({ by: z.string().nullable(), at: z.string() })).describe("Every accepted answer."),
  yours: z.boolean().describe("Whether you may answer it."),
  outcome: z
    .object({
      status: z.enum(CALL_STATUSES),
      error: z.string().optional().describe("Why it failed, if you may read the run."),
      args: z.looseObject({}).optional().describe("Those that it ran with, if they were edited at a later question."),
    })
    .optional()
    .describe("Once it has closed: what became of its call."),
});

export const QUESTION_ROUTES = [
  ...INBOX_ROUTES,
  route({
    method: "GET",
    path: "/v1/questions",
    id: "listQuestions",
    summary: "List the open questions that you may see, oldest first",
    needs: "token",
    query: z.strictObject({
      run: z.string().optional().describe("Only those of this run."),
      yours: z.stringbool().default(false).describe("Only those that you may answer."),
      ...pageKeys,
    }),
    gives: z.array(questionShape),
    handle: ({ engine, caller, query: { yours, ...filter } }) =>
      has(caller, "read") && !yours ? engine.questions(filter) : answerable(engine, caller, filter),
  }),
  route({
    method: "GET",
    path: "/v1/questions/:id",
    id: "getQuestion",
    summary: "Get a question, open or not, with its answers",
    needs: "token",
    gives: viewShape,
    async handle({ engine, caller, param }) {
      const identity = await demandQuestion(engine, caller, param("id"));
      return viewFor(caller, await questionView(engine, param("id"), identity));
    },
  }),
  route({
    method: "POST",
    path: "/v1/questions/:id/answer",
    id: "answerQuestion",
    summary: "Answer a question. Whoever may not read the run gets only its id, workflow and status",
    needs: "token",
    query: waitQuery.extend({
      as: z
        .string()
        .optional()
        .describe("The user that you expect to be signed in as. The request is refused for any other user."),
    }),
    body: answerSchema,
    gives: z.union([runShape, receiptShape]),
    async handle({ engine, caller, param, query, body }) {
      if ((query.as ?? caller.name) !== caller.name)
        throw new HoldfastError("forbidden", `You are signed in as ${caller.name} now, and not as ${query.as}.`);
      chatLimiterOf(engine).checkText(caller, JSON.stringify(body));
      const run = await answerAs(engine, caller, param("id"), body, query.wait);
      return runFor(engine, caller, run);
    },
  }),
  route({
    method: "POST",
    path: "/v1/signals/:correlation",
    id: "sendSignal",
    summary: "Answer the question that has this correlation, or keep the answer for it",
    needs: "signal",
    query: waitQuery,
    body: answerSchema.extend({
      id: z.string().optional().describe("Your id for the event. A repeat does nothing."),
      user: z
        .string()
        .optional()
        .describe("The user whose run it is for. It is needed when runs of several users wait for it."),
    }),
    gives: signalledShape,
    async handle({ engine, caller, param, query: { wait }, body: { id, user, ...answer } }) {
      const options = { id, user, ...identityOf(engine, caller), wait };
      const { status, run } = await engine.signal(param("correlation"), answer, options);
      return { status, run: run && (await runFor(engine, caller, run)) };
    },
  }),
];
