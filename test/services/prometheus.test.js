import { afterAll, expect, test } from "vitest";
import { statsContract } from "../operating/metrics-contract.js";
import { served, shop, tokenOf } from "../server/support.js";
import { filesOf } from "../support/docs.js";
import { freePort } from "../support/port.js";
import { startPostgres } from "../support/postgres.js";
import { eventually, project } from "../support/project.js";

const postgres = await startPostgres();
afterAll(postgres.stop);

statsContract(postgres.database);

test("promtool passes our metrics and the manual's files, and Prometheus scrapes a server and a worker and fires its alert", async () => {
  const files = { ...shop(), "monitor-token": tokenOf("dana") };
  files["holdfast.yaml"].users.dana.roles = ["monitor"];
  files["tools.mjs"] +=
    'import { UnknownOutcome } from "holdfast"; export const lose = () => { throw new UnknownOutcome("No reply."); };';
  files["workflows/lose.yaml"] = { steps: { a: { call: "lose" } } };
  const home = project(files, { HOLDFAST_DATABASE_URL: await postgres.database() });
  const [server, port, web] = [await served(home), await freePort(), await freePort()];
  home.start(["worker", "--metrics-port", String(port)]);
  const [lost] = await Promise.all([server.run("lose", {}), server.run("refund", { amount: 1 })]);
  await server.post(`/v1/runs/${lost.id}/resume?wait=true`);

  const { "prometheus.yml": config, "alerts.yml": rules } = filesOf("docs/guides/metrics.md");
  const here = config.replace("4700", new URL(server.url).port).replace("9464", port);
  const { body } = await server.get("/metrics");
  home.write({
    "prometheus.yml": `global: { scrape_interval: 1s, evaluation_interval: 1s }\n${here}`,
    "alerts.yml": rules,
    page: body,
  });
  for (const command of ["promtool check metrics < page", "promtool check config --lint-fatal prometheus.yml"])
    expect(await home.spawn("sh", ["-c", command]).done).toMatchObject({ code: 0, stderr: "" });
  for (const [name] of rules.matchAll(/holdfast_\w+/g)) expect(body).toContain(`# TYPE ${name} `);

  home.spawn("prometheus", [
    "--config.file=prometheus.yml",
    "--storage.tsdb.path=data",
    `--web.listen-address=127.0.0.1:${web}`,
  ]);
  const query = async (expression) => {
    const reply = await fetch(`http://127.0.0.1:${web}/api/v1/query?query=${encodeURIComponent(expression)}`).catch(
      () => {},
    );
    return reply?.ok ? (await reply.json()).data.result.map(({ value }) => Number(value[1])) : [];
  };
  await eventually(
    async () => (await query("sum(up)"))[0] === 2 && (await query('ALERTS{alertname="UnknownOutcome"}')).length > 0,
  );
  expect(await query('holdfast_runs{status="completed"}')).toEqual([1, 1]);
  expect(await query('sum(holdfast_call_duration_seconds_count{name="pay"})')).toEqual([1]);
});
