import { type Announcer, wantsQuestion } from "../announce/announcer.js";
import type { Announce } from "../announce/announcers.js";
import type { Envelope } from "../announce/envelope.js";
import { HoldfastError, messageOf } from "../plumbing/errors.js";
import { isObject, type Json } from "../plumbing/json.js";
import { checkOptions, type OptionKeys } from "../plumbing/options.js";
import { emitWarning } from "../plumbing/text.js";
import { DEFAULT_LIMITS } from "../schema/limits.js";
import { asShown, edited } from "./approved-arguments.js";
import { parsePolicy, type WaitOptions } from "./policy.js";
import { openAnnouncers, type PublishOptions, publish } from "./publish.js";
import { canonical, type Interrupt, type Parked, questionIdFor, shown } from "./question.js";

/** What a binding says of its framework. `Context` is what the framework gives a tool after its arguments. */
export interface Framework<Context, Result> {
  /** Parks the call on `value`. When the framework enters the call again, it gives the answer. */
  interrupt(value: Parked, context: Context): unknown;
  /** Gives the value that this call parked on when it was first entered. It is for frameworks that run code again. */
  firstParked?(value: Parked, context: Context): Parked | Promise<Parked>;
  /** The pauses in what the framework returned. */
  interruptsIn(result: Result): readonly Interrupt[];
  /** For async mode. */
  currentThreadId(context: Context): string | undefined;
  /**
   * Whether a call waits. One that has parked still does when it is entered again, whatever `when` would say by then.
   * Without this, `when` is asked each time.
   */
  waits?(when: () => Promise<boolean>, context: Context): boolean | Promise<boolean>;
}

/** An envelope's `reply_with`, with the answer filled in. */
export interface Reply {
  readonly question_id: string;
  readonly answer: Json;
}

/** `decision` is the answer, under `decides`, unless `when` let the call through without one. */
export type Body<Args, Context, Output> = (args: Args, context: Context, decision?: Json) => Output | Promise<Output>;

export interface Waiting<Args, Context, Output> {
  /** Gives the function's result, or the answer that kept it from running, or in async mode `{status, question_id, function}`. */
  (args: Args, context: Context): Promise<Output | Json>;
  /** What a call with these arguments would park on, if anything. It is for frameworks that ask before they call. */
  parksOn(args: Args, context: Context): Promise<Parked | undefined>;
}

export function makeWait<Context, Result>(framework: Framework<Context, Result>) {
  return function wait<Args, Output>(
    options: WaitOptions<Args>,
    body: Body<Args, Context, Output>,
  ): Waiting<Args, Context, Output> {
    const { name = body.name, decides, announce } = options;
    const policy = parsePolicy({ ...options, name });
    const announcers = announce && openAnnouncers(announce);

    const questionOf = async (args: Args, context: Context): Promise<Parked | undefined> => {
      const when = (): Promise<boolean> => mustWait(options, args, name);
      if (!(await (framework.waits && !announcers ? framework.waits(when, context) : when()))) return undefined;
      const question = { function: name, args: shown(args) };
      if (Buffer.byteLength(canonical(question)) > DEFAULT_LIMITS.question) {
        const message = `The arguments of ${name} are over ${DEFAULT_LIMITS.question} bytes, too many to ask about. Pass a reference.`;
        throw new HoldfastError("limit_question", message);
      }
      return { question, __wait__: policy, __source__: { function: name }, __asked_at__: Date.now() };
    };

    const call = async (args: Args, context: Context): Promise<Output | Json> => {
      const value = await questionOf(args, context);
      if (!value) return body(args, context);
      if (announcers) {
        const thread = framework.currentThreadId(context);
        if (!thread)
          throw new HoldfastError(
            "no_thread",
            `${name} is in async mode, and this call has no thread id. See docs/guides/approvals-for-other-frameworks.md.`,
          );
        const id = questionIdFor(thread, name, args);
        await publishOrThrow({ id, value }, thread, announcers);
        return { status: "pending_approval", question_id: id, function: name };
      }
      const parked = (await framework.firstParked?.(value, context)) ?? value;
      const answer = shown(await framework.interrupt(parked, context));
      if (decides) return body(asShown(args, parked, name), context, answer);
      if (!isObject(answer) || answer.action !== "approve") return answer;
      return body(await edited(asShown(args, parked, name), answer.args, options, name), context);
    };
    return Object.assign(call, {
      parksOn: async (args: Args, context: Context) => (announcers ? undefined : questionOf(args, context)),
    });
  };
}

const PUBLISH_KEYS: OptionKeys<PublishOptions> = { replyTo: true, clock: true, onError: true };

export function makePublishInterrupts<Context, Result>(framework: Framework<Context, Result>) {
  /** Announces the questions in a framework's result, and gives their envelopes whether or not they were delivered. */
  return async function publishInterrupts(
    result: Result,
    threadId: string,
    announce: Announce,
    options?: PublishOptions,
  ): Promise<Envelope[]> {
    checkOptions("publishInterrupts", options, PUBLISH_KEYS);
    return publish(framework.interruptsIn(result), threadId, openAnnouncers(announce), options);
  };
}

/** Nothing is parked that could be published again, so the caller is not told that someone was asked when nobody was. */
async function publishOrThrow(interrupt: Interrupt, thread: string, announcers: readonly Announcer[]): Promise<void> {
  const errors: string[] = [];
  const onError = (error: unknown, _: Envelope, name: string): void => void errors.push(`${name}: ${messageOf(error)}`);
  const [envelope] = await publish([interrupt], thread, announcers, { onError });
  const tried = announcers.filter(
    (announcer) => announcer.only.includes("created") && wantsQuestion(announcer, envelope?.tags),
  );
  if (errors.length < tried.length) {
    for (const error of errors) emitWarning(`${interrupt.id} was not announced to ${error}`);
    return;
  }
  const cause = errors.join(" ") || "No announcer takes it.";
  throw new HoldfastError("delivery_failed", `The request for approval reached nobody. ${cause}`);
}

async function mustWait<Args>(options: WaitOptions<Args>, args: Args, name: string): Promise<boolean> {
  try {
    return options.when === undefined || Boolean(await options.when(args));
  } catch (error) {
    emitWarning(`The call to ${name} waits, because its "when" failed: ${messageOf(error)}`);
    return true;
  }
}
