// A tool as its throttles see it.
import type { Scope } from "../../kernel/program/scope.js";
import { HoldfastError, messageOf } from "../../plumbing/errors.js";
import { type Json, toJson } from "../../plumbing/json.js";
import type { Throttle } from "../../throttle/admission.js";
import { keyFor } from "../../throttle/key.js";
import { type Service, throttleOf } from "../../throttle/service.js";
import type { Arguments } from "./arguments.js";
import type { Binding, ToolThrottle } from "./binding.js";

/** How often a call is made again after a 429, if no other call is waiting. */
const RETRIES = 3;
const NONE: readonly Throttle[] = [];

export class ToolService implements Service {
  readonly name: string;
  readonly throttles: readonly Throttle[];
  readonly remote: boolean;
  readonly retries = RETRIES;

  constructor(
    private readonly binding: Binding,
    private readonly args: Arguments,
    private readonly scope: Scope,
  ) {
    this.name = binding.name;
    this.throttles = binding.throttles?.map(this.#throttle, this) ?? NONE;
    this.remote = binding.credential !== undefined;
  }

  /** Secrets are known by their names here, and each user may have other values under those. */
  credential(): unknown {
    const { credential, name, secrets } = this.binding;
    return [credential?.(this.args.shown) ?? name, secrets.personal && this.scope.execution.journal.started.user];
  }

  #throttle(throttle: ToolThrottle): Throttle {
    const id = (this.binding.anonymous && throttle.code) || `${throttle.owner} ${throttle.name}`;
    return throttleOf(id, throttle.name, throttle, keyOf(throttle, this.args, this.scope));
  }
}

function keyOf({ name, key }: ToolThrottle, { live, shown }: Arguments, scope: Scope): Json | undefined {
  if (typeof key !== "function") return key === undefined ? undefined : keyFor(key, scope, { args: shown });
  try {
    const value = key(live);
    if (value === undefined) throw new Error("it gave nothing");
    return toJson(value, "its result");
  } catch (error) {
    throw new HoldfastError("expression_failed", `The throttle's key of ${name} failed: ${messageOf(error)}.`, {
      final: true,
    });
  }
}
