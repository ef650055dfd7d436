import { type KeyboardEvent, type ReactNode, useRef, useState } from "react";
import { safe } from "../../src/plumbing/text.js";
import type { UiMessage, UiPart } from "../../src/server/chat/ui-message.js";
import type { PartnerView } from "../../src/server/chat/views.js";
import { randomId } from "../api.js";
import { Icon } from "../parts/icon.js";
import { Fault } from "../parts/states.js";
import { bodyOf, type ChatAddress } from "./stream.js";

const FILE_TYPES = ["image/png", "image/jpeg", "image/gif", "image/webp", "application/pdf"];

interface Written {
  readonly text: string;
  readonly files: readonly UiPart[];
  readonly fault?: string | undefined;
}

interface Draft extends Written {
  change(change: (old: Written) => Partial<Written>): void;
  /** Puts a message that was refused before whatever has been typed since. */
  takeBack(message: UiMessage, refusal: Error): void;
}

export function useDraft(): Draft {
  const [written, setWritten] = useState<Written>({ text: "", files: [] });
  const change: Draft["change"] = (make) => setWritten((old) => ({ ...old, fault: undefined, ...make(old) }));
  const takeBack: Draft["takeBack"] = ({ parts }, { message }) =>
    change(({ text, files }) => ({
      text: [...parts.map((part) => part.text), text].filter(Boolean).join("\n"),
      files: [...parts.filter(({ type }) => type === "file"), ...files],
      fault: `This was not sent. ${message}`,
    }));
  return { ...written, change, takeBack };
}

interface Props {
  partner: PartnerView;
  chat: ChatAddress;
  draft: Draft;
  onSend(message: UiMessage): void;
  /** Given while there is something to stop. */
  onStop: (() => void) | undefined;
  stopping: boolean;
}

export function Composer({ partner, chat, draft, onSend, onStop, stopping }: Props): ReactNode {
  const { text, files, fault, change } = draft;
  const picker = useRef<HTMLInputElement>(null);
  const box = useRef<HTMLTextAreaElement>(null);
  const isBlank = text.trim() === "" && files.length === 0;
  const refuse = (fault: string): void => change(() => ({ fault }));

  const submit = (): void => {
    if (isBlank) return;
    const parts = text.trim() === "" ? files : [...files, { type: "text", text }];
    const message: UiMessage = { id: randomId(), role: "user", parts };
    // A server that refuses a body halfway drops the connection, which would look like a fault of the network.
    if (new Blob([JSON.stringify(bodyOf(chat, message))]).size > partner.bodyLimit)
      refuse(`This is too large to send. A message can have about ${roomIn(partner)}, with its files.`);
    else {
      change(() => ({ text: "", files: [] }));
      onSend(message);
    }
    box.current?.focus();
  };
  const onKeyDown = (event: KeyboardEvent): void => {
    if (event.key !== "Enter" || event.shiftKey || event.nativeEvent.isComposing) return;
    event.preventDefault();
    submit();
  };
  const attach = async (chosen: readonly File[]): Promise<void> => {
    try {
      const added = await Promise.all(chosen.map((file) => partOf(file, partner)));
      change((old) => ({ files: [...old.files, ...added] }));
    } catch (error) {
      refuse(error instanceof Error ? error.message : "The file could not be read.");
    }
  };
  /** Files that are pasted or dropped. */
  const take = (event: { preventDefault(): void }, { files, types }: DataTransfer): void => {
    // A spreadsheet's cells come both as text and as a picture.
    if (files.length === 0 || types.includes("text/plain")) return;
    event.preventDefault();
    void attach([...files]);
  };

  return (
    <>
      <Fault error={fault === undefined ? undefined : { message: fault }} />
      <form
        className="card composer"
        onSubmit={(event) => {
          event.preventDefault();
          submit();
        }}
        onPaste={(event) => take(event, event.clipboardData)}
        onDragOver={(event) => event.preventDefault()}
        onDrop={(event) => take(event, event.dataTransfer)}
      >
        {files.length > 0 && (
          <ul className="files" aria-label="Attached">
            {files.map((file) => (
              <li key={String(file.id)} className="file">
                <Icon name="file" />
                <span>{safe(String(file.filename))}</span>
                <button
                  type="button"
                  className="quiet"
                  aria-label={`Remove ${file.filename}`}
                  onClick={() => change((old) => ({ files: old.files.filter((other) => other !== file) }))}
                >
                  <Icon name="cross" />
                </button>
              </li>
            ))}
          </ul>
        )}
        {partner.files && (
          <button
            type="button"
            className="quiet"
            aria-label="Attach an image or a PDF"
            title="Attach an image or a PDF"
            onClick={() => picker.current?.click()}
          >
            <Icon name="clip" />
          </button>
        )}
        <input
          ref={picker}
          type="file"
          accept={FILE_TYPES.join()}
          multiple
          hidden
          onChange={({ target }) => {
            void attach([...(target.files ?? [])]);
            target.value = "";
          }}
        />
        <textarea
          ref={box}
          aria-label="Message"
          placeholder={`Message ${partner.name}`}
          rows={1}
          value={text}
          onChange={({ target: { value } }) => change(() => ({ text: value }))}
          onKeyDown={onKeyDown}
        />
        <button type="submit" className="primary" aria-label="Send" disabled={isBlank}>
          <Icon name="send" />
        </button>
        {onStop && (
          <button type="button" disabled={stopping} onClick={onStop}>
            <Icon name="stop" />
            Stop
          </button>
        )}
      </form>
    </>
  );
}

/** Base64 takes four bytes for three. */
const bytesIn = ({ bodyLimit }: PartnerView): number => bodyLimit * 0.75;

function roomIn(partner: PartnerView): string {
  return (bytesIn(partner) / 1e6).toLocaleString(undefined, {
    style: "unit",
    unit: "megabyte",
    maximumSignificantDigits: 2,
  });
}

async function partOf(file: File, partner: PartnerView): Promise<UiPart> {
  const { name: filename, type: mediaType } = file;
  if (!partner.files) throw new Error(`${partner.name} takes no files.`);
  if (!FILE_TYPES.includes(mediaType)) throw new Error(`${filename} is not a PDF, nor a PNG, JPEG, GIF or WebP image.`);
  if (file.size > bytesIn(partner))
    throw new Error(`${filename} is too large. A message can have about ${roomIn(partner)}.`);
  const url = await new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result);
    reader.onerror = reject;
    reader.readAsDataURL(file);
  });
  return { type: "file", id: randomId(), filename, mediaType, url };
}
