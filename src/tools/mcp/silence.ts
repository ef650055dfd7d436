/** Aborts when a server has been silent for too long. Time in which it waits for a person does not count. */
export class Silence {
  readonly #controller = new AbortController();
  readonly signal: AbortSignal = this.#controller.signal;
  #timer: NodeJS.Timeout | undefined;
  #excused = 0;

  constructor(private readonly allowed: number) {}

  /** Counts from now. */
  break(): void {
    if (this.#timer) this.#timer.refresh();
    else this.#timer = setTimeout(() => this.#excused === 0 && this.#controller.abort(), this.allowed);
  }

  async excuse<T>(waiting: Promise<T>): Promise<T> {
    this.#excused++;
    try {
      return await waiting;
    } finally {
      this.#excused--;
      this.break();
    }
  }

  end(): void {
    clearTimeout(this.#timer);
  }
}
