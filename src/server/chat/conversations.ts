// A user's chats: listing, loading, following and stopping them. Every route sees only its caller's own.
import * as z from "zod";
import { demand, has } from "../../client/access/roles.js";
import { demandRun, noSuch } from "../../client/access/rules.js";
import type { Engine } from "../../client/engine.js";
import { takesFiles } from "../../client/runs/files.js";
import type { EventOf } from "../../events/event.js";
import { RUN_STATUSES, type Run } from "../../kernel/run.js";
import { inGroups } from "../../plumbing/pages.js";
import { publicUrl } from "../../questions/links.js";
import { messageIn } from "../../sessions/history.js";
import { DEFAULT_BODY_LIMIT } from "../http/body.js";
import { PRIVATE } from "../http/response.js";
import { type Exchange, pageKeys, type Route, route } from "../http/route.js";
import { type ChatTarget, findTarget, targetsOf } from "./chat-targets.js";
import { messageSchema, UI_CHAT_ROUTE } from "./ui-chat.js";
import { MessageBuilder, messageIdOf, type UiMessage } from "./ui-message.js";
import { chunksFor, type Reader, sdkKeys, turnAfter, uiStream } from "./ui-stream.js";
import type { ChatView, PartnerView, TranscriptView } from "./views.js";

/** The size of a page, unless the client asks for another. */
const EXCHANGES_AT_ONCE = 50;

const partnerShape = z.object({
  name: z.string(),
  kind: z.enum(["agent", "workflow"]),
  description: z.string().nullable(),
  files: z.boolean().describe("A message to it may have images and PDFs."),
  bodyLimit: z.int().describe("The most bytes in the request that sends one."),
  errors: z
    .array(z.string())
    .describe("Those in its files, which leave an earlier version in use. Only for whoever may see workflows."),
} satisfies Record<keyof PartnerView, z.ZodType>);

const chatShape = z.object({
  id: z.string(),
  title: z.string().describe("The start of its first message."),
  messages: z.int().describe("How many the user has sent."),
  status: z.enum(RUN_STATUSES).describe("Of the run of its newest message."),
  startedAt: z.iso.datetime(),
  updatedAt: z.iso.datetime(),
} satisfies Record<keyof ChatView, z.ZodType>);

const transcriptShape = z.object({
  id: z.string(),
  messages: z.array(messageSchema).describe("The AI SDK's UI messages, oldest first."),
  earlier: z.string().nullable().describe("Give it as `before` for the messages before these. Null if there are none."),
} satisfies Record<keyof TranscriptView, z.ZodType>);

type Call = Exchange & Pick<Reader, "caller">;

/** The caller's runs in the chat that the path names, newest first. */
function runsOf({ engine, caller, param }: Call, target: ChatTarget, limit: number, after?: string): Promise<Run[]> {
  return engine.list({
    user: caller.name,
    session: param("id"),
    workflow: target.workflow,
    outputs: false,
    limit,
    after,
  });
}

function targetOf({ engine, caller, param }: Call): Promise<ChatTarget> {
  return findTarget(engine, caller, param("name"));
}

export const CHAT_ROUTES: readonly Route[] = [
  UI_CHAT_ROUTE,
  route({
    method: "GET",
    path: "/v1/chats",
    id: "listChatPartners",
    summary: "List the agents and workflows that you can talk to",
    needs: "chat",
    gives: z.array(partnerShape),
    handle: async ({ engine, caller }): Promise<PartnerView[]> =>
      (await targetsOf(engine, caller)).map(({ name, kind, description, version, errors }) => ({
        name,
        kind,
        description,
        files: takesFiles(version.program),
        bodyLimit: engine.project.settings.server?.body_limit ?? DEFAULT_BODY_LIMIT,
        errors: has(caller, "browse") ? errors.map(({ file, line, message }) => `${file}:${line}: ${message}`) : [],
      })),
  }),
  route({
    method: "GET",
    path: "/v1/chats/:name",
    id: "listChats",
    summary: "List your chats with an agent or a workflow, with the most recently used first",
    needs: "chat",
    query: z.strictObject(pageKeys),
    gives: z.array(chatShape),
    async handle(call): Promise<ChatView[]> {
      const { workflow, input } = await targetOf(call);
      const sessions = await call.engine.sessions.list({ ...call.query, user: call.caller.name, workflow, input });
      return sessions.map(({ session, workflow: _, ...rest }) => ({ id: session, ...rest }));
    },
  }),
  route({
    method: "GET",
    path: "/v1/chats/:name/:id",
    id: "getChat",
    summary: "Get the newest messages of a chat of yours, for useChat. One that has not begun has none",
    needs: "chat",
    query: z.strictObject({
      ...sdkKeys,
      limit: z.coerce
        .number()
        .int()
        .min(1)
        .max(200)
        .default(EXCHANGES_AT_ONCE)
        .describe("The most messages of the user's to give."),
      before: z.string().optional().describe("The `earlier` of the page after this one."),
    }),
    gives: transcriptShape,
    async handle(call): Promise<TranscriptView> {
      const { limit, before } = call.query;
      const target = await targetOf(call);
      const found = await runsOf(call, target, limit + 1, before);
      const runs = found.slice(0, limit);
      const messages: UiMessage[] = [];
      const read = (run: Run) => {
        // A client that resumes the stream is sent the whole of that reply, and some would then have it twice.
        const streams = before === undefined && run === runs[0] && run.status === "running";
        return Promise.all([run, openingOf(call, target, run.id), streams ? undefined : replyOf(call, run)]);
      };
      for await (const [run, { sent, into }, reply] of inGroups(runs.toReversed(), read, EXCHANGES_AT_ONCE)) {
        // A message that steered an earlier run comes before the reply that they share.
        const shared = into === undefined ? -1 : messages.findLastIndex(({ id }) => id === into);
        if (into !== undefined && shared >= 0) {
          messages.splice(shared, 0, { ...sent, metadata: { run: run.id, steered: into } });
          continue;
        }
        messages.push(sent);
        if (reply) messages.push(reply);
      }
      return { id: call.param("id"), messages, earlier: found.length > limit ? (runs.at(-1)?.id ?? null) : null };
    },
  }),
  route({
    method: "GET",
    path: "/v1/chats/:name/:id/stream",
    id: "resumeChat",
    summary: "Stream the reply that is being written in a chat of yours, from its start, for useChat's resume",
    needs: "chat",
    query: z.strictObject(sdkKeys),
    streams: true,
    empty: { 204: "No reply is being written." },
    async handle(call) {
      const [run] = await runsOf(call, await targetOf(call), 1);
      if (run?.status === "running") return uiStream(call, turnAfter(call.engine, run.id, 0));
      return new Response(null, { status: 204, headers: PRIVATE });
    },
  }),
  route({
    method: "POST",
    path: "/v1/chats/:name/:id/stop",
    id: "stopChat",
    summary: "Cancel the unfinished runs of a chat of yours. What a reply has written so far stays",
    needs: "chat",
    gives: z.object({ stopped: z.array(z.string()).describe("The ids of those runs.") }),
    async handle(call) {
      const { workflow } = await targetOf(call);
      const runs = await call.engine.sessions.stop(call.param("id"), { user: call.caller.name, workflow });
      return { stopped: runs.map(({ id }) => id) };
    },
  }),
  route({
    method: "GET",
    path: "/v1/runs/:id/files/:index",
    id: "getRunFile",
    summary: "Get an image or a PDF that was attached to a run's message, by its position from 0",
    needs: "token",
    givesFile: true,
    async handle({ engine, caller, param }) {
      if (!has(caller, "read")) demand(caller, "chat");
      await demandRun(engine, caller, param("id"), "read");
      const { name, mediaType, data } = await engine.sessions.file(param("id"), Number(param("index")));
      // It is a stranger's file, so no browser may show it as a page of this site.
      const headers = {
        "content-type": mediaType,
        "content-disposition": `attachment; filename*=UTF-8''${headerText(name)}`,
        "content-security-policy": "sandbox",
      };
      return new Response(data, { headers: { ...PRIVATE, ...headers } });
    },
  }),
];

function headerText(name: string): string {
  return [...Buffer.from(name)].map((byte) => `%${byte.toString(16).padStart(2, "0")}`).join("");
}

/** The user's message that began a run, and the earlier run that it was steered into, if any. */
async function openingOf(call: Call, target: ChatTarget, run: string) {
  let sent: UiMessage | undefined;
  let into: string | undefined;
  for await (const event of call.engine.events(run, { live: false })) {
    if (event.type === "run.started") sent ??= messageOf(call, target, event);
    if (event.type === "session.steered") into = event.into;
    if (into !== undefined || event.type === "step.started") break;
  }
  if (!sent) throw noSuch("run");
  return { sent, into };
}

function messageOf({ engine, request }: Call, { input }: ChatTarget, started: EventOf<"run.started">): UiMessage {
  const { run } = started;
  const files = (started.files ?? []).map(({ name, mediaType }, index) => ({
    type: "file",
    mediaType,
    filename: name,
    url: `${rootOf(engine, request)}/v1/runs/${encodeURIComponent(run)}/files/${index}`,
  }));
  const text = messageIn(started.inputs, input);
  const parts = text === "" && files.length > 0 ? files : [...files, { type: "text", text }];
  return { id: messageIdOf(run), role: "user", parts, metadata: { run } };
}

function rootOf(engine: Engine, { url }: Request): string {
  return publicUrl(engine.project) ?? url.replace(/\/v1\/chats\/[^/]+\/[^/?]+(\?.*)?$/, "");
}

async function replyOf(reader: Reader, run: Run): Promise<UiMessage> {
  const builder = new MessageBuilder(run.id);
  for await (const chunk of chunksFor(reader, { id: run.id, after: 0, settled: async () => run })) builder.add(chunk);
  return builder.message;
}
