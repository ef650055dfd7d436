import { createEngine } from "holdfast";
import { onTestFinished } from "vitest";
import { parse } from "yaml";
import { project } from "./project.js";

/** An engine that closes when the test ends. By default it has an empty project and a store in memory. */
export async function open(options = {}) {
  const engine = await createEngine({ store: ":memory:", ...options, project: options.project ?? project().root });
  onTestFinished(() => engine.close());
  return engine;
}

/** Runs a workflow, given as YAML, on a new engine. */
export async function run(yaml, inputs = {}, options = {}) {
  return (await open(options)).run(parse(yaml), inputs);
}

export async function eventsOf(engine, id) {
  const events = [];
  for await (const event of engine.events(id, { live: false })) events.push(event);
  return events;
}

/** A promise that the test settles. */
export function latch() {
  let open;
  const promise = new Promise((resolve) => (open = resolve));
  return Object.assign(promise, { open });
}
