import * as z from "zod";
import { type Question, RUN_STATUSES, type Run, type RunCounts, type Source } from "../../kernel/run.js";
import type { Problem } from "../../plumbing/problem.js";

// What the API gives, for the OpenAPI document. `keysOf` fails to compile when the engine's type gains a key.

export const keysOf = <Of>(shape: Record<keyof Of, z.ZodType>) => z.object(shape);
const any = z.unknown();
const time = z.iso.datetime();
const names = z.array(z.string());

export const questionShape = z
  .looseObject({
    id: z.string(),
    run: z.string(),
    kind: z.enum(["ask", "gate", "unknown-outcome"]),
    path: z.string(),
    question: any.describe("The text of an ask, or `{function, args}`."),
    actions: names.describe("Empty when it takes free text."),
    meanings: z.record(z.string(), z.string()).optional().describe("What each action means."),
    askedAt: time,
    expiresAt: time.nullable(),
    show: any.optional(),
    reason: z.string().optional(),
    schema: z.looseObject({}).optional().describe("The JSON Schema of an ask's value, or of a gate's arguments."),
    argsSchema: z.looseObject({}).optional().describe("That of an unknown outcome's arguments, if any is money."),
    approvers: names.optional(),
    quorum: z.int().optional(),
    approvedBy: names.optional().describe("With a quorum: those whose approvals count."),
    approvalsDue: z.int().optional().describe("With a quorum: how many more people must approve."),
    revision: z.int().optional().describe("With a quorum: how often the call was edited. Send it with an approval."),
    requestedArgs: z.looseObject({}).optional().describe("The arguments first asked for, if they were edited."),
    fixed: names.optional().describe("The arguments that nobody may edit."),
    editable: names.optional().describe("The only arguments that may be edited."),
    correlation: z.string().optional(),
  } satisfies Partial<Record<keyof Question, z.ZodType>>)
  .meta({ id: "Question" });

export const runShape = keysOf<Run>({
  id: z.string(),
  workflow: z.string(),
  status: z.enum(RUN_STATUSES),
  output: any.describe("Null until it has completed."),
  error: z
    .object({
      code: z.string(),
      message: z.string(),
      path: z.string().optional(),
      retryAfter: z.int().optional().describe("The milliseconds that a service asked to be left alone for."),
    })
    .nullable(),
  questions: z.array(questionShape).describe("The open ones, oldest first."),
  waitingFor: z
    .object({ type: z.enum(["session", "queue", "throttle"]), key: z.string(), place: z.int().nullable() })
    .optional()
    .describe("Only while it is queued: for what, and its place from 1."),
  held: z
    .object({ code: z.string(), message: z.string(), path: z.string().optional() })
    .optional()
    .describe("Why the last process to try could not go on with it, such as `code_changed`."),
  usage: z.object({ input: z.int(), output: z.int(), cacheRead: z.int(), cacheWrite: z.int() }).describe("Tokens."),
  cost: z.number().nullable().describe("Of its model calls, in the currency of `prices`. Null if any had no price."),
  undo: z
    .object({
      undone: names.describe("In the order in which they were undone."),
      standing: names.describe("Done, and not undone."),
      unknown: names.describe("Calls that were cut off, and may have taken effect."),
      truncated: z.literal(true).optional().describe("A list was cut short at 100 paths."),
      owed: z.literal(true).optional().describe("The run has failed and has a pending undo, so it is not pruned."),
    })
    .optional()
    .describe("The paths of the steps that have an undo, once the run has failed, been cancelled or begun to undo."),
  sources: z
    .array(
      keysOf<Source>({
        file: z.string(),
        title: z.string().optional(),
        page: z.int().optional(),
        line: z.int().optional(),
        collection: z.string().optional(),
      }),
    )
    .optional()
    .describe("The places in documents that its agents answered from, once it has completed. At most 100."),
  failedItems: z.int().optional().describe("Present if it completed without some items, by `on_item_error: continue`."),
  user: z.string().nullable(),
  session: z.string().nullable(),
  labels: z.record(z.string(), z.string()),
  parent: z.string().nullable().describe("The run that it was forked from."),
  startedAt: time,
  updatedAt: time,
}).meta({ id: "Run" });

export const listedRunShape = runShape
  .extend({
    outputOmitted: z.literal(true).optional().describe("The list left its output out. Get the run to have it."),
  })
  .meta({ id: "ListedRun" });

export const receiptShape = runShape.pick({ id: true, workflow: true, status: true });

export const countsShape = keysOf<RunCounts>({
  running: z.int(),
  waiting: z.int(),
  completed: z.int(),
  failed: z.int(),
  cancelled: z.int(),
}).meta({ id: "RunCounts" });

const problemShape = keysOf<Problem>({
  file: z.string(),
  line: z.int(),
  column: z.int(),
  code: z.string(),
  severity: z.enum(["error", "warning"]),
  message: z.string(),
  hint: z.string(),
  frame: z.string().optional(),
}).meta({ id: "Problem" });

export const checkShape = z.object({ ok: z.boolean(), problems: z.array(problemShape) }).meta({ id: "Check" });

export const graphShape = z
  .looseObject({
    name: z.string(),
    description: z.string().nullable(),
    inputs: z.record(z.string(), z.looseObject({})).describe("The JSON Schema of each input."),
    nodes: z.array(z.looseObject({ id: z.string(), kind: z.string(), parent: z.string().nullable() })),
    edges: z.array(z.looseObject({ from: z.string(), to: z.string(), outcomes: names, again: z.boolean() })),
  })
  .meta({ id: "Graph" });

export const workflowShape = graphShape
  .extend({
    file: z.string(),
    runnable: z.boolean().describe("Some version of it has had no error."),
    problems: z.array(problemShape).describe("Those of its files as they are now."),
    blocked: z.string().nullable().describe("Why this server would refuse to start it, such as a model with no key."),
    triggers: z.array(z.looseObject({ name: z.string(), kind: z.enum(["cron", "webhook"]) })),
  })
  .meta({ id: "Workflow" });

export const signalledShape = z
  .object({ status: z.enum(["used", "kept", "duplicate"]), run: z.union([runShape, receiptShape]).nullable() })
  .meta({ id: "Signalled" });

export const refusalShape = z
  .object({
    error: z.object({
      code: z.string(),
      message: z.string(),
      issues: z
        .array(z.object({ trail: z.array(z.union([z.string(), z.int()])), message: z.string() }))
        .optional()
        .describe("What is wrong with each part of an answer's `value` or `args`."),
      run: z.string().optional(),
    }),
    problems: z.array(problemShape).optional(),
  })
  .meta({ id: "Refusal" });

/** MCP's own refusals are JSON-RPC's. */
export const rpcErrorShape = z
  .looseObject({ jsonrpc: z.literal("2.0"), error: z.looseObject({ code: z.int(), message: z.string() }) })
  .meta({ id: "JsonRpcError" });

export const sentEventShape = z
  .object({ data: z.string(), id: z.string().optional(), event: z.string().optional(), retry: z.int().optional() })
  .meta({ id: "ServerSentEvent", description: "Each message of a stream." });
