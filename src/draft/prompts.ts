import { languageText } from "./language.js";
import type { File, Survey } from "./survey.js";

/** A fence that the text itself cannot close. */
function block({ path, text }: File): string {
  const fence = "`".repeat(Math.max(3, ...(text.match(/`+/g) ?? []).map(({ length }) => length + 1)));
  return `${fence}${path.endsWith(".md") ? "md" : "yaml"} ${path}\n${text.trimEnd()}\n${fence}`;
}

const EXAMPLE: File[] = [
  {
    path: "workflows/answer-review.yaml",
    text: `description: Answers a bad review.
inputs:
  review: string
  stars: number
steps:
  reply:
    if: inputs.stars < 3
    agent: replier
    prompt: Answer this review. \${inputs.review}
  post:
    call: post_reply
    with:
      text: \${steps.reply}`,
  },
  { path: "agents/replier.prompt.md", text: "You answer customers kindly, in two sentences." },
  {
    path: "new-tools",
    text: `post_reply:
  description: Posts a reply.
  input: { text: string }
  idempotent: false`,
  },
];

const EXAMPLE_CASE = `name: a bad review is answered
inputs: { review: Cold soup, stars: 1 }
replies: # what a model says, one for each prompt step. With a schema, write json: in place of text:
  - { path: reply, text: We are sorry. }
tools: # a result for each tool that is called
  post_reply: { result: posted }
when_waiting: # an answer for each ask, and for each call that waits, in order
  - answer: approve
expect: calls.post_reply.size() == 1`;

function listed(title: string, lines: readonly string[]): string[] {
  return lines.length > 0 ? [`${title}\n${lines.join("\n")}`] : [];
}

export function askPrompt(description: string, { tools, originals }: Survey): string {
  return [
    `The tools that exist: ${tools.map(({ name }) => name).join(", ")}.`,
    ...originals.slice(0, 1).map(block),
    `A person wants ${originals.length > 0 ? "this change to that workflow" : "this workflow"}:\n${description}`,
    "List at most 3 questions that they must answer before it can be written. If sensible guesses will do, list none.",
  ].join("\n\n");
}

/** What stays the same comes first, where a provider can cache it. */
export function draftPrompt(request: string, { tools, agents, workflows, originals }: Survey): string {
  const task =
    originals.length > 0
      ? [
          ...originals.map(block),
          `Change that workflow as follows, and in no other way. Give each file that changes, whole.\n${request}`,
        ]
      : [`Write this workflow, with as few steps as will do:\n${request}`];
  return [
    "You write Holdfast workflows in YAML. `steps` is a map, and each step has exactly one of these kinds:",
    languageText(),
    "${…} holds a CEL expression over inputs.NAME and steps.NAME, which is that step's result. A step runs once the steps that it reads have run. Every input must be read.",
    "A call that changes something gets an approval added to it later, so write no ask step for that. To have one approved only sometimes, write wait: { when: args.amount > 100 }.",
    `Reply with nothing but files, as in this example. Give an agent's file only for a new agent, and new-tools only for tools that do not exist.\n${EXAMPLE.map(block).join("\n")}`,
    ...listed(
      "The tools that exist:",
      tools.map(({ line }) => line),
    ),
    ...listed("The agents that exist:", agents),
    ...listed("The workflows that exist:", workflows),
    ...task,
  ].join("\n\n");
}

export function casePrompt(files: readonly File[], tools: readonly string[]): string {
  return [
    `A test case for a Holdfast workflow looks like this:\n${block({ path: "test", text: EXAMPLE_CASE })}`,
    "If the workflow sleeps, add an entry such as `- advance: 2d` under when_waiting. Where a model chooses a route, its reply is json: { choice, reason }.",
    ...listed("The tools:", tools),
    ...files.map(block),
    "Write one case in which that workflow runs to its end. Reply with nothing but the case.",
  ].join("\n\n");
}

export function withFaults(prompt: string, reply: string, faults: readonly string[]): string {
  return `${prompt}\n\nYou wrote:\n${reply}\n\nThat has mistakes:\n${faults.join("\n")}\n\nCorrect them, and give all of it again.`;
}
