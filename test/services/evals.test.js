import pg from "pg";
import { afterAll, expect, test } from "vitest";
import { recordedContract } from "../evals/recorded-contract.js";
import { evaluated, means } from "../evals/support.js";
import { startPostgres } from "../support/postgres.js";
import { pythonOf } from "../support/python.js";

const server = await startPostgres();
afterAll(server.stop);

let url;
recordedContract(
  async () => {
    url = await server.database();
    return `HOLDFAST_DATABASE_URL=${url}\n`;
  },
  async (_here, table) => {
    const client = new pg.Client(url);
    await client.connect();
    return (await client.query(`SELECT * FROM holdfast.${table}`).finally(() => client.end())).rows;
  },
);

test("a score in Python gets the values that it names", async () => {
  const scores = { right: { call: "scores.py#right" }, short: { call: "short" }, broken: { call: "scores.py#broken" } };
  const { here, run, redefine } = await evaluated(
    { scores },
    {
      "tools.py": "async def short(output: str) -> dict:\n    return {'score': 1 / len(output), 'reason': output}\n",
      "evals/scores.py": [
        "def right(output, row): return output == row['label']",
        "def broken(row): return row['missing']",
        "def greedy(expected): return 1",
      ].join("\n"),
    },
  );
  here.write({ ".env": `${here.read(".env")}HOLDFAST_PYTHON=${pythonOf()}\n` });
  const result = await run();
  expect([means(result), means(result, "broken")]).toEqual([[1], [0]]);
  expect(result.rows[1].variants[0].repeats[0].scores).toMatchObject({
    short: { value: 0.2, reason: "other" },
    broken: { error: expect.stringContaining("missing") },
  });
  redefine({ scores: { greedy: { call: "scores.py#greedy" } } });
  expect((await here.json("check")).json.problems).toMatchObject([{ message: 'A score is not given "expected".' }]);
});
