// The images and PDFs that come with a message. The journal names them, and the store keeps their bytes once.
import { attachmentOf } from "../../agent/context/attachments.js";
import type { Attachment } from "../../kernel/run.js";
import type { Store } from "../../kernel/store.js";
import { HoldfastError } from "../../plumbing/errors.js";
import { clip, isList, isObject, type Json } from "../../plumbing/json.js";
import { startOf } from "../../questions/approvers.js";
import type { Runner } from "../../worker/runner.js";
import type { Program } from "../../workflow/run/program.js";
import type { GivenFile } from "../options.js";

const MOST_FILES = 20;
const LONGEST_NAME = 200;

/** The files of a run that is about to start. */
interface Attached {
  readonly files: readonly Attachment[];
  /** Comes before the run's start, so that whoever finds the run finds its files. */
  keep(store: Store): Promise<void>;
  /** Lets go of the files, unless the run has started after all. It never rejects. */
  abandon(store: Store): Promise<void>;
}

/** Checks the files of the run `id`. `program` is left out if that run exists. */
export function attachedTo(id: string, given: readonly GivenFile[], program?: Program): Attached | undefined {
  if (!Array.isArray(given)) throw unfit('"files" must be a list of { name, data }.');
  if (given.length === 0) return undefined;
  if (given.length > MOST_FILES) throw unfit(`A message can have ${MOST_FILES} files, and this has ${given.length}.`);
  if (program && !takesFiles(program))
    throw unfit(`${program.plan.name} takes no files: none of its prompt steps has "history: session".`);
  const limit = program && (program.plan.limits.value ?? program.limits.value);
  const read = given.map((file: GivenFile, index) => {
    const name = clip(String(file?.name || `file-${index + 1}`), LONGEST_NAME);
    const content = bytesOf(name, file?.data);
    if (limit !== undefined && content.length > limit)
      throw new HoldfastError(
        "limit_value",
        `${name} is larger than limits.value (${limit} bytes). Send a smaller file.`,
      );
    return { file: attachmentOf(name, content), content };
  });
  return {
    files: read.map(({ file }) => file),
    async keep(store) {
      for (const { file, content } of read) await store.keepContent(id, file.hash, content);
    },
    async abandon({ database }) {
      const statement =
        "DELETE FROM main.content_uses WHERE run = ? AND NOT EXISTS (SELECT 1 FROM main.runs WHERE id = ?)";
      // If the store is down, a prune does it.
      await database.write(statement, [id, id]).catch(() => {});
    },
  };
}

/** Whether some step may be sent them. Nothing tells what a workflow in code will do. */
export function takesFiles({ definition }: Pick<Program, "definition">): boolean {
  const speaks = (value: Json): boolean =>
    isList(value)
      ? value.some(speaks)
      : isObject(value) && (("prompt" in value && value.history === "session") || Object.values(value).some(speaks));
  return definition.code !== undefined || speaks(definition.documents);
}

export function bytesOf(name: string, data: unknown): Uint8Array {
  if (data instanceof Uint8Array) return data;
  const base64 = typeof data === "string" ? data.replace(/^data:[^,]*;base64,/, "") : undefined;
  if (base64 !== undefined && !/[^\w\s+/=-]/.test(base64)) return Buffer.from(base64, "base64");
  throw unfit(`Send the content of ${name} as bytes, in base64, or as a data: URL. No address or path is read.`);
}

function unfit(message: string): HoldfastError {
  return new HoldfastError("bad_attachment", message);
}

export async function fileOf(runner: Runner, run: string, index: number): Promise<Attachment & { data: Uint8Array }> {
  await runner.stored(run);
  const file = (await startOf(runner.store, run))?.files?.[index];
  const data = file && (await runner.store.content(file.hash));
  if (!file || !data) throw new HoldfastError("not_found", `The message of the run ${run} has no file ${index}.`);
  return { ...file, data };
}
