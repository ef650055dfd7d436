import { once } from "node:events";
import { type CallToolResult, createMcpHandler, Server, type Tool } from "@modelcontextprotocol/server";
import * as z from "zod";
import manifest from "../../../package.json" with { type: "json" };
import { audienceOf } from "../../client/access/audience.js";
import type { Caller } from "../../client/access/roles.js";
import { demandRun } from "../../client/access/rules.js";
import type { Engine } from "../../client/engine.js";
import type { Run } from "../../kernel/run.js";
import type { Version } from "../../loader/programs.js";
import { HoldfastError } from "../../plumbing/errors.js";
import { asText } from "../../plumbing/json.js";
import { suggest } from "../../plumbing/suggest.js";
import { withoutLinks } from "../../questions/hidden-links.js";
import { inputsShape } from "../../workflow/check/inputs.js";
import { admissionOf } from "../auth/admission.js";
import { fingerprintOf } from "../auth/callers.js";
import { validated } from "../http/body.js";
import { refusalOf } from "../http/refusals.js";
import type { Log } from "../http/route.js";

/** Clients give up on a call after a minute, and a model that is told of a timeout starts the work again. */
const RESULT_TIMEOUT = 45_000;

// There is no tool that answers a question: a model must not be able to approve its own request.
const GET_RUN = {
  name: "holdfast_get_run",
  description: "Gets the status and result of a run that was still running, or waiting for a person.",
  inputSchema: {
    type: "object",
    properties: { id: { type: "string", description: "The run's id." } },
    required: ["id"],
    additionalProperties: false,
  },
  annotations: { readOnlyHint: true },
} satisfies Tool;

/** Each workflow as a tool. Runs belong to `caller`. */
export function mcpServer(engine: Engine, caller: Caller, log: Log): Server {
  const server = new Server({ name: "holdfast", version: manifest.version }, { capabilities: { tools: {} } });
  server.setRequestHandler("tools/list", async () => ({
    tools: [...Array.from(await versionsByTool(engine), ([name, version]) => toolOf(name, version)), GET_RUN],
  }));
  server.setRequestHandler("tools/call", ({ params }) =>
    call(engine, caller, params.name, params.arguments ?? {}).then(resultOf, (error: unknown) => ({
      isError: true,
      content: [{ type: "text" as const, text: refusalOf(error, audienceOf(caller), log).message }],
    })),
  );
  return server;
}

export function answerMcp(
  engine: Engine,
  caller: Caller,
  log: Log,
  request: Request,
  parsedBody: unknown,
): Promise<Response> {
  return createMcpHandler(() => mcpServer(engine, caller, log)).fetch(request, { parsedBody });
}

async function versionsByTool(engine: Engine): Promise<Map<string, Version>> {
  const tools = new Map<string, Version>();
  for (const { name, version } of (await engine.internal.catalog()).workflows.values()) {
    const fits = /^[\w-]{1,64}$/.test(name) && name !== GET_RUN.name;
    if (version)
      tools.set(
        fits ? name : `${name.replace(/[^\w-]/g, "_").slice(0, 55)}_${fingerprintOf(name).slice(0, 8)}`,
        version,
      );
  }
  return tools;
}

function toolOf(name: string, { program: { plan } }: Version): Tool {
  const description = plan.description ?? `Runs the workflow ${plan.name}.`;
  return {
    name,
    description,
    inputSchema: { ...inputsShape(plan.inputs), type: "object", additionalProperties: false },
  };
}

async function call(engine: Engine, caller: Caller, name: string, args: Record<string, unknown>): Promise<Run> {
  if (name === GET_RUN.name) {
    const { id } = validated(z.strictObject({ id: z.string() }), args, "arguments");
    await demandRun(engine, caller, id, "read");
    return settled(engine, id);
  }
  const tools = await versionsByTool(engine);
  const version = tools.get(name);
  if (!version)
    throw new HoldfastError("unknown_workflow", `There is no tool "${name}". ${suggest(name, tools.keys())}`);
  const user = caller.name;
  const { id, waitingFor } = await admissionOf(engine).start(caller, () => engine.start(version, args, { user }));
  if (!waitingFor) return settled(engine, id);
  // Its events end where it queues, but `run` waits for its turn. The run exists, so its caller hears of it in any case.
  const rested = engine.run(version, args, { user, id }).catch(() => {});
  await Promise.race([rested, once(AbortSignal.timeout(RESULT_TIMEOUT), "abort")]);
  return withoutLinks(await engine.get(id));
}

async function settled(engine: Engine, id: string): Promise<Run> {
  for await (const _event of engine.events(id, { signal: AbortSignal.timeout(RESULT_TIMEOUT) }));
  return withoutLinks(await engine.get(id));
}

function resultOf({ id, status, output, error, questions, waitingFor }: Run): CallToolResult {
  const later = `Do not start it again. Call ${GET_RUN.name} with the id ${id} for its result.`;
  const asked = questions.map(({ question }) => asText(question)).join("; ");
  const reason = asked ? ` for a person to answer ${asked}` : waitingFor ? " for its turn" : "";
  const text = {
    completed: asText(output),
    failed: `The run ${id} failed: ${error?.message}`,
    cancelled: `The run ${id} was cancelled.`,
    running: `The run has not finished. ${later}`,
    waiting: `The run has not finished: it waits${reason}. ${later}`,
  }[status];
  return {
    content: [{ type: "text", text }],
    structuredContent: { id, status, output, error },
    isError: status === "failed" || status === "cancelled",
  };
}
