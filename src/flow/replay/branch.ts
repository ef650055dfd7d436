// Results are handed out in their recorded order, so branches come to a name in the same order on every replay. An await
// that is not the flow's breaks that, and only the async stack then tells a loop from branches that share a name.

const MEMBER = /at async Promise\.\w+ \(index (\d+)\)/g;

/** Where the calling code stands in each `Promise.all`, or the like, around it, outermost first. It costs a stack trace. */
export function currentBranch(): string[] {
  return Array.from(stackOf(100).matchAll(MEMBER), ([, index = ""]) => index).reverse();
}

/** Whether the `then` that asks was called by a race. Nothing else tells that from `Promise.all` at its first member. */
export function isCalledByRace(): boolean {
  return /\.then .*\n.*\.(race|any) \(<anonymous>\)/.test(stackOf(5));
}

function stackOf(frames: number): string {
  const { stackTraceLimit } = Error;
  Error.stackTraceLimit = frames;
  const { stack = "" } = new Error();
  Error.stackTraceLimit = stackTraceLimit;
  return String(stack);
}

/** Whether neither of two branches lies within the other. */
export function areApart(a: readonly string[], b: readonly string[]): boolean {
  return a.some((index, depth) => depth < b.length && index !== b[depth]);
}
