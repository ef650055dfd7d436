// The AI SDK makes each request anew and names nothing. This finds the loop that a request or a tool call belongs to,
// and so its path: `ai/turn[0]`, `ai/turn[0]/tool[1]`, and `ai@2/turn[0]` for the next loop.
import { turnPath } from "../../events/paths.js";
import type { Call, Message, ToolSpecification } from "../../models/model.js";
import { hashOf } from "../../plumbing/hash.js";
import { cached } from "../../plumbing/maps.js";
import type { Body } from "../replay/body.js";
import type { Instance } from "../replay/instance.js";
import type { Prepared } from "./request.js";

/** The model calls of one `generateText` or `streamText`. */
export interface Loop {
  readonly body: Body;
  readonly name: string;
  turns: number;
  /** Its newest request. */
  last: Prepared | undefined;
}

/** A tool call that a model has asked for. */
export interface Asked {
  readonly loop: Loop;
  readonly turn: number;
  /** Its path within its function. */
  readonly segment: string;
  readonly call: Call;
  readonly tool: ToolSpecification | undefined;
  /** Its whole path, once it has been made. */
  madeAt?: string;
}

const loopsOf = new WeakMap<Instance, Loops>();

/** The loops of one call of a workflow. */
export class Loops {
  /** By the id that the AI SDK knows each by. */
  readonly asked = new Map<string, Asked>();
  /** The numbers that are in use with each name, by its path. All below `lowest` are. */
  readonly #numbers = new Map<string, { readonly used: Set<number>; lowest: number }>();

  static of({ instance }: Body): Loops {
    return cached(loopsOf, instance, () => new Loops());
  }

  /** The loop whose newest calls these messages answer, if there is one. */
  continued(body: Body, messages: readonly Message[]): Loop | undefined {
    const { loop, turn } = this.answered(messages)[0]?.asked ?? {};
    return loop?.body === body && turn === loop.turns - 1 ? loop : undefined;
  }

  begin(body: Body, name: string, request: Prepared): Loop {
    body.names.reserve(name);
    const number = this.#number(body, name, request);
    return { body, name: numbered(name, number), turns: 0, last: undefined };
  }

  /** The calls whose results end a request. */
  answered(messages: readonly Message[]): { readonly asked: Asked; readonly failed: boolean }[] {
    const last = messages.at(-1);
    return (last?.role === "tool" ? last.content : []).flatMap((part) => {
      const asked = part.type === "tool-result" && this.asked.get(part.toolCallId);
      return asked ? { asked, failed: /^error-|denied$/.test(part.output.type) } : [];
    });
  }

  /** Takes in the calls of a reply, and gives the id of each. Some servers give none, or the same ones every time. */
  add(loop: Loop, turn: number, calls: readonly Call[], { messages, tools }: Prepared): string[] {
    const inHistory = (id: string): boolean =>
      messages.some(
        ({ role, content }) =>
          role === "tool" && content.some((part) => "toolCallId" in part && part.toolCallId === id),
      );
    return calls.map((call, index) => {
      const segment = `${turnPath(loop.name, turn)}/tool[${index}]`;
      let { id } = call;
      while (id === "" || this.asked.has(id) || inHistory(id)) id = hashOf(`${loop.body.pathOf(segment)} ${id}`, 9);
      const tool = tools.find(({ name }) => name === call.name);
      this.asked.set(id, { loop, turn, segment, call, tool });
      return id;
    });
  }

  #number(body: Body, name: string, request: Prepared): number {
    const numbers = cached(this.#numbers, body.pathOf(name), () => ({ used: new Set<number>(), lowest: 1 }));
    const number = recordedNumber(body, name, request, numbers) ?? numbers.lowest;
    numbers.used.add(number);
    while (numbers.used.delete(numbers.lowest)) numbers.lowest++;
    return number;
  }
}

function numbered(name: string, number: number): string {
  return number === 1 ? name : `${name}@${number}`;
}

/**
 * Loops that begin after an await that is not the flow's may begin in another order on replay. Each then finds its
 * number by what it asks. Undefined where the order decides.
 */
function recordedNumber(
  body: Body,
  name: string,
  { words, instructions }: Prepared,
  { used, lowest }: { readonly used: ReadonlySet<number>; readonly lowest: number },
): number | undefined {
  const { history, turns, execution } = body.instance;
  const pathOf = (number: number): string => body.pathOf(turnPath(numbered(name, number), 0));
  const next = history.unreached.get(pathOf(lowest));
  if (history.unreached.size === 0 || (next && turns.active && !next.call.late)) return undefined;
  let [alike, free]: (number | undefined)[] = [];
  for (let number = lowest; ; number++) {
    if (used.has(number)) continue;
    const known = history.unreached.get(pathOf(number))?.call;
    if (known?.call === `${words}.${instructions}`) return number;
    if (known?.call?.startsWith(`${words}.`)) alike ??= number;
    if (!known) free ??= number;
    if (!execution.journal.steps.has(pathOf(number))) return alike ?? free;
  }
}
