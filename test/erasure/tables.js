// What erasure does about each table. A test fails for a table that is in neither list.

/** They hold data of runs or users. `fill` in world.js must give each a row, and erasure must empty it. */
export const ERASED =
  `runs run_labels journal checkpoints generations definitions inbox questions answers signals outbox contents
  content_uses reply_pieces locks throttle_waiters session_runs scopes artifacts memories eval_rows eval_calls`.split(
    /\s+/,
  );

/** Their rows stay. After an erasure, the tests search them too. */
export const KEPT = {
  throttles: "A line stays until its limit has passed. Its name is a hash, and its label is blanked.",
  writers: "The messages in its results are removed.",
  reply_readers: "The ids of processes, and the numbers of the runs that they follow.",
  holders: "Hosts and process ids.",
  holdfast: "The format.",
  encryption: "Wrapped keys.",
  sign_ins: "Hashes, and bodies that only a browser's cookie decrypts.",
  mcp_logins: "The operator's sign-ins to MCP servers, which are no user's.",
  evals: "Means and counts, with nothing of any row.",
  erased_ids: "Hashes.",
  erasures: "Who erased, when and how much.",
  ...Object.fromEntries(
    ["", "_data", "_idx", "_docsize", "_config"].map((part) => [`memory_terms${part}`, "Rebuilt from `memories`."]),
  ),
};
