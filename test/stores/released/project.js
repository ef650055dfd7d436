import { z } from "zod";

// The project whose runs are in fixtures/released. The release ran it to make them, and today's build finishes them.
// Nothing here imports Holdfast, so both builds can use it.

export const MADE_ON = Date.parse("2026-01-01");
export const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

const WORKFLOWS = {
  ticket: `
inputs: { text: string }
steps:
  kind:
    route: \${inputs.text}
    to: { money: About a payment, other: Anything else }
  summary:
    after: kind.money
    loop: 3
    until: { judge: Does it name the order? }
    steps:
      draft: { prompt: "Summarise \${inputs.text} \${feedback}" }
  settle:
    agent: support
    prompt: \${steps.summary}
    attach: data:image/png;base64,${PIXEL}
    schema: { type: object, properties: { reply: { type: string } }, required: [reply] }`,
  thinking: `
steps:
  reply: { model: anthropic/claude-sonnet-4-5, agent: billing, prompt: Refund order T-1. }`,
  report: `
steps:
  report: { team: Settle order B-7, agents: [researcher, billing], approve: true, share: true }`,
  payout: `
steps:
  paid:
    call: pay
    with: { amount: 500 }
    wait: { approvers: [finance], quorum: 2 }`,
  help: `
inputs: { message: string }
steps:
  reply: { agent: assistant, history: session, prompt: "\${inputs.message}" }`,
  notice: `
inputs: { greeting: string }
steps:
  paid: { call: pay, with: { amount: 49 } }
  worded: { prompt: "Word a notice of \${steps.paid}" }
  review: { ask: Tell the customer?, show: "\${steps.worded}" }
  told: { after: review.approve, call: send, with: { text: "\${inputs.greeting}, \${steps.worded}" } }`,
  instalments: `
state: { paid: [], total: 0 }
steps:
  fees:
    each: [1, 2, 3]
    steps:
      fee: { call: pay, with: { amount: "\${item}" }, set: { total: "\${state.total + item}" } }
  months:
    after: fees
    loop: 4
    steps:
      one:
        call: pay
        with: { amount: "\${state.total}" }
        wait: { when: args.amount == 24 }
        set: { paid: "\${state.paid + [result]}", total: "\${state.total * 2}" }
output: { paid: "\${state.paid}", total: "\${state.total}" }`,
  revised: `
state: { rounds: 0 }
steps:
  draft:
    again: review.revise
    call: send
    with: { text: "Draft \${state.rounds + 1}. \${feedback}" }
    set: { rounds: "\${state.rounds + 1}" }
  review: { ask: Publish?, show: "\${steps.draft}", actions: [publish, revise] }
  published: { after: review.publish, value: "\${steps.draft}" }`,
  order: `
steps:
  held: { call: pay, with: { amount: 7 } }
  payout: { after: held, workflow: payout }`,
  later: `
steps:
  asked: { call: pay, with: { amount: 8 }, wait: { detach: true } }
  told: { after: asked, call: send, with: { text: "\${steps.asked.status}" } }`,
  reminder: `
steps:
  first: { call: send, with: { text: first } }
  nap: { after: first, sleep: 30d }
  second: { after: nap, call: send, with: { text: second } }`,
  deadline: `
steps:
  review: { ask: Renew?, timeout: 10d, default: reject }
output: \${steps.review.action}`,
  shipment: `
steps:
  paid: { call: pay, with: { amount: 30 } }
  shipped: { after: paid, call: ship }`,
  retried: `
steps:
  shipped: { call: ship, retry: { times: 1, delay: 20d } }`,
  transfer: `
steps:
  paid: { call: pay, with: { amount: 1 } }
  wired: { after: paid, call: wire }
  booked: { after: paid, call: book, idempotent: true }
  worded: { after: paid, prompt: Word a receipt }
  review: { ask: Send the receipt? }
  told: { after: review.approve, call: send, with: { text: "\${steps.wired}, \${steps.booked}, \${steps.worded}" } }`,
  delivery: `
inputs: { order: string }
steps:
  ready: { ask: Packed? }
  paid: { after: ready.approve, ask: Paid?, actions: [paid, declined], correlation: "payment:\${inputs.order}" }
output: \${steps.paid.action}`,
};

const AGENTS = {
  support: "tools: [find]\nagents: [billing]",
  billing: "description: Pays refunds\ntools: [refund]",
  researcher: "description: Finds orders\ntools: [find]",
  assistant: "tools: [refund, remember, save_artifact, read_artifact]\nmemory: { recall: 3 }",
};

export const FILES = Object.fromEntries([
  ...Object.entries(WORKFLOWS).map(([name, text]) => [`workflows/${name}.yaml`, text]),
  ...Object.entries(AGENTS).map(([name, keys]) => [`agents/${name}.prompt.md`, `---\n${keys}\n---\nYou are ${name}.`]),
]);

const json = (value) => JSON.stringify(value);
const calling = (...calls) => ({ calls: calls.map(([tool, args = {}]) => ({ tool, args })) });

const PLAN = [
  { id: "facts", agent: "researcher", prompt: "Find the order.", after: [] },
  { id: "refund", agent: "billing", prompt: "Refund it.", after: ["facts"] },
  { id: "check", agent: "researcher", prompt: "Check the notes.", after: ["refund"] },
];

/** The model's reply at each path. */
const REPLIES = {
  "kind/turn[0]": json({ choice: "money", reason: "It is about a refund." }),
  "summary[0]/draft/turn[0]": "Wants a refund.",
  "summary[0]/(until)/turn[0]": json({ choice: "continue", reason: "Name the order." }),
  "summary[1]/draft/turn[0]": "Wants a refund of A-1.",
  "summary[1]/(until)/turn[0]": json({ choice: "stop", reason: "It does." }),
  "settle/turn[0]": calling(["find", { order: "A-1" }]),
  "settle/turn[1]": calling(["find", { order: "A-2" }], ["billing", { prompt: "Refund A-1." }]),
  "settle/turn[1]/tool[1]/turn[0]": calling(["refund", { order: "A-1" }]),
  "settle/turn[1]/tool[1]/turn[1]": "Billing has refunded it.",
  "settle/turn[2]": json({ reply: "Settled." }),
  "report/plan/turn[0]": json({ tasks: PLAN }),
  "report/tasks/facts/turn[0]": calling(
    ["find", { order: "B-7" }],
    ["share_note", { title: "B-7", text: "It is late." }],
  ),
  "report/tasks/facts/turn[1]": "It cost 70.",
  "report/tasks/refund/turn[0]": calling(["refund", { order: "B-7" }]),
  "report/tasks/refund/turn[1]": "It is refunded.",
  "report/tasks/check/turn[0]": calling(["read_notes"]),
  "report/tasks/check/turn[1]": "It is checked.",
  "report/tasks/result/turn[0]": "B-7 is settled.",
  "worded/turn[0]": "it is paid",
};

/** A session's runs share their paths, so these go by the newest message. Each is a call, and then a reply. */
const CHAT = {
  "I like tea.": [
    ["remember", { text: "Dana likes tea" }],
    ["save_artifact", { name: "list", content: "one tin" }],
  ],
  "Refund C-3.": [["refund", { order: "C-3" }]],
  "Which tea is on my list?": [["read_artifact", { name: "list" }]],
};

function replyTo({ path, text }) {
  if (!path.startsWith("reply/")) return REPLIES[path] ?? { error: { message: `No reply at ${path}` } };
  const message = Object.keys(CHAT).findLast((one) => text.includes(one));
  return path === "reply/turn[0]" ? calling(...CHAT[message]) : `Done: ${message}`;
}

/**
 * The tools and the model, made with a build's `tool` and `scriptedModel`. `calls` gets a line for each call of either.
 * `before` is awaited in each, with that line, and may throw or never end.
 */
export function parts({ tool, scriptedModel }, before = () => {}) {
  const calls = [];
  const called = (line) => {
    calls.push(line);
    return before(line);
  };
  const logged = (name, run) => async (args, ctx) => {
    await called(`${name} ${ctx.key}`);
    return run(args);
  };
  const input = z.object({ order: z.string() });
  const tools = {
    find: tool({ input, run: logged("find", ({ order }) => `${order} cost 70 €`) }),
    refund: tool({
      input,
      wait: { approvers: ["finance"] },
      run: logged("refund", ({ order }) => `refunded ${order}`),
    }),
    pay: logged("pay", ({ amount }) => `paid ${amount}`),
    send: logged("send", ({ text }) => text),
    ship: logged("ship", () => "shipped"),
    wire: logged("wire", () => "wired"),
    book: logged("book", () => "booked"),
  };
  const model = scriptedModel(async (request) => {
    await called(`model ${request.path}`);
    const reply = replyTo(request);
    return { ...(typeof reply === "string" ? { text: reply } : reply), usage: { input: 10, output: 2 } };
  });
  return { calls, tools, model };
}

export const DANA = { user: "dana", session: "tea" };

export async function answer(engine, run, given = { action: "approve" }, by = "kim") {
  const [question] = await engine.questions({ run });
  return engine.answer(question.id, given, { by, roles: ["finance"] });
}

/** What the public surface shows of a store, as JSON. */
export async function contents(engine) {
  const runs = {};
  for (const { id } of await engine.list()) {
    const events = [];
    for await (const event of engine.events(id, { live: false })) events.push(event);
    const asked = events.filter(({ type }) => type === "question.raised");
    runs[id] = {
      run: await engine.get(id),
      events,
      questions: await Promise.all(asked.map((event) => engine.question(event.question.id))),
      plans: await engine.plans(id),
    };
  }
  const all = {
    runs,
    open: (await engine.questions({})).map(({ id }) => id),
    calls: await engine.inspect("ticket", "settle"),
    history: await engine.sessions.history(DANA.session, { user: DANA.user }),
    artifacts: await engine.artifacts.list(DANA),
    memories: await engine.memory.search("tea", { agent: "assistant", user: DANA.user }),
  };
  return JSON.parse(JSON.stringify(all));
}
