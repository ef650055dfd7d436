import { expect, test } from "vitest";
import { open } from "../support/engine.js";
import { errors, evaluated, means } from "./support.js";

const TOOLS = `import { appendFileSync } from "node:fs";
import { tool } from "holdfast";
export const pay = tool({ description: "Pays.", input: { type: "object", properties: { amount: { type: "number" } } },
  wait: true, run: ({ amount }) => (appendFileSync(new URL("paid.log", import.meta.url), amount + "\\n"), "paid " + amount) });`;

/** `careful` asks for what people approved in the end, and `wild` for what nobody has seen. */
function payer({ body, turn, last }) {
  if (turn > 0) return "A confidential reply.";
  const wanted = Number(last.text);
  const amount = { good: wanted, careful: Math.min(wanted, 50), wild: 999 }[body.model];
  return amount === undefined || (body.model === "careful" && wanted === 500)
    ? "No."
    : { calls: [{ name: "pay", args: { amount } }] };
}

/** `storeOf` gives the lines of .env that choose a new store. `dump` gives the rows of a table in it. */
export function recordedContract(storeOf, dump) {
  test("recorded runs are rows whose labels are people's answers, and what is saved of them is encrypted, erased and pruned", async () => {
    const keys = {
      data: { runs: { labels: { desk: "refunds" } } },
      variants: { today: {}, careful: { model: "openai/careful" }, wild: { model: "openai/wild" } },
      scores: { right: "asked.pay == row.approved.pay" },
    };
    const steps = { act: { prompt: "${inputs.text}", tools: ["pay"] } };
    const files = { "tools.ts": TOOLS, "workflows/triage.yaml": { inputs: { text: "string" }, steps } };
    const { here, run } = await evaluated(keys, files, payer);
    here.write({ ".env": here.read(".env") + (await storeOf()) });
    const engine = await open({ project: here.root, store: undefined });
    const answers = {
      10: { action: "approve" },
      80: { action: "approve", args: { amount: 50 } },
      500: { action: "reject" },
    };
    for (const [text, answer] of Object.entries(answers)) {
      const { questions } = await engine.run(
        "triage",
        { text },
        { id: `r${text}`, user: `u${text}`, labels: { desk: "refunds" } },
      );
      await engine.answer(questions[0].id, answer, { by: "dana" });
    }
    await engine.answer((await engine.run("triage", { text: "7" })).questions[0].id, { action: "reject" });
    await engine.close();

    const result = await run();
    expect(result.rows.map(({ run, row }) => [run, row.approved.pay, row.rejected.pay, row.answers[0].by])).toEqual([
      ["r500", [], [{ amount: 500 }], "dana"],
      ["r80", [{ amount: 50 }], [], "dana"],
      ["r10", [{ amount: 10 }], [], "dana"],
    ]);
    expect(errors(result)).toEqual([null, null, null]);
    expect(means(result)).toEqual([expect.closeTo(1 / 3), 1, 0]);
    expect(result.variants[2].errors).toEqual({ not_answered: 3 });
    // The edit was replayed, and so was the result of the call.
    expect(result.rows[1].variants[0].repeats[0].calls).toEqual([{ tool: "pay", args: { amount: 50 } }]);
    expect(here.lines("paid.log")).toEqual(["10", "50"]);

    const kept = async () => Promise.all(["evals", "eval_rows", "eval_calls"].map((table) => dump(here, table)));
    expect(JSON.stringify(await kept())).toContain("confidential");
    here.write({ ".env": `${here.read(".env")}HOLDFAST_ENCRYPTION_KEY=${"A".repeat(43)}=\n` });
    expect((await here.holdfast("rekey")).code).toBe(0);
    expect((await run()).requests).toEqual([]);
    expect(JSON.stringify(await kept())).not.toMatch(/confidential|careful/);

    const counts = async () => (await kept()).map(({ length }) => length);
    expect(await counts()).toEqual([2, 6, 14]);
    await here.holdfast("erase", "--user", "u80", "--yes");
    expect(await counts()).toEqual([2, 4, 9]);
    await here.holdfast("prune", "--older-than", "0s");
    expect(await counts()).toEqual([0, 0, 0]);
  });
}
