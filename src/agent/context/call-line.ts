import { clip, type Json } from "../../plumbing/json.js";
import { mapTexts } from "../../workflow/expression/escape.js";

const LONGEST_TEXT = 500;
const LONGEST_RESULT = 200;

/** A call that a model must not make again, as that model is told of it. */
export interface MadeCall {
  readonly name: string;
  readonly input?: Json | undefined;
  readonly outcome: string;
  readonly result?: string | undefined;
}

/** Every argument is given. Only a long text, such as a file's content, is cut short. */
export function callLine({ name, input, outcome, result }: MadeCall): string {
  const shorten = (text: string): string =>
    text.length > LONGEST_TEXT ? `${clip(text, LONGEST_TEXT)} (${text.length} characters)` : text;
  const args = input === undefined ? "" : ` with ${JSON.stringify(mapTexts(input, shorten))}`;
  return `- ${name}${args} ${outcome}${result ? `: ${JSON.stringify(clip(result, LONGEST_RESULT))}` : ""}`;
}
