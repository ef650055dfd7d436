import { stripVTControlCharacters } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { freePort } from "../support/port.js";
import { eventually, project } from "../support/project.js";

/** The Collector's receiver, inside otel-tui. That needs a terminal, which `script` gives it. */
async function receiver() {
  const here = project();
  const [http, grpc] = [await freePort(), await freePort()];
  const command = `stty cols 200 rows 50; echo $$ > pid; exec otel-tui --host 127.0.0.1 --http ${http} --grpc ${grpc} --disable-internal-metrics`;
  const env = { TERM: "xterm", SHELL: "/bin/sh", AUTH_TOKEN: "let-me-in" };
  const { child, seen } = here.spawn("script", ["-qfec", command, "/dev/null"], { env });
  onTestFinished(() => void (child.exitCode === null && process.kill(Number(here.read("pid")), "SIGKILL")));
  const url = `http://127.0.0.1:${http}`;
  await eventually(() => {
    if (child.exitCode !== null)
      throw new Error(`otel-tui did not start. Source .ci/services/otlp.sh.\n${seen.stdout}`);
    return fetch(url, { signal: AbortSignal.timeout(1000) }).catch(() => undefined);
  });
  return { url, screen: () => stripVTControlCharacters(seen.stdout) };
}

const FILES = {
  "holdfast.yaml": "model: script/replies.yaml",
  "replies.yaml": "[{ turn: 0, calls: [{ tool: pay, args: { amount: 5 } }] }, { text: Paid ✓ }]",
  "tools.mjs":
    'import { tool } from "holdfast"; export const pay = tool({ input: { type: "object" }, wait: true, run: () => "ok" });',
  "w.yaml": "steps: { settle: { prompt: Pay., tools: [pay] } }",
};

test.each([
  ["http/protobuf", "none"],
  ["http/protobuf", "gzip"],
  ["http/json", "none"],
])(
  "a real OTLP receiver accepts a run's spans from two processes, as %s with compression %s",
  async (protocol, compression) => {
    const { url, screen } = await receiver();
    const here = project(FILES, {
      OTEL_EXPORTER_OTLP_ENDPOINT: url,
      OTEL_EXPORTER_OTLP_PROTOCOL: protocol,
      OTEL_EXPORTER_OTLP_COMPRESSION: compression,
      OTEL_EXPORTER_OTLP_HEADERS: "Authorization=Bearer%20let-me-in",
      OTEL_SERVICE_NAME: "RefundDesk",
      HOLDFAST_TRACE_CONTENT: "1",
    });
    const first = await here.json("run", "w.yaml", "--trace", '{"tags": ["eu"], "metadata": {"shop": 7}}');
    const second = await here.json("answer", first.json.questions[0].id, "approve");
    expect([first.stderr, second.stderr, second.code]).toEqual(["", "", 0]);
    await eventually(() => screen().includes("RefundDesk"));
  },
);

test("what the receiver refuses is reported, and the run is unharmed", async () => {
  const { url } = await receiver();
  const { code, stderr } = await project(FILES, { OTEL_EXPORTER_OTLP_ENDPOINT: url }).json("run", "w.yaml");
  expect([code, stderr]).toEqual([3, expect.stringContaining("HTTP 401")]);
});
