// CrewAI flows, each with the output or the rejection that its `.expect.json` records.
import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describeErrors, echo, errorsOf, filesIn, inCopy, runBoth } from "./dialects.js";

const setting =
  (key, result) =>
  (_, { state }) => {
    state[key] = true;
    return result;
  };
const count =
  (key, result) =>
  (_, { state }) => {
    state[key] = (state[key] ?? 0) + 1;
    return result(state[key]);
  };

/** The Python that the cases refer to, as the corpus's SOURCES.md describes it. */
const FIXTURES = {
  StaticSearchTool: ({ search_query, prefix = "search" }) => `${prefix}:${search_query}`,
  TypedInputsTool: ({ count, include_domains }) => `${count}:${include_domains.join(",")}`,
  ChainFlow: {
    begin: setting("begin_ran", "hello"),
    shout: ({ input }) => input.toUpperCase(),
    confirm: setting("confirmed", "confirmed:True"),
  },
  ToolInputFlow: {
    build_query(_, { state }) {
      state.prefix = "found";
      return { query: "ai agents", suffix: " news" };
    },
  },
  TemplateInputFlow: { capture_inputs: (args) => args },
  EachActionFlow: {
    save_row: (args) => args,
    normalize_row: ({ row, prefix = "normalized" }) => `${prefix}:${row}`,
    keyword_code: ({ name, punctuation }) => name + punctuation,
    fail_on_bad_row: ({ row }) => (row === "bad" ? Promise.reject(new Error("bad row")) : row),
    after_each: count("after_count", (n) => `after:${n}`),
  },
  MergeFlow: {
    begin: () => "go",
    left: () => "left",
    right: () => "right",
    either: setting("either_ran", "either"),
    join: setting("joined", "joined"),
  },
  RouteFlow: {
    begin: () => "go",
    decide: (_, { state }) => (state.direction === "left" ? "left" : "right"),
    take_left: () => "took-left",
    take_right: () => "took-right",
  },
  LoopFlow: {
    step: count("count", () => null),
    decide: (_, { state }) => (state.count < 3 ? "retry" : "done"),
    finish: (_, { state }) => `finished:${state.count}`,
  },
  PydanticStateFlow: {
    begin: count("count", () => null),
    finish(_, { state }) {
      state.label = `count=${state.count}`;
      return state.label;
    },
  },
  ReviewFlow: {
    draft: () => "draft-content",
    publish: ({ input }) => `published:${input.feedback}`,
    discard: () => "discarded",
  },
  _pending_generate: () => "content",
  _pending_process: ({ input }) => `resumed:${input.feedback}`,
};

/** The fixtures, each noting what it gave and the state that it left. */
function watched(fixtures, seen) {
  const watch = (run) => async (args, context) => {
    seen.results.push(await run(args, context));
    Object.assign(seen.state, context.state);
    return seen.results.at(-1);
  };
  const entries = Object.entries(fixtures);
  return Object.fromEntries(
    entries.map(([name, value]) => [name, typeof value === "function" ? watch(value) : watched(value, seen)]),
  );
}

export function cases(corpus) {
  return filesIn(join(corpus, "crewai"), /\.yaml$/).map((name) => {
    const file = join(corpus, "crewai", name);
    const record = file.replace(/\.yaml$/, ".expect.json");
    const expected = existsSync(record) ? JSON.parse(readFileSync(record, "utf8")) : {};
    const hosted = !expected.rejected && /\bfrom_repository:/.test(readFileSync(file, "utf8"));
    const skip = hosted && "its agent is fetched from CrewAI's hosted repository, so it is refused by name";
    return { name, skip, run: () => inCopy(file, (path, open) => runCase(path, open, expected)) };
  });
}

async function runCase(path, open, expected) {
  const seen = { results: [], state: {} };
  const reply = (request) => (request.choices && expected.classifiedAs) || echo(request);
  const engine = await open(watched(FIXTURES, seen), reply);
  const errors = errorsOf(await engine.check(path));
  // A fault that CrewAI meets only in a run may be refused here before one starts. Missing code is never the reason.
  if (expected.rejected && errors.some(({ code }) => code !== "unbound_import")) return;
  assert.equal(describeErrors(errors), "");
  assert.ok(expected.stage === undefined || expected.stage === "run", "It should have been refused.");
  if (expected.inputs === undefined) return;

  const run = await runBoth(engine, path, async (file) => {
    seen.results = [];
    const started = await engine.run(file, expected.inputs).catch((error) => ({ status: "refused", error }));
    if (expected.feedback === undefined) return started;
    assert.equal(started.status, "waiting");
    return engine.answer(started.questions[0].id, { text: expected.feedback });
  });
  if (expected.rejected)
    return assert.ok(run.status === "failed" || run.error?.code === "bad_inputs", "It should have failed.");
  assert.equal(run.status, "completed", run.error?.message);
  if (expected.needs.some((need) => need === "agent" || need === "crew")) assertReached(run.output, expected.output);
  else if ("output" in expected) assert.deepEqual(run.output, expected.output);
  if (expected.methodOutputs) assert.deepEqual(seen.results, expected.methodOutputs);
  for (const result of expected.methodOutputsInclude ?? []) assert.ok(seen.results.includes(result));
  for (const [key, value] of Object.entries(expected.stateIncludes ?? {})) assert.deepEqual(seen.state[key], value);
}

/**
 * CrewAI's tests replace the agent or the crew by a stub that echoes what reached it. Here the model echoes, so each
 * recorded role, input and task must be in what it was sent.
 */
function assertReached(output, recorded) {
  if (Array.isArray(recorded)) {
    assert.equal(output.length, recorded.length);
    for (const [index, item] of recorded.entries()) assertReached(output[index], item);
  } else if (recorded.input !== undefined || typeof recorded === "string") {
    const [role, input] = typeof recorded === "string" ? recorded.split(":") : [recorded.agent, recorded.input];
    assert.deepEqual([output.agent_role, output.raw.split("|").at(-1)], [role, input]);
  } else {
    const { agents = [], tasks = [], inputs = recorded } = recorded;
    const filled = tasks.map((task) => task.replace(/\{(\w+)\}/g, (_, name) => inputs[name]));
    for (const text of [...agents, ...filled, ...Object.values(inputs).flat()])
      assert.ok(output.raw.includes(text), `The model was not sent "${text}".`);
  }
}
