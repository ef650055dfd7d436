import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { listen, mounted, shop, streamingModel, tokenOf } from "../server/support.js";
import { REPOSITORY } from "../support/project.js";

const PYTHON = join(REPOSITORY, ".cache/openai-python/bin/python");

/** Runs Python that has a `client` of the server at `url`, and gives the JSON that it prints. */
async function python({ home, url }, code) {
  if (!existsSync(PYTHON))
    throw new Error("OpenAI's client is not installed. Run: source .ci/services/openai-python.sh");
  const preamble = `import json, openai
client = openai.OpenAI(base_url="${url}/v1", api_key="${tokenOf("rita")}")
def ask(model): return dict(model=model, messages=[{"role": "user", "content": "A-1"}])`;
  const { stdout, stderr } = await home.spawn(PYTHON, ["-c", `${preamble}\n${code}`], { env: { NO_PROXY: "*" } }).done;
  expect(stderr).toBe("");
  return JSON.parse(stdout);
}

const talking = (steps) => ({ ...shop(), "workflows/w.yaml": { inputs: { message: "string" }, steps } });

test("OpenAI's Python client lists models, and reads a reply whole, as chunks and through its stream helper", async () => {
  const server = await mounted(shop(), { model: streamingModel(() => ["Grüß ", "dich"]) });
  const code = `
chunks = client.chat.completions.create(stream=True, **ask("support"))
with client.chat.completions.stream(stream_options={"include_usage": True}, **ask("support")) as stream:
    final = stream.get_final_completion()
print(json.dumps([
    [model.id for model in client.models.list()],
    client.chat.completions.create(**ask("support")).choices[0].message.content,
    "".join(chunk.choices[0].delta.content or "" for chunk in chunks),
    [final.choices[0].message.content, final.choices[0].finish_reason, final.usage.total_tokens],
]))`;
  expect(await python(server, code)).toEqual([
    ["echo", "support"],
    "Grüß dich",
    "Grüß dich",
    ["Grüß dich", "stop", 150],
  ]);
});

test("a run that fails in the middle of a stream raises the client's own error", async () => {
  const code = `
try: list(client.chat.completions.create(stream=True, **ask("w")))
except openai.APIError as error: print(json.dumps(error.code))`;
  expect(await python(await mounted(talking({ a: { value: "${int(inputs.message)}" } })), code)).toBe("run_failed");
});

test("the client's own retry of a lost reply does not pay again", async () => {
  const { home, handler } = await mounted(
    talking({ a: { call: "pay", with: { order: "${inputs.message}", amount: 5 } } }),
  );
  let attempts = 0;
  const url = await listen((request, response) => {
    if (attempts++ === 0) response.writeHead = () => response.destroy();
    handler.listener(request, response);
  });
  const code = 'print(client.chat.completions.create(**ask("w")).choices[0].message.content)';
  expect([await python({ home, url }, code), attempts, home.lines("ledger").length]).toEqual([{ paid: 5 }, 2, 1]);
});
