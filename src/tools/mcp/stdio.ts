import { type JSONRPCMessage, ReadBuffer, serializeMessage, type Transport } from "@modelcontextprotocol/client";
import { type Child, Excerpt, type Launch, startChild } from "../child.js";
import type { Masker } from "../mask.js";

/** How long a server has to leave by itself once its input has ended. */
const GRACE = 1000;
const LARGEST_MESSAGE = 128_000_000;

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
    const buffer = new ReadBuffer({ maxBufferSize: LARGEST_MESSAGE });
    // A request's own timer keeps this process alive. An idle server must not.
    child.release();
    this.#child = child;
    this.#errors = new Excerpt(child.process.stderr, 2000);
    child.process.stdout.on("data", (piece: Buffer) => {
      try {
        buffer.append(piece);
      } catch {
        return void child.within(0);
      }
      while (this.#deliver(buffer));
    });
    void child.ended.then(() => this.onclose?.());
  }

  /** False once no whole message is left. */
  #deliver(buffer: ReadBuffer): boolean {
    try {
      const message = buffer.readMessage();
      if (message) this.onmessage?.(message);
      return message !== null;
    } catch {
      // Servers log to stdout, in JSON too.
      return true;
    }
  }

  async send(message: JSONRPCMessage): Promise<void> {
    this.#child?.process.stdin.write(serializeMessage(message));
  }

  async close(): Promise<void> {
    this.#child?.process.stdin.end();
    await this.#child?.within(GRACE);
  }

  /** What the server wrote to stderr, which is where it says why it stopped. */
  said(masker: Masker): string {
    return this.#errors?.text(masker).trim() ?? "";
  }
}
