import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { filesOf, runTranscripts } from "../support/docs.js";
import { project } from "../support/project.js";

const TOOLS = `
import { appendFileSync } from "node:fs";
import { tool } from "holdfast";
const input = { type: "object", properties: { order: { type: "string" } }, required: ["order"] };
const run = () => appendFileSync("ran", "a tool\\n");
export const find = tool({ description: "Finds an order", input, idempotent: true, run });
export const refund = tool({ description: "Refunds an order", input, run });
export const close = tool({ description: "Closes an order", input, wait: true, run });
`;
const file = (name, text) => `\`\`\`yaml ${name}\n${text.trim()}\n\`\`\`\n`;
const workflow = (steps) => file("workflows/late.yaml", `inputs: { order: string }\nsteps:\n${steps}`);
const step = (name, keys = "") => `  ${name}:\n    call: ${name}\n    with: { order: "\${inputs.order}" }\n${keys}`;
const CASE = "inputs: { order: A }\ntools: { find: { result: 1 } }\nexpect: calls.find.size() == 1";

function shop(replies, files) {
  const here = project({ "tools.mjs": TOOLS, "replies.yaml": replies, ...files });
  const draft = async (...flags) =>
    (await here.json("draft", "Refund late orders", "--model", "script/replies.yaml", ...flags)).json;
  const listing = () =>
    readdirSync(here.root)
      .filter((name) => !name.startsWith("."))
      .sort();
  return { ...here, draft, listing };
}

test("a draft asks, is repaired, is revised and is gated, and writes what it showed only once that is approved", async () => {
  const steps = `${step("find")}  note:
    agent: writer
    prompt: Apologise for \${steps.find}
${step("refund", "    wait: false\n")}${step("close", "    after: refund\n")}  mail:
    call: send_mail
    with: { text: "\${steps.note}" }`;
  const whole = [
    `Here you are.\n${workflow(steps)}`,
    "**agents/writer.prompt.md**\n```md\n---\ntools: [find, refund]\n---\nBe brief.\n```\n",
    file("new-tools", `send_mail: { description: '"); process.exit(9); //', input: { text: string } }\nunused: {}`),
  ].join("");
  const passing = `inputs: { order: A }
replies: [{ text: Sorry }]
tools: { find: { result: 1 }, refund: { result: 1 }, close: { result: 1 }, send_mail: { result: 1 } }
when_waiting: [{ answer: approve, at: mail }, { answer: approve }, { answer: approve }]
expect: calls.send_mail[0].text == "Sorry"`;
  const { draft, listing, json, read, exists, write } = shop([
    { match: "List at most", json: { questions: ["How late?"] } },
    { match: "wants it revised: Mail them too", text: whole },
    { match: 'Did you mean "find"?', text: workflow(step("find")) },
    { match: "How late?\nA week", text: workflow(step("finds")) },
    { match: "That has mistakes", text: passing },
    // It would run the real tools.
    { match: "send_mail", text: "inputs: { order: A }\nallow: [find, refund]\nexpect: status == 'completed'" },
    { text: CASE },
  ]);
  const before = listing();
  expect(await draft()).toEqual({ status: "waiting", question: "How late?" });
  expect(await draft("--answer", "A week")).toEqual({
    status: "waiting",
    question: "Write these files?",
    show: expect.stringMatching(/── workflows\/late.yaml.*call: find.*── tests\/late.test.yaml/s),
  });
  const { show } = await draft("--answer", "Mail them too");
  expect([listing(), (await json("questions")).json]).toEqual([before, []]);

  write({ "replies.yaml": [{ text: "A model that is asked again says something else." }] });
  const { files } = await draft("--yes");
  expect(files).toEqual([
    "workflows/late.yaml",
    "agents/writer.prompt.md",
    "tools/send_mail.ts",
    "tests/late.test.yaml",
  ]);
  for (const path of files) expect(show).toContain(`── ${path}\n${read(path)}`);
  const waits = Object.entries(parse(read(files[0])).steps).flatMap(([name, { wait }]) => (wait ? name : []));
  expect(waits).toEqual(["refund", "mail"]);
  expect(parse(read(files[1]).split("---")[1]).tools).toEqual(["find", { name: "refund", wait: true }]);
  expect([(await json("check")).json.problems, (await json("test")).json.ok, exists("ran")]).toEqual([[], true, false]);
});

test.each([
  ['"imports" is not a key', `${workflow(step("find")).replace("steps:", "imports: { find: ./x.mjs#find }\nsteps:")}`],
  ['"script" is not a key', workflow("  a: { script: 'return 1' }")],
  ['"idempotent" is not a key', workflow(step("refund", "    idempotent: true"))],
  ['no "<<"', workflow("  <<: { value: { call: refund } }")],
  ["named kept exists", workflow(step("find")).replace("late", "kept")],
])("nothing is written of a draft that keeps its mistake: %s", async (fault, text) => {
  const { draft, listing, read } = shop([{ text }], { "workflows/kept.yaml": "steps: { a: { value: 1 } }" });
  const before = [listing(), read("workflows/kept.yaml")];
  expect(await draft("--yes")).toMatchObject({ status: "unsound", notes: [expect.stringContaining(fault)] });
  expect([listing(), read("workflows/kept.yaml")]).toEqual(before);
});

test("a file that appears before the approval is left alone", async () => {
  const replies = [
    { match: "List at most", json: { questions: [] } },
    { match: "You write Holdfast", text: workflow(step("find")) },
    { text: CASE },
  ];
  const { draft, write, read, exists, remove } = shop(replies);
  await draft();
  write({ "tests/late.test.yaml": "mine" });
  expect((await draft("--yes")).error.code).toBe("exists");
  expect([read("tests/late.test.yaml"), exists("workflows")]).toEqual(["mine", false]);
  remove("tests");
  expect((await draft("--yes")).status).toBe("written");
});

test("a change is a patch that git applies, which keeps a file's line endings and gates only what is new", async () => {
  const head =
    "# Ours\nimports: { stamp: ../stamp.mjs#stamp }\ninputs: { order: string }\nsteps:\n  stamp: { call: stamp }\n";
  const original = `\uFEFF${head}${step("find")}`.replaceAll("\n", "\r\n");
  const text = file("workflows/late.yaml", head + step("find") + step("refund"));
  const files = { "workflows/late.yaml": original, "stamp.mjs": "export const stamp = () => 1;" };
  const { draft, read, spawn, json } = shop([{ match: "# Ours", text }], files);
  expect(await draft("--workflow", "late", "--yes")).toMatchObject({ status: "written", files: ["late.patch"] });
  expect(read("workflows/late.yaml")).toBe(original);
  expect((await spawn("git", ["apply", "late.patch"]).done).code).toBe(0);
  expect(read("workflows/late.yaml")).toBe(original + step("refund", "    wait: true\n").replaceAll("\n", "\r\n"));
  expect((await json("check")).json.ok).toBe(true);
  expect((await draft("--workflow", "lat")).error.message).toContain('Did you mean "late"?');
});

test("the example in drafting.md runs", async () => {
  const here = project(
    {
      ...filesOf("docs/guides/drafting.md"),
      "replies.yaml": [
        { match: "You write Holdfast", text: workflow(step("refund")) },
        { text: `inputs: { order: A }\ntools: { refund: { result: 1 } }\nwhen_waiting: [answer: approve]\noutput: 1` },
      ],
    },
    { HOLDFAST_MODEL: "script/replies.yaml" },
  );
  expect(await runTranscripts("docs/guides/drafting.md", here)).toBe(2);
});

test("init adds an AGENTS.md whose paths exist, and keeps one that is there", async () => {
  const { json, read, path } = project({ "own/AGENTS.md": "Ours" });
  await json("init", "new");
  const [manual, schemas] = read("new/AGENTS.md").match(/(?<=: `)[^`]+/g);
  const named = read("new/AGENTS.md").match(/(?<=`)[\w/]+\.(md|json)(?=`)/g);
  expect(named).toHaveLength(9);
  expect(named.filter((name) => !existsSync(join(path("new"), name.endsWith("md") ? manual : schemas, name)))).toEqual(
    [],
  );
  expect([(await json("init", "own")).json.files.includes("AGENTS.md"), read("own/AGENTS.md")]).toEqual([
    false,
    "Ours",
  ]);
});
