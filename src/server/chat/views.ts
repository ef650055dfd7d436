// What the chat routes give. The console reads these too.
import type { RunStatus } from "../../kernel/run.js";
import type { UiMessage } from "./ui-message.js";

/** An agent or a workflow that can be talked to. */
export interface PartnerView {
  readonly name: string;
  readonly kind: "agent" | "workflow";
  readonly description: string | null;
  readonly files: boolean;
  readonly bodyLimit: number;
  readonly errors: readonly string[];
}

export interface ChatView {
  readonly id: string;
  readonly title: string;
  readonly messages: number;
  readonly status: RunStatus;
  readonly startedAt: string;
  readonly updatedAt: string;
}

export interface TranscriptView {
  readonly id: string;
  readonly messages: readonly UiMessage[];
  readonly earlier: string | null;
}
