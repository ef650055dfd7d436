/** What can be left out of a round. Without its `calls`, a round tells of them and of their results in plain text. */
export type Omission = "reasoning" | "files" | "calls" | "results";

interface Repair {
  readonly omit: readonly Omission[];
  /** It changes the newest round only. */
  readonly newest?: true;
  /** The tasks before this one are left out. Their calls are listed with their arguments, or only counted. */
  readonly earlier?: "listed" | "counted";
  /** What was done, for the warning. */
  readonly done: string;
}

/**
 * The ways to repair a conversation that a model refuses, from the smallest loss to the largest. None depends on what
 * the refusal says, so they also work for a cause that is not known yet. None touches the task in hand, or hides from
 * the model a call that it has made for that task.
 *
 * Reasoning goes with any change to an old round, because a vendor may have signed it together with all before it.
 * Journals hold these names.
 */
export const REPAIRS = {
  reasoning: { omit: ["reasoning"], done: "its earlier reasoning is left out" },
  newest_files: { omit: ["files"], newest: true, done: "the files of its last tool calls are left out" },
  files: { omit: ["reasoning", "files"], done: "earlier files are left out" },
  calls: { omit: ["reasoning", "files", "calls"], done: "its earlier tool calls are sent as plain text" },
  newest_results: { omit: ["files", "results"], newest: true, done: "the results of its last tool calls are left out" },
  earlier: {
    omit: ["reasoning", "files", "calls"],
    earlier: "listed",
    done: "the conversation before this task is left out",
  },
  results: {
    omit: ["reasoning", "files", "calls", "results"],
    earlier: "listed",
    done: "all but this task and the tool calls made for it is left out",
  },
  earlier_arguments: {
    omit: ["reasoning", "files", "calls", "results"],
    earlier: "counted",
    done: "the arguments of calls before this task are left out, with all results",
  },
} as const satisfies Record<string, Repair>;

export type RepairName = keyof typeof REPAIRS;

export function repairOf(name: RepairName): Repair {
  return REPAIRS[name];
}

/** For a request that the server does not take. */
export const FOR_REFUSED_REQUEST: readonly RepairName[] = [
  "reasoning",
  "newest_files",
  "files",
  "calls",
  "newest_results",
  "earlier",
  "results",
  "earlier_arguments",
];

/** For a reply that the model declines to give. It objects to content, and each try is paid for. */
export const FOR_REFUSED_REPLY: readonly RepairName[] = ["newest_results", "earlier", "earlier_arguments"];

/** For a conversation that is too long even when compacted. Compaction keeps the newest reasoning, however long it is. */
export const FOR_OVERFLOW: readonly RepairName[] = ["reasoning"];
