// The message that the AI SDK's `useChat` sends.
import * as z from "zod";
import type { Caller } from "../../client/access/roles.js";
import { noSuch, startOf } from "../../client/access/rules.js";
import type { Engine } from "../../client/engine.js";
import type { GivenFile } from "../../client/options.js";
import { bytesOf } from "../../client/runs/files.js";
import { hasEnded } from "../../kernel/store.js";
import { HoldfastError, ignoring } from "../../plumbing/errors.js";
import { hashOf } from "../../plumbing/hash.js";
import { route } from "../http/route.js";
import { type ChatTarget, chatRunId, findTarget } from "./chat-targets.js";
import { chatLimiterOf } from "./limits.js";
import { messageIdOf } from "./ui-message.js";
import { sdkKeys, type Turn, turnAfter, uiStream } from "./ui-stream.js";

const metadataSchema = z.looseObject({ run: z.string(), seq: z.int().nonnegative().default(0) });

const partSchema = z.looseObject({
  type: z.string(),
  text: z.string().optional(),
  url: z.string().optional().describe("Of a `file` part: a `data:` URL with an image or a PDF."),
  filename: z.string().optional(),
});

export const messageSchema = z.looseObject({
  id: z.string(),
  role: z.string(),
  parts: z.array(partSchema),
  metadata: z.unknown().optional(),
});

const requestSchema = z.strictObject({
  id: z.string().min(1).max(200).describe("The chat's id, which is the session's."),
  messages: z.array(messageSchema).min(1).describe("Only the last one is read. The history is the session's own."),
  trigger: z
    .string()
    .optional()
    .describe("`regenerate-message` starts another run for the same message, once that has ended."),
  messageId: z.string().nullish().describe("The message that the client replaces. The session's history keeps it."),
});

/** One user's chat with one agent or workflow. */
interface Chat {
  readonly engine: Engine;
  readonly caller: Caller;
  readonly target: ChatTarget;
  readonly session: string;
}

export const UI_CHAT_ROUTE = route({
  method: "POST",
  path: "/v1/chats/:name",
  id: "chat",
  summary: "Talk to an agent or a workflow, in the format of the AI SDK's useChat",
  needs: "chat",
  query: z.strictObject(sdkKeys),
  body: requestSchema,
  streams: true,
  async handle(call) {
    const { engine, caller, body } = call;
    const target = await findTarget(engine, caller, call.param("name"));
    return uiStream(call, await turnOf({ engine, caller, target, session: body.id }, body));
  },
});

/** Nothing that a client says about approvals or tools is read. A message of ours only says which run to go on showing. */
async function turnOf(chat: Chat, request: z.output<typeof requestSchema>): Promise<Turn> {
  const { engine, caller, target, session } = chat;
  const last = request.messages.at(-1);
  const known = metadataSchema.safeParse(last?.metadata).data;
  if (last?.role !== "user") {
    if (!known)
      throw new HoldfastError("bad_request", "The last message must be the user's, or one that this server sent.");
    return turnAfter(engine, await ownRun(chat, known.run), known.seq);
  }
  const regenerates = request.trigger === "regenerate-message";
  const loaded = known && last.id === messageIdOf(known.run) ? await ownRun(chat, known.run) : undefined;
  const { text, files } = await contentOf(chat, last.parts);
  const first = loaded ?? chatRunId(caller, target, session, last.id, text, ...files.map(({ data }) => hashOf(data)));
  // A page's retry button regenerates too. While the message's run goes on, it must not start the same work again.
  const earlier = regenerates && (await engine.get(first).catch(ignoring("unknown_run")));
  const sent = earlier && hasEnded(earlier.status) ? undefined : first;
  if (loaded !== undefined && sent === loaded) return turnAfter(engine, loaded, 0);

  const inputs = { [target.input]: text };
  const options = { session, user: caller.name };
  const { id } = await chatLimiterOf(engine).send(caller, { target, id: sent, text, files }, () =>
    engine.start(target.version, inputs, { ...options, id: sent, files }),
  );
  return { id, after: 0, settled: () => engine.run(target.version, inputs, { ...options, id }) };
}

/** A run of another user, chat or agent was never meant for this stream. */
async function ownRun({ engine, caller, target, session }: Chat, run: string): Promise<string> {
  const started = await startOf(engine, run);
  if (started?.user === caller.name && started.session === session && started.workflow === target.workflow) return run;
  throw noSuch("run");
}

const KEPT_FILE = /\/v1\/runs\/([^/]+)\/files\/(\d+)$/;

async function contentOf(
  chat: Chat,
  parts: readonly z.output<typeof partSchema>[],
): Promise<{ text: string; files: (GivenFile & { readonly data: Uint8Array })[] }> {
  const texts: string[] = [];
  const files = [];
  for (const { type, text = "", url = "", filename: name } of parts) {
    const [, run, index] = (!url.startsWith("data:") && KEPT_FILE.exec(url)) || [];
    if (type === "text") texts.push(text);
    else if (type !== "file") throw new HoldfastError("bad_request", "A message can hold only text and files.");
    else if (run === undefined) files.push({ name, data: bytesOf(name ?? "a file", url) });
    // A message that was loaded names its files by their addresses here.
    else files.push(await chat.engine.sessions.file(await ownRun(chat, decoded(run)), Number(index)));
  }
  return { text: texts.join("\n"), files };
}

function decoded(part: string): string {
  return new URLSearchParams(`part=${part}`).get("part") ?? "";
}
