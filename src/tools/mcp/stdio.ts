import {
  deserializeMessage,
  type JSONRPCMessage,
  serializeMessage,
  type Transport,
} from "@modelcontextprotocol/client";
import { type Child, type Launch, startChild } from "../child.js";
import { Excerpt } from "../excerpt.js";
import { lineReader } from "../lines.js";
import type { Masker } from "../secrets/mask.js";
import { readable } from "./messages.js";

/** How long a server has to leave by itself once its input has ended, and again after SIGTERM. */
const GRACE = 1000;

/** The SDK's own transport stops only the process that it started, and only if this one lives to do it. */
export class StdioTransport implements Transport {
  onclose?: Transport["onclose"];
  onerror?: Transport["onerror"];
  onmessage?: Transport["onmessage"];
  #child: Child | undefined;
  #errors: Excerpt | undefined;

  constructor(private readonly launch: Launch) {}

  async start(): Promise<void> {
    const child = await startChild(this.launch);
    const linesIn = lineReader();
    // A request's own timer keeps this process alive. An idle server must not.
    child.release();
    this.#child = child;
    this.#errors = new Excerpt(child.process.stderr, 2000);
    child.process.stdout.setEncoding("utf8").on("data", (piece: string) => {
      try {
        for (const line of linesIn(piece)) this.#deliver(line);
      } catch {
        void child.within(0);
      }
    });
    void child.ended.then(() => this.onclose?.());
  }

  #deliver(line: string): void {
    try {
      this.onmessage?.(deserializeMessage(readable(line)));
    } catch {
      // Servers log to stdout, in JSON too.
    }
  }

  async send(message: JSONRPCMessage): Promise<void> {
    this.#child?.process.stdin.write(serializeMessage(message));
  }

  async close(): Promise<void> {
    this.#child?.process.stdin.end();
    const timer = setTimeout(() => this.#child?.process.kill("SIGTERM"), GRACE);
    await this.#child?.within(2 * GRACE);
    clearTimeout(timer);
  }

  /** What the server wrote to stderr, which is where it says why it stopped. */
  said(masker: Masker): string {
    return this.#errors?.text(masker).trim() ?? "";
  }
}
