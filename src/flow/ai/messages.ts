// The messages of a request, as the journal records them. The AI SDK makes them all anew for each request, and user code
// may change any of them. So each is compared with the one that had its place, and only a new one is copied and hashed.
import { FILE_SIZE } from "../../agent/context/compaction.js";
import { digestOf } from "../../kernel/journal/digest.js";
import type { Message } from "../../models/model.js";
import { hashOf } from "../../plumbing/hash.js";
import { isPlain, type Json, sameJson, sizeOf, toJson } from "../../plumbing/json.js";

interface Recorded {
  readonly json: Json;
  /** Of the message that it was made from. */
  readonly leaves: readonly unknown[];
  /** These two stand for it and all before it. */
  readonly digest: string;
  readonly size: number;
}

export class RecordedMessages {
  /** How many it begins with that the request before it began with. */
  readonly shared: number;
  readonly #all: Recorded[] = [];

  constructor(messages: readonly Message[], before?: RecordedMessages) {
    const earlier = before ? before.#all : [];
    let shared = 0;
    for (const message of messages) {
      const index = this.#all.length;
      const old = earlier[index];
      const unchanged = old !== undefined && hasLeaves(message, old.leaves);
      const json = unchanged ? old.json : recordedMessage(message);
      const leaves = unchanged ? old.leaves : leavesOf(message);
      if (old && shared === index && sameJson(json, old.json)) {
        shared++;
        this.#all.push(unchanged ? old : { ...old, leaves });
      } else {
        const size = this.size + sizeOf(json) + filesIn(message) * FILE_SIZE;
        this.#all.push({ json, leaves, digest: digestOf([this.digest, json]), size });
      }
    }
    this.shared = shared;
  }

  /** Those after the shared ones. */
  get added(): Json[] {
    return this.#all.slice(this.shared).map(({ json }) => json);
  }

  get digest(): string {
    return this.#all.at(-1)?.digest ?? "";
  }

  /** About how many characters they count as. */
  get size(): number {
    return this.#all.at(-1)?.size ?? 0;
  }
}

function filesIn({ role, content }: Message): number {
  return role === "user" ? content.filter(({ type }) => type === "file").length : 0;
}

/** A file's `data` becomes the hash of its content. */
function recordedMessage({ role, content }: Message): Json {
  const recordedPart = (part: Exclude<Message["content"], string>[number]): unknown => {
    const { providerOptions: _options, ...rest } = part;
    if (rest.type !== "file" || !(typeof rest.data === "string" || rest.data instanceof Uint8Array)) return rest;
    return { ...rest, data: `sha256:${hashOf(rest.data)}` };
  };
  const parts = typeof content === "string" ? content : content.map(recordedPart);
  return toJson({ role, content: parts }, "The message", { convert: String });
}

const [LIST, OBJECT, END] = [Symbol(), Symbol(), Symbol()];

/** Visits the keys, the values and the brackets of a value in order, until `visit` gives false. */
function everyLeaf(value: unknown, visit: (leaf: unknown) => boolean): boolean {
  if (typeof value !== "object" || value === null || value instanceof Uint8Array) return visit(value);
  if (Array.isArray(value)) return visit(LIST) && value.every((item) => everyLeaf(item, visit)) && visit(END);
  // An instance of a class may have changed inside, and NaN equals nothing.
  if (!isPlain(value)) return visit(Number.NaN);
  if (!visit(OBJECT)) return false;
  for (const key in value) if (!visit(key) || !everyLeaf(value[key], visit)) return false;
  return visit(END);
}

function leavesOf(message: Message): unknown[] {
  const leaves: unknown[] = [];
  everyLeaf(message, (leaf) => leaves.push(leaf) > 0);
  return leaves;
}

/** The texts and files of an unchanged message are the same in memory, so their length costs nothing. */
function hasLeaves(message: Message, leaves: readonly unknown[]): boolean {
  let next = 0;
  return everyLeaf(message, (leaf) => leaf === leaves[next++]);
}
