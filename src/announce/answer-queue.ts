import { pause } from "../kernel/clock.js";
import { spreadBackoff } from "../plumbing/backoff.js";
import { HoldfastError, messageOf } from "../plumbing/errors.js";
import { parseExactJson } from "../plumbing/exact-json.js";
import { isObject } from "../plumbing/json.js";
import { emitWarning } from "../plumbing/text.js";
import type { Filled } from "../tools/secrets/secrets.js";
import type { AnswerQueue } from "./announcer-settings.js";
import { openQueue } from "./channels/aws.js";

export interface Receiver {
  /** Resolves once the answer is durable. */
  accept(message: unknown, by: string | undefined): Promise<unknown>;
  report(error: HoldfastError): void;
}

/** The question has closed or changed, or the answer is too old, so no later try could go differently. */
const SPENT = ["already_answered", "question_expired", "question_withdrawn", "question_changed", "answer_lapsed"];
const LONGEST_PAUSE = 60_000;

/** Gives the loop that takes answer messages from an SQS queue until its signal aborts. */
export async function openAnswerQueue(settings: Filled<AnswerQueue>, given: Receiver) {
  const { sqs: QueueUrl, trust_by: trusted = false } = settings;
  const { sdk, client } = await openQueue(QueueUrl, settings, "Taking answers from SQS");
  const report = (error: HoldfastError): void =>
    void (async () => given.report(error))().catch((thrown: unknown) =>
      emitWarning(`onError threw: ${messageOf(thrown)}`),
    );
  const receiver = { ...given, report };
  const receive = { QueueUrl, MaxNumberOfMessages: 10, WaitTimeSeconds: 20 };
  return async (signal: AbortSignal): Promise<void> => {
    for (let failures = 0; !signal.aborted; ) {
      try {
        const { Messages = [] } = await client.send(new sdk.ReceiveMessageCommand(receive), { abortSignal: signal });
        // In order, as a FIFO queue promises. A crash before the delete brings the message back, to be refused as a repeat.
        for (const { Body = "", MessageId = "", ReceiptHandle } of Messages) {
          if (await take(Body, MessageId, trusted, receiver))
            await client.send(new sdk.DeleteMessageCommand({ QueueUrl, ReceiptHandle }));
        }
        failures = 0;
      } catch (error) {
        if (signal.aborted) return;
        receiver.report(
          new HoldfastError("queue_failed", `The queue of answers failed: ${messageOf(error)}`, { cause: error }),
        );
        await pause(spreadBackoff(failures++, 1000, LONGEST_PAUSE), signal);
      }
    }
  };
}

/** Whether the queue is done with a message. One that is faulty stays, for its dead-letter queue. */
async function take(body: string, id: string, trusted: boolean, { accept, report }: Receiver): Promise<boolean> {
  try {
    const message: unknown = parseExactJson(body);
    await accept(message, trusted ? senderOf(message) : undefined);
    return true;
  } catch (error) {
    const code = error instanceof HoldfastError ? error.code : "bad_answer";
    const spent = SPENT.includes(code);
    const fate = spent ? "dropped" : "refused, and stays in the queue";
    report(new HoldfastError(code, `The message ${id} was ${fate}: ${messageOf(error)}`, { cause: error }));
    return spent;
  }
}

function senderOf(message: unknown): string | undefined {
  const by = isObject(message) ? (message.by ?? (isObject(message.answer) ? message.answer.by : undefined)) : undefined;
  return typeof by === "string" ? by : undefined;
}
