import { setTimeout as delay } from "node:timers/promises";

/**
 * The people of a trial. Two of them race to answer each question. One looks up each unknown outcome in the outside log,
 * once no living process can still be making the call. One cancels sagas.
 */
export class Operator {
  /** The answers that Holdfast said it had accepted, by question id. */
  accepted = new Map();
  outcomes = { done: 0, retry: 0 };
  errors = [];
  #busy = new Set();
  #cancelled = new Set();
  #refusals = ["already_answered", "store_failed", "closed"];

  /** The engine has no user code, as on a web host, so it never runs a step. */
  constructor(engine, outside, fleet, { failover }) {
    Object.assign(this, { engine, outside, fleet });
    // A question that only the old primary had can be read there, and is gone after the failover until it is asked again.
    if (failover) this.#refusals.push("unknown_question");
  }

  async attend() {
    for (const call of this.outside.read().calls) if (call.includes("-working ")) this.#cancel(call.split(" ")[1]);
    for (const question of await this.engine.questions()) {
      if (question.question === "Cancel me") {
        this.#cancel(question.run);
        continue;
      }
      // A question whose accepted answer was lost must stay open, and not be answered again.
      if (this.#busy.has(question.id) || this.accepted.has(question.id)) continue;
      this.#busy.add(question.id);
      const work =
        question.kind === "ask"
          ? Promise.all(["ann", "bob"].map((text) => this.#answer(question, { text })))
          : this.#lookUp(question);
      void work.finally(() => this.#busy.delete(question.id));
    }
  }

  get idle() {
    return this.#busy.size === 0;
  }

  /** A cancel that Holdfast says it has recorded is not sent again. */
  #cancel(run) {
    if (this.#cancelled.has(run)) return;
    this.#cancelled.add(run);
    this.engine.cancel(run).catch(({ code, message }) => {
      if (this.#refusals.includes(code)) this.#cancelled.delete(run);
      else if (!message.includes("The cancel is recorded")) this.errors.push(message);
    });
  }

  async #lookUp(question) {
    const { function: name, args } = question.question;
    const call = `${question.run} ${name.endsWith(".undo") ? `undo ${args.args.what}` : args.what}`;
    const underWay = () => [...this.fleet.workers].some(({ pid }) => this.outside.read().calls.has(`${pid} ${call}`));
    await delay(500);
    await this.fleet.settle();
    while (underWay()) await delay(50);
    const [value] = this.outside.read().payments.get(call) ?? [];
    this.outcomes[value === undefined ? "retry" : "done"]++;
    // A call that is to be undone is not made again.
    const notDone = question.actions.includes("retry") ? "retry" : "fail";
    await this.#answer(question, { action: value === undefined ? notDone : "done", value });
  }

  async #answer({ id, run }, answer) {
    const error = await this.engine.answer(id, answer).then(
      () => undefined,
      (thrown) => thrown,
    );
    if (!error || error.message.startsWith("The answer is recorded."))
      this.accepted.set(id, [...(this.accepted.get(id) ?? []), { run, ...answer }]);
    // A cancel withdraws the question about a lost call, and its clean-up then asks another.
    else if (error.code === "question_withdrawn" && this.#cancelled.has(run)) return;
    else if (!this.#refusals.includes(error.code)) this.errors.push(`${run}: ${error.message}`);
  }
}
