import * as z from "zod";
import type { Json, JsonObject } from "../../plumbing/json.js";
import { signalName } from "../../questions/signals.js";
import { APPROVAL, type GatePolicy, gateKeys, type Policy } from "../../schema/policy.js";
import { checkPolicy } from "../../workflow/check/policy.js";
import type { Reporter } from "../../workflow/check/reporter.js";
import type { Frame } from "../../workflow/run/frame.js";

/** A point at which a call may have to wait for a person. In its methods, `args` is what the tool would get, and `shown` the same as JSON. */
export interface Gate {
  /** Tells its question from those of the call's other gates. */
  readonly key: string;
  readonly policy: GatePolicy;
  /** Its methods read the surroundings of the step, which a detached call leaves behind. */
  readonly scoped?: boolean;
  /** For a gate that detaches: the name of the call in the run's program. */
  readonly place?: string;
  /** `edited` names the arguments whose values an approver wrote. */
  when(args: unknown, shown: JsonObject, frame: Frame, edited: readonly string[]): unknown;
  /** The policy of one call, with its expressions filled in. */
  policyFor(args: unknown, shown: JsonObject, frame: Frame): Policy & { readonly show?: Json | undefined };
  /** Code that finds what its question shows. */
  readonly lookUp?: ((args: unknown) => unknown) | undefined;
}

/** When a call waits for a person, and the policy of that question. */
export type Wait<Args> = Omit<z.input<z.ZodObject<typeof gateKeys>>, "reason" | "correlation" | "show"> & {
  /** Default: always. If it throws, the call waits. */
  when?(args: Args): boolean | Promise<boolean>;
  /** Why a person is asked. */
  readonly reason?: string | ((args: Args) => string);
  /** What the approver is shown beside the arguments. A function may look it up, and must change nothing. */
  readonly show?: Json | ((args: Args) => unknown);
  /** The name under which `engine.signal` answers the question. */
  readonly correlation?: string | ((args: Args) => string | number);
};

const functionSchema = z.custom<(args: unknown) => unknown>(
  (value) => typeof value === "function",
  "must be a function",
);

export const toolWaitSchema = z.union([
  z.boolean(),
  z.strictObject({
    ...gateKeys,
    when: functionSchema.optional(),
    show: z.union([functionSchema, gateKeys.show]).optional(),
    reason: z.union([gateKeys.reason, functionSchema]).optional(),
    correlation: z.union([gateKeys.correlation, functionSchema]).optional(),
  }),
]);

/** The gate that a tool declares for itself, if any. */
export function toolGates(name: string, wait: z.output<typeof toolWaitSchema> | undefined, reporter: Reporter): Gate[] {
  if (!wait) return [];
  const { when, show, reason, correlation, ...policy } = wait === true ? {} : wait;
  checkPolicy(policy, APPROVAL, ["wait"], reporter);
  const rule = `${name} needs approval ${when ? "for arguments like these" : "every time"}.`;
  const policyFor = (args: unknown): Policy => ({
    ...policy,
    reason: typeof reason === "function" ? String(reason(args)) : (reason ?? rule),
    correlation:
      correlation && signalName(typeof correlation === "function" ? correlation(args) : correlation, "The correlation"),
  });
  const lookUp = typeof show === "function" ? show : show === undefined ? undefined : () => show;
  return [{ key: "tool", policy, when: (args) => !when || when(args), policyFor, lookUp }];
}
