import { expect, test } from "vitest";
import { project } from "../support/project.js";
import { serve } from "../tools/support.js";

const TOOLS = `
import { tool } from "holdfast";
const post = async (body) => (await fetch(process.env.BANK, { method: "POST", body: JSON.stringify(body) })).json();
export const send = ({ what }, { key }) => post({ what, key, pid: process.pid });
export const charge = tool({
  run: send,
  reconcile: (_, { key }) => post({ find: key }),
  undo: (result, _, context) => send({ what: "refund " + result }, context),
});`;

const FORMS = {
  YAML: {
    "workflows/order.yaml": `
steps:
  hold: { call: send, with: { what: hold }, undo: { call: send, with: { what: "release \${result}" } } }
  items: { after: hold, each: [a, b], concurrency: 1, steps: { pay: { call: charge, with: { what: "\${item}" }, undo: true } } }
  ship: { after: items, ask: Ship? }
finally:
  close: { call: send, with: { what: close } }`,
  },
  code: {
    "workflows/order.workflow.mjs": `
import { workflow } from "holdfast";
import { charge, send } from "../tools.mjs";
export default workflow({
  async run(_, flow) {
    const undo = (result, context) => send({ what: "release " + result }, context);
    await flow.finally("close", (context) => send({ what: "close" }, context));
    await flow.step("hold", (context) => send({ what: "hold" }, context), { undo });
    const pay = (what, flow) => flow.call("pay", charge, { what }, { undo: true });
    await flow.each("items", ["a", "b"], pay, { concurrency: 1 });
    await flow.ask("ship", { ask: "Ship?" });
  },
});`,
  },
};

const FORWARD = ["hold", "a", "b"];
const BACKWARD = ["refund b", "refund a", "release hold", "close"];

/** A service that keeps every request, and kills its caller at the one named `fatal`, before or after acting on it. */
async function bank(fatal, when) {
  const done = new Map();
  const ledger = [];
  let killed = false;
  const { url } = await serve(({ body }) => {
    const { what, key, pid, find } = JSON.parse(body);
    if (find) return done.has(find) ? { done: done.get(find) } : "retry";
    const kills = what === fatal && !killed;
    if (!kills || when === "after") ledger.push(done.set(key, what).get(key));
    if (kills) killed = process.kill(pid, "SIGKILL");
    return what;
  });
  return { url, done, ledger };
}

/** `storeOf` gives the address of a new store, or nothing for the project's own. */
export function killContract(storeOf) {
  for (const [form, files] of Object.entries(FORMS)) {
    const deaths = ["b", ...BACKWARD].flatMap((what) => ["before", "after"].map((when) => [what, when]));
    test.each(deaths)(
      `in ${form}, kill -9 at "%s", %s it takes effect, leaves each undo made once`,
      async (fatal, when) => {
        const { url, done, ledger } = await bank(fatal, when);
        const store = await storeOf();
        const here = project({ ...files, "tools.mjs": TOOLS }, { BANK: url, ...(store && { HOLDFAST_STORE: store }) });
        const ends = [await here.json("run", "order", "--id", "r"), await here.json("cancel", "r")];
        if (!ends[1].json) ends.push(await here.json("resume", "r"));
        for (let [question] = ends.at(-1).json.questions; question; [question] = ends.at(-1).json.questions) {
          expect(question.kind).toBe("unknown-outcome");
          ends.push(await here.json("answer", question.id, done.has(`r/${question.path}`) ? "done" : "retry"));
        }
        expect(ends.filter(({ signal }) => signal === "SIGKILL")).toHaveLength(1);
        expect(ledger).toEqual([...FORWARD, ...BACKWARD]);
        expect(ends.at(-1).json).toMatchObject({ status: "cancelled", undo: { standing: [], unknown: [] } });
      },
    );
  }
}
