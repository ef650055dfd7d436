import type { Store } from "../../kernel/store.js";
import { HoldfastError } from "../../plumbing/errors.js";
import { Runner } from "../../worker/runner.js";
import type { WorkerServices } from "../../worker/services.js";
import type { ProjectStore } from "./project-store.js";

/** The life of an engine's store: it opens on first use, and closes only after the last. */
export class LazyRunner {
  #runner: Promise<Runner> | undefined;
  /** Answers reads for as long as the project has no store. */
  #emptyRunner: Promise<Runner> | undefined;
  #state: "open" | "draining" | "closed" = "open";
  #uses = 0;
  /** Settles when the last use has ended. It is made only to close. */
  #unused: Promise<void> | undefined;
  #onUnused: (() => void) | undefined;

  constructor(
    private readonly store: ProjectStore,
    private readonly wiring: (store: Store) => WorkerServices,
  ) {}

  /** Whether the store itself is open, and not only an empty one in place of one that does not exist yet. */
  get stored(): boolean {
    return this.#runner !== undefined;
  }

  /** `create` is for work that starts something: it makes the store if there is none, and is refused while closing. */
  use<T>(create: boolean, use: (runner: Runner) => Promise<T>): Promise<T> {
    if (this.#state === "closed" || (create && this.#state === "draining"))
      return Promise.reject(new HoldfastError("closed", "This engine is closed."));
    const call = this.#open(create).then(use);
    this.#uses++;
    call.then(this.#useEnded, this.#useEnded);
    return call;
  }

  readonly #useEnded = (): void => {
    if (--this.#uses > 0) return;
    this.#unused = undefined;
    this.#onUnused?.();
  };

  /** Releases every run and waits for every use. `finish` then has the store to itself, before it closes. */
  async close(finish: () => Promise<unknown>): Promise<void> {
    this.#state = "draining";
    const opened = await Promise.allSettled([this.#runner, this.#emptyRunner]);
    const runners = opened.flatMap((result) => (result.status === "fulfilled" && result.value) || []);
    await Promise.all(runners.map((runner) => runner.close()));
    while (this.#uses > 0) {
      this.#unused ??= new Promise((resolve) => (this.#onUnused = resolve));
      await this.#unused;
    }
    this.#state = "closed";
    await finish();
    await Promise.all(runners.map(({ store }) => store.close()));
  }

  #open(create: boolean): Promise<Runner> {
    const runnerOn = (store: Store): Runner => new Runner(this.wiring(store));
    if (!this.#runner && !create && !this.store.exists) {
      this.#emptyRunner ??= this.store.empty().then(runnerOn);
      return this.#emptyRunner;
    }
    this.#runner ??= this.store.open().then(runnerOn, (error: unknown) => {
      this.#runner = undefined;
      throw error;
    });
    return this.#runner;
  }
}
