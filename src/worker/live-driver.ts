import { newQuestionId } from "../kernel/ids.js";
import { perform } from "../kernel/program/effect.js";
import type { Driver } from "../kernel/program/scope.js";
import { waitForTimer } from "../kernel/program/timer.js";
import { cached } from "../plumbing/maps.js";
import type { Validators } from "../questions/answers.js";
import { waitForAnswer } from "../questions/waiting.js";

const drivers = new WeakMap<Validators, Driver>();

/** The driver of a run under a lease: it performs effects, asks people and sets timers. */
export function liveDriver(validators: Validators): Driver {
  return cached(drivers, validators, () => ({
    step: () => undefined,
    effect: perform,
    questionId: newQuestionId,
    answer: (scope, question) => waitForAnswer(scope, question, validators),
    sleep: waitForTimer,
  }));
}
