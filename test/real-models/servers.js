import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { promisify } from "node:util";
import { freePort } from "../support/port.js";

const HOME = join(import.meta.dirname, "../../.cache/models");
const weights = (name) => join(HOME, `${name}.gguf`);

// Each server holds `window` tokens. It gives the names of its two models, the variables that lead to them, and `stop`.

export async function startLlamaCpp(window) {
  const serve = async (name, ...args) => {
    const port = await freePort();
    const all = [
      "--model",
      weights(name),
      "--alias",
      name,
      "--host",
      "127.0.0.1",
      "--port",
      port,
      "--offline",
      ...args,
    ];
    return start("llama.cpp/bin/llama-server", all, {}, `http://127.0.0.1:${port}`, "/health");
  };
  const chat = await serve("smollm3", "--ctx-size", window, "--parallel", 1, "--reasoning", "off");
  const embedding = await serve("minilm", "--embeddings");
  return {
    model: "llamacpp/smollm3",
    embedding: "vectors/minilm",
    settings: { providers: { vectors: { type: "llamacpp", base_url: embedding.url } } },
    env: { LLAMACPP_BASE_URL: chat.url },
    stop: () => Promise.all([chat.stop(), embedding.stop()]),
  };
}

export async function startOllama(window) {
  const folder = mkdtempSync(join(tmpdir(), "holdfast-ollama-"));
  process.once("exit", () => rmSync(folder, { recursive: true, force: true }));
  const url = `http://127.0.0.1:${await freePort()}`;
  const env = { HOME: folder, OLLAMA_HOST: url, OLLAMA_CONTEXT_LENGTH: window, OLLAMA_NO_CLOUD: 1 };
  const server = await start("ollama/bin/ollama", ["serve"], env, url, "/api/version");
  // Ollama does not read the Jinja template that comes with the weights.
  const template = readFileSync(join(import.meta.dirname, "smollm3.template"), "utf8");
  // Its Chat Completions sets the temperature to 1, over a Modelfile's. min_p brings that near the model's own 0.6.
  // Without the stop, the model writes on after a call, and makes up the result.
  const smollm3 = `TEMPLATE """${template}"""\nPARAMETER min_p 0.3\nPARAMETER stop </tool_call>`;
  for (const [name, more] of Object.entries({ smollm3, minilm: "" })) {
    writeFileSync(join(folder, "Modelfile"), `FROM ${weights(name)}\n${more}\n`);
    await promisify(execFile)(join(HOME, "ollama/bin/ollama"), ["create", name], { cwd: folder, env });
  }
  return {
    model: "ollama/smollm3",
    embedding: "ollama/minilm",
    settings: {},
    env: { OLLAMA_BASE_URL: url },
    async stop() {
      await server.stop();
      rmSync(folder, { recursive: true });
    },
  };
}

async function start(program, args, env, url, health) {
  if (!existsSync(weights("smollm3"))) throw new Error("There are no weights. Run test/real-models/prepare.sh.");
  const child = spawn(join(HOME, program), args.map(String), { env, stdio: ["ignore", "ignore", "pipe"] });
  const ended = once(child, "exit");
  const end = () => child.kill();
  process.once("exit", end);
  let log = "";
  child.stderr.setEncoding("utf8").on("data", (text) => (log = (log + text).slice(-4000)));
  while (!(await fetch(url + health).catch(() => undefined))?.ok) {
    if (child.exitCode !== null || child.signalCode !== null) throw new Error(`${program} did not start:\n${log}`);
    await delay(200);
  }
  return {
    url,
    async stop() {
      process.off("exit", end);
      end();
      await ended;
    },
  };
}
