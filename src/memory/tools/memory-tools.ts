import * as z from "zod";
import { asText } from "../../plumbing/json.js";
import { suggest } from "../../plumbing/suggest.js";
import { builtin, type Site, writtenArgument } from "../../tools/builtin/builtin.js";
import type { Source } from "../../tools/call/binding.js";
import { Worded } from "../../tools/call/reply.js";
import { refused } from "../../tools/refused.js";
import type { Frame } from "../../workflow/run/frame.js";
import { LONGEST_NAME } from "../artifacts/artifacts.js";
import { currentAgentOf } from "../current-agent.js";
import { LONGEST_MEMORY, MOST_HITS } from "../memories.js";
import { collectionsKey, DEFAULT_HITS, retentionKeys } from "../memory-settings.js";
import { recordScope } from "../scopes.js";
import type { MemoryStores } from "../stores.js";
import { hitsText, userIn } from "./hits.js";
import { artifactsOf } from "./run-artifacts.js";

const agentKey = {
  agent: z.string().min(1).optional().describe("Whose it is. Default: the agent that calls the tool."),
};

function needsAgent({ name, use }: Site): Source["fault"] {
  if (use.by === "model" || typeof use.written === "string" || writtenArgument(use, "agent") !== undefined)
    return undefined;
  return [`${name} works for one agent, and this step names none.`, 'Add "agent" under "with".'];
}

function agentIn(frame: Frame, given: string | undefined): string {
  const agent = given ?? currentAgentOf(frame)?.agent;
  if (agent === undefined) throw refused("bad_arguments", 'This tool needs "agent".');
  return agent;
}

const memorySchema = z.object({
  id: z.string(),
  text: z.string(),
  tags: z.array(z.string()),
  at: z.string(),
  source: z.string().optional(),
  title: z.string().optional(),
  headings: z.array(z.string()).optional(),
  page: z.int().optional(),
  line: z.int().optional(),
  collection: z.string().optional(),
});

export const remember = (memoryStores: MemoryStores) =>
  builtin({
    name: "remember",
    description: "Stores one fact for later conversations with this user. Write it so that it makes sense by itself.",
    input: z.strictObject({
      text: z.string().min(1).max(LONGEST_MEMORY).describe("The fact."),
      tags: z.array(z.string().max(100)).max(20).optional().describe("More words to find it by."),
      ...agentKey,
      ...retentionKeys,
    }),
    reserved: ["agent", "retention", "max_entries"],
    output: memorySchema,
    idempotent: true,
    fault: needsAgent,
    async run({ text, tags, agent, ...given }, { frame, context }) {
      const { retention, max_entries: most } = { ...currentAgentOf(frame), ...given };
      const scope = { agent: agentIn(frame, agent), ...userIn(frame) };
      const memories = await memoryStores.memories(frame.execution.store);
      if (retention === "session") {
        const { id, journal, store } = frame.execution;
        const { user, session } = journal.started;
        await recordScope(store.database, session === undefined ? { user, run: id } : { user, session });
      }
      const memory = await memories.add(
        retention === "session" ? scope : { ...scope, session: undefined },
        { text, tags, most, lifetime: typeof retention === "number" ? retention : undefined },
        context.signal,
      );
      return new Worded(memory, "Remembered.");
    },
  });

export const recall = (memoryStores: MemoryStores) =>
  builtin({
    name: "recall",
    description: "Searches what you remembered about this user, and the documents that you were given.",
    input: z.strictObject({
      query: z.string().min(1).describe("What to look for."),
      limit: z.int().positive().max(MOST_HITS).default(DEFAULT_HITS).describe("The most hits."),
      ...agentKey,
      ...collectionsKey,
    }),
    reserved: ["agent", "collections"],
    output: z.array(memorySchema),
    idempotent: true,
    fault: (site) => (writtenArgument(site.use, "collections") === undefined ? needsAgent(site) : undefined),
    async run({ query, limit, ...given }, { frame, context }) {
      const { agent, collections = [] } = { ...currentAgentOf(frame), ...given };
      const scope = { agent: collections.length > 0 ? agent : agentIn(frame, agent), collections, ...userIn(frame) };
      const hits = await memoryStores.recall(frame.execution.store, scope, query, limit, context.signal);
      return new Worded(hits, hitsText(hits) || "Nothing was found.");
    },
  });

const nameKey = { name: z.string().min(1).max(LONGEST_NAME).describe("The artifact's name.") };
const artifactSchema = z.object({
  name: z.string(),
  type: z.enum(["text", "json", "bytes"]),
  size: z.int(),
  hash: z.string(),
});

export const saveArtifact = (memoryStores: MemoryStores) =>
  builtin({
    name: "save_artifact",
    description: "Saves a piece of work under a name, for the rest of this conversation. It replaces any of that name.",
    input: z.strictObject({
      ...nameKey,
      content: z.unknown().optional().describe("Text, or any JSON value."),
      base64: z.base64().optional().describe("Bytes, in the place of content."),
    }),
    output: artifactSchema,
    idempotent: true,
    async run({ name, content, base64 }, { frame }) {
      if ((content === undefined) === (base64 === undefined))
        throw refused("bad_arguments", 'save_artifact takes either "content" or "base64".');
      const value = base64 === undefined ? content : Buffer.from(base64, "base64");
      return (await artifactsOf(frame.execution, memoryStores, "artifacts")).put(name, value);
    },
  });

export const readArtifact = (memoryStores: MemoryStores) =>
  builtin({
    name: "read_artifact",
    description: "Reads an artifact that was saved in this conversation.",
    input: z.strictObject(nameKey),
    output: z.unknown(),
    idempotent: true,
    async run({ name }, { frame }) {
      const artifacts = await artifactsOf(frame.execution, memoryStores, "artifacts");
      const content = await artifacts.get(name);
      if (content instanceof Uint8Array)
        return new Worded(
          { base64: Buffer.from(content).toString("base64") },
          `(${content.length} bytes that are not text)`,
        );
      if (content !== undefined) return content;
      const names = (await artifacts.list()).map((artifact) => artifact.name);
      throw refused("unknown_artifact", `There is no artifact "${name}". ${suggest(name, names)}`);
    },
  });

export const listArtifacts = (memoryStores: MemoryStores) =>
  builtin({
    name: "list_artifacts",
    description: "Lists the artifacts that were saved in this conversation.",
    input: z.strictObject({}),
    output: z.array(artifactSchema),
    idempotent: true,
    async run(_args, { frame }) {
      const found = await (await artifactsOf(frame.execution, memoryStores, "artifacts")).list();
      return new Worded(
        found,
        found.map(({ name, type, size }) => `${name} (${type}, ${size} bytes)`).join("\n") || "(none)",
      );
    },
  });

/** It is replaced and never added to, so a call that is repeated after a crash does no harm. */
export const scratchpad = (memoryStores: MemoryStores) =>
  builtin({
    name: "scratchpad",
    description: "Your own working notes for this conversation. Give text to replace them, or nothing to read them.",
    input: z.strictObject({ text: z.string().optional().describe("The whole of the new notes."), ...agentKey }),
    reserved: ["agent"],
    output: z.string(),
    idempotent: true,
    fault: needsAgent,
    async run({ text, agent }, { frame }) {
      const scratchpads = await artifactsOf(frame.execution, memoryStores, "scratchpads");
      const name = agentIn(frame, agent);
      if (text === undefined) {
        const content = (await scratchpads.get(name)) ?? "";
        return content instanceof Uint8Array ? "" : asText(content);
      }
      await scratchpads.put(name, text);
      return new Worded(text, "Saved.");
    },
  });
