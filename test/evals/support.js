import { vendor } from "../support/vendor.js";

export const TRIAGE = { inputs: { text: "string" }, steps: { kind: { prompt: "Sort: ${inputs.text}" } } };

/** The even tickets want a refund. */
export function tickets(count) {
  const rows = Array.from({ length: count }, (_, index) => `ticket ${index},${index % 2 ? "other" : "refund"}\n`);
  return `text,label\n${rows.join("")}`;
}

/** The model `good` sorts every ticket rightly, and `lazy` always says "other". */
export function sorter({ body, last }) {
  return body.model === "good" && /[02468]$/.test(last.text) ? "refund" : "other";
}

/** A project with one eval of TRIAGE, whose models are on a server. */
export async function evaluated(keys = {}, files = {}, replies = sorter) {
  const server = await vendor(replies);
  const define = (more) => ({
    "evals/triage.eval.yaml": { data: "tickets.csv", scores: { right: "output == row.label" }, ...keys, ...more },
  });
  const here = server.project({
    "holdfast.yaml": { model: "openai/good" },
    "workflows/triage.yaml": TRIAGE,
    "evals/tickets.csv": tickets(4),
    ...define(),
    ...files,
  });
  /** Runs it, and gives the JSON with the rows and the requests that it made. */
  const run = async (...flags) => {
    const before = server.requests.length;
    const { code, json, stderr } = await here.json("eval", "--rows", "rows.jsonl", ...flags);
    const rows = here.lines("rows.jsonl").map((line) => JSON.parse(line));
    return { code, stderr, ...json, rows, requests: server.requests.slice(before) };
  };
  return { here, server, run, redefine: (more) => here.write(define(more)) };
}

export const means = ({ variants }, score = "right") => variants.map(({ scores }) => scores[score].mean);
export const errors = ({ rows }) => rows.map(({ variants }) => variants[0].repeats[0].error?.code ?? null);
