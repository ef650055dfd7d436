import type { Question, Run } from "../../kernel/run.js";
import type { Json } from "../../plumbing/json.js";
import type { QuestionStatus } from "../../questions/answers.js";
import { fillSpots, secretSpots } from "../../tools/secrets/marker.js";
import type { CallOutcome } from "../inbox/outcomes.js";
import { type Caller, has } from "./roles.js";

/**
 * How much of a project's insides a reply may show. An `operator` can read workflows anyway. An `approver` knows who else
 * approves. The `public` is a customer or another company's server, and is told only about its own request.
 */
export type Audience = "operator" | "approver" | "public";

export function audienceOf(caller: Caller): Audience {
  if (has(caller, "browse")) return "operator";
  return has(caller, "chat") ? "public" : "approver";
}

/** Whether the public is shown each field of a question that it may answer. A new field does not compile until it is here. */
const PUBLIC_FIELDS: Readonly<Record<keyof Question, boolean>> = {
  id: true,
  run: true,
  kind: true,
  path: true,
  question: true,
  actions: true,
  askedAt: true,
  expiresAt: true,
  show: true,
  schema: true,
  argsSchema: true,
  meanings: true,
  reason: true,
  fixed: true,
  editable: true,
  requestedArgs: false,
  revision: true,
  approvalsDue: true,
  approvedBy: false,
  freeText: true,
  blank: true,
  default: true,
  quorum: true,
  answerTtl: true,
  approvers: false,
  correlation: false,
  tags: false,
  remind: false,
};

/** A question as a caller who may see it is shown it. */
export function questionFor(caller: Caller, question: Question): Question {
  if (audienceOf(caller) !== "public") return question;
  const { id, run, kind, path, actions, askedAt, expiresAt } = question;
  // The reason for asking again names whoever answered before.
  const alone = (question.approvers?.length ?? 1) === 1;
  const shown: Readonly<Record<string, boolean>> = { ...PUBLIC_FIELDS, reason: alone };
  const fields = Object.fromEntries(Object.entries(question).filter(([field]) => shown[field]));
  return {
    id,
    run,
    kind,
    path,
    actions,
    askedAt,
    expiresAt,
    ...fields,
    question: withoutSecretNames(question.question),
  };
}

function withoutSecretNames(value: Json): Json {
  return fillSpots(value, secretSpots(value), () => "[secret]");
}

/** What is left of a run for someone who may answer it but not read it. */
export type Receipt = Pick<Run, "id" | "workflow" | "status">;

export function receiptOf({ id, workflow, status }: Run): Receipt {
  return { id, workflow, status };
}

export interface QuestionView extends QuestionStatus {
  readonly workflow: string;
  /** Whether the caller may answer it. */
  readonly yours: boolean;
  /** Once it has closed: what became of its call. */
  readonly outcome?: CallOutcome | undefined;
}

/** The public is shown no answer but its own. A call's error may name a host or quote a service, so it goes with the run. */
export function viewFor(caller: Caller, view: QuestionView): QuestionView {
  const { workflow, state, decisions, yours, outcome } = view;
  if (has(caller, "read")) return view;
  if (audienceOf(caller) !== "public") return { ...view, outcome: outcome && { ...outcome, error: undefined } };
  const own = decisions
    .filter(({ by }) => by === caller.name)
    .map(({ approvedBy: _others, requestedArgs: _before, approvedArgs: _after, ...decision }) => decision);
  return {
    ...questionFor(caller, view),
    workflow,
    state,
    decisions: own,
    yours,
    outcome: outcome && { status: outcome.status },
  };
}
