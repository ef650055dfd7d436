import { Listeners } from "../../events/listeners.js";
import { type Clock, systemClock } from "../../kernel/clock.js";
import type { Store, UseDatabase } from "../../kernel/store.js";
import { closePython } from "../../loader/code/python.js";
import { projectModels } from "../../loader/models.js";
import { Programs } from "../../loader/programs.js";
import { openProject, type Project } from "../../loader/project/project.js";
import { raisedLimits } from "../../loader/raised-limits.js";
import { Lines } from "../../locks/lines.js";
import { waitForTurn } from "../../locks/turn.js";
import { MemoryStores } from "../../memory/stores.js";
import { builtinsOf } from "../../memory/tools/builtins.js";
import type { ModelSources, Models } from "../../models/models.js";
import { ignoring } from "../../plumbing/errors.js";
import { ForkGuard } from "../../repair/fork-guard.js";
import type { Telemetry } from "../../telemetry/telemetry.js";
import { Throttles } from "../../throttle/throttles.js";
import { ThrottleExtension } from "../../throttle/waiting.js";
import { BUILTINS } from "../../tools/builtin/index.js";
import { Toolbox } from "../../tools/toolbox.js";
import type { Runner } from "../../worker/runner.js";
import type { WorkerServices } from "../../worker/services.js";
import type { EngineOptions } from "../options.js";
import type { RepairContext } from "../repair/context.js";
import { Sessions, type UseRunner } from "../sessions.js";
import { Announcing } from "./announcing.js";
import { LazyRunner } from "./lazy-runner.js";
import { Monitoring } from "./monitoring.js";
import { databaseOf, ProjectStore } from "./project-store.js";
import { projectTelemetry } from "./telemetry.js";

/** What an eval puts in the place of the project's own. */
export interface Substitutes {
  readonly model?: ModelSources["substitute"];
  /** The absolute path of a file, for each agent that is to be read from there. */
  readonly agentFiles?: Readonly<Record<string, string>> | undefined;
}

/** What an engine is made of, wired together. */
export class EngineParts {
  readonly clock: Clock;
  readonly models: Models;
  readonly store: ProjectStore;
  readonly runner: LazyRunner;
  readonly lines: Lines;
  readonly sessions: Sessions;
  readonly memoryStores: MemoryStores;
  readonly programs: Programs;
  readonly announcing: Announcing;
  readonly monitoring: Monitoring;
  readonly listeners = new Listeners();
  readonly #toolbox: Toolbox;
  /** Those of each open store. A test's engine has none, since its calls take no permits. */
  readonly #throttles: Throttles[] | undefined;

  /** It opens the store if that exists, so that a bad one is reported at once. */
  static async open(options: EngineOptions, substitutes: Substitutes = {}): Promise<EngineParts> {
    const project = await openProject(options.project, options.secrets);
    const parts = new EngineParts(project, options, substitutes, await projectTelemetry(project, options));
    await parts.announcing.ready();
    // One that has yet to be encrypted refuses each use instead, so that `rekey` can be called.
    if (parts.store.exists) await parts.use(false, async () => {}).catch(ignoring("rekey_needed"));
    return parts;
  }

  private constructor(
    readonly project: Project,
    options: EngineOptions,
    { model, agentFiles }: Substitutes,
    readonly telemetry: Telemetry | undefined,
  ) {
    this.clock = options.clock ?? systemClock;
    this.#throttles = options.stubs ? undefined : [];
    this.models = projectModels(project, options.model, options, model);
    this.store = new ProjectStore(project, options.store);
    this.runner = new LazyRunner(this.store, (store) => this.#wiring(store));
    this.monitoring = new Monitoring(this.use, this.clock);
    this.lines = new Lines(this.use);
    this.sessions = new Sessions(this.use, this.lines);
    const memoryStores = new MemoryStores(project, options, this.models, this.clock);
    this.memoryStores = memoryStores;
    const builtins = new Map([...BUILTINS, ...builtinsOf(memoryStores)]);
    // An engine that keeps its runs in memory, as `check` does, still needs the project's sign-ins.
    const database: UseDatabase =
      options.store === ":memory:"
        ? databaseOf(project)
        : (creates, work) => this.use(creates, ({ store }) => work(store.database));
    this.#toolbox = new Toolbox(project, this.store.location, memoryStores.folders, options.stubs, builtins, database);
    this.programs = new Programs(project, this.models, this.#toolbox, memoryStores, { ...options, agentFiles });
    this.announcing = new Announcing(project, options, this.clock);
  }

  /** Does some work with the runner. With `create`, the store is made if there is none. */
  readonly use: UseRunner = (create, work) => this.runner.use(create, work);

  close(): Promise<void> {
    return this.runner.close(async () => {
      await Promise.all(this.#throttles?.map((throttles) => throttles.close()) ?? []);
      await Promise.all([
        this.#toolbox.close(),
        closePython(this.project),
        this.memoryStores.close(),
        this.announcing.close(),
      ]);
      await this.telemetry?.close();
    });
  }

  repairContext(runner: Runner): RepairContext {
    const { programs, project, models, telemetry, lines } = this;
    return { runner, lines, programs, project, models: models.choice, telemetry };
  }

  #throttlesOn(store: Store): Throttles | undefined {
    if (!this.#throttles) return undefined;
    // An engine that has closed holds no run to tell.
    const onWoken = (run: string): void =>
      void this.use(false, async (runner) => runner.readInbox(run)).catch(() => {});
    const throttles = new Throttles(store.throttles, this.clock, onWoken);
    this.#throttles.push(throttles);
    return throttles;
  }

  #wiring(store: Store): WorkerServices {
    const throttles = this.#throttlesOn(store);
    return {
      store,
      throttles,
      clock: this.clock,
      limits: this.project.limits,
      models: this.models.choice,
      listeners: this.listeners,
      committed: (run, workflow, commit) => {
        this.monitoring.activity?.committed(run, workflow, commit);
        this.listeners.tell(run, commit);
        this.#toolbox.committed(run, commit);
        this.telemetry?.committed(run, commit, store);
        // Only now: the outbox is read on a connection of its own, which sees nothing that is still to be committed.
        if (commit.notices.length > 0) this.announcing.wake(store);
      },
      extensions: (execution) => [
        ...waitForTurn(execution, this.lines),
        new ForkGuard(execution),
        ...(throttles ? [new ThrottleExtension(execution, throttles)] : []),
      ],
      ...this.announcing.hooks(),
      load: (hash) => this.programs.stored(hash, () => store.definition(hash)),
      raisedLimits: (program) => raisedLimits(program, this.project.root, this.programs.library()),
    };
  }
}
