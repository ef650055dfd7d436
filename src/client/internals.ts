import type { ScheduleFault } from "../announce/alerts.js";
import type { RunEvent } from "../events/event.js";
import type { Listeners } from "../events/listeners.js";
import type { Run } from "../kernel/run.js";
import type { Store } from "../kernel/store.js";
import type { Catalog, Catalogs } from "../loader/catalog.js";
import type { WorkflowReference } from "../loader/programs.js";
import { type Starters, startersOf } from "../questions/approvers.js";
import type { EvalStore } from "../store/evals.js";
import type { Overview } from "../store/search/summary.js";
import { type SignIns, signInsOn } from "../store/sign-ins.js";
import type { Program } from "../workflow/run/program.js";
import type { RunSelector } from "./runs/filter.js";
import { eventsOf } from "./runs/reading.js";
import type { EngineParts } from "./wiring/parts.js";

/** What the command and the server need of an engine, and the library does not offer. */
export class Internals {
  #catalogs: Promise<Catalogs> | undefined;

  constructor(readonly parts: EngineParts) {}

  get signIns(): SignIns {
    return signInsOn((creates, work) => this.parts.use(creates, ({ store }) => work(store.database)));
  }

  /** What evals have stored. */
  async evals(): Promise<EvalStore> {
    const { EvalStore } = await import("../store/evals.js");
    return new EvalStore((creates, work) => this.parts.use(creates, ({ store }) => work(store.database)));
  }

  /** Where the runs are stored. */
  location(): Promise<string> {
    return this.parts.use(false, async ({ store }) => store.location);
  }

  /** Today's version of a workflow. */
  program(workflow: WorkflowReference): Promise<Program> {
    return this.parts.programs.current(workflow);
  }

  /** The version that a run has. */
  programOf(id: string): Promise<Program | undefined> {
    return this.parts.use(false, (runner) => runner.programOf(id));
  }

  /** The project's workflows and agents. A workflow whose files are broken keeps its last good version. */
  async catalog(): Promise<Catalog> {
    this.#catalogs ??= import("../loader/catalog.js").then(
      ({ Catalogs }) => new Catalogs(this.parts.project.root, this.parts.programs),
    );
    return (await this.#catalogs).current();
  }

  /** For what the server reads of the store, and the library does not. */
  withStore<T>(read: (store: Store) => Promise<T>): Promise<T> {
    return this.parts.use(false, ({ store }) => read(store));
  }

  /** All that the journal has now of a run's current generation. */
  async storedEvents(id: string): Promise<RunEvent[]> {
    const events: RunEvent[] = [];
    for await (const event of eventsOf(this.parts, id, { live: false })) if ("seq" in event) events.push(event);
    return events;
  }

  /** Who started a run. */
  starters(id: string): Promise<Starters> {
    return this.parts.use(false, ({ store }) => startersOf(store, id));
  }

  /** The ids of runs that need a process: theirs died, an answer waits, or a timer is due. */
  due(): Promise<string[]> {
    return this.parts.use(false, (runner) => runner.due());
  }

  /** The oldest run that holds the lock which this one waits for. */
  queuedBehind(id: string): Promise<string | undefined> {
    return this.parts.use(false, async ({ store }) => (await store.locks.waitOf(id, 0))?.behind);
  }

  /** Sums up the runs of a period. `bucket` is a duration. */
  async overview(selector: RunSelector, bucket?: string): Promise<Overview> {
    return (await import("./runs/overview.js")).overview(this.parts, selector, bucket);
  }

  /** The runs that were forked from this one, oldest first. */
  forks(id: string): Promise<Pick<Run, "id" | "status">[]> {
    return this.parts.use(false, async (runner) => (await import("./repair/fork.js")).forksOf(runner, id));
  }

  /** The greatest of the ids of runs from `from` up to, and not including, `to`. */
  lastId(from: string, to: string): Promise<string | undefined> {
    return this.parts.use(false, ({ store }) => store.lastId(from, to));
  }

  /** Tells the announcers that hear of failed runs. */
  scheduleFailed(fault: ScheduleFault): Promise<void> {
    return this.parts.use(true, ({ store }) => this.parts.announcing.scheduleFailed(store, fault));
  }

  /** Names who is told of each run that fails in this process. */
  onFailure(report: Listeners["onFailure"]): void {
    this.parts.listeners.onFailure = report;
  }
}
