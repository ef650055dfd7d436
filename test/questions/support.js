import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { tool } from "holdfast";
import { manualClock } from "holdfast/testing";
import { onTestFinished } from "vitest";
import { z } from "zod";
import { open } from "../support/engine.js";
import { project } from "../support/project.js";

export const HOUR = 3_600_000;
export const APPROVE = { action: "approve" };
export const REJECT = { action: "reject" };

export const codeOf = (promise) =>
  promise.then(
    () => "accepted",
    (error) => error.code ?? error,
  );

/** The files of a project whose model is this script. */
export const scripted = (replies) => ({ "holdfast.yaml": "model: script/replies.yaml", "replies.yaml": replies });

/** A project on a SQLite file, with a tool `pay` behind `wait`. `restart` closes the last engine and opens another. */
export function paying(wait, files = {}) {
  const [paid, clock, home] = [[], manualClock(), project(files)];
  const pay = tool({
    description: "Pay an order",
    input: z.object({ order: z.string(), amount: z.number().positive() }),
    wait,
    run: (args) => paid.push(args) && "paid",
  });
  let engine;
  const restart = async (options = {}, { keep = false } = {}) => {
    if (!keep) await engine?.close();
    engine = await open({ project: home.root, store: undefined, clock, ...options, tools: { pay, ...options.tools } });
    return engine;
  };
  return { paid, clock, home, restart };
}

/** A server on loopback that keeps its requests. Set `reply` to change what it does with them. */
export async function receiver() {
  const self = { requests: [], reply: (response) => response.end('{"ok": true}') };
  const server = createServer(async (request, response) => {
    const body = await text(request);
    self.requests.push({ url: request.url, headers: request.headers, body, json: JSON.parse(body) });
    self.reply(response);
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  onTestFinished(() => void server.close().closeAllConnections());
  return Object.assign(self, { url: `http://127.0.0.1:${server.address().port}` });
}
