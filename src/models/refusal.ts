const REFUSALS = ["reply_refused", "request_refused", "context_overflow"];

/** Whether an error's code says that a model would not take what it was sent. To send that again would fail again. */
export function isRefusal(code: string | undefined): boolean {
  return code !== undefined && REFUSALS.includes(code);
}
