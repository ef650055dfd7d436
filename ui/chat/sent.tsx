import { useQuery } from "@tanstack/react-query";
import { memo, type ReactNode, useEffect, useState } from "react";
import { clip } from "../../src/plumbing/json.js";
import { safe } from "../../src/plumbing/text.js";
import type { UiMessage } from "../../src/server/chat/ui-message.js";
import { request, url } from "../api.js";
import { useAction } from "../data.js";
import { Icon } from "../parts/icon.js";
import { Fault } from "../parts/states.js";

const LONGEST = 3000;

/** The reader's own message. It names its run once the server has it. */
export const Sent = memo(function Sent({ message: { parts, metadata } }: { message: UiMessage }): ReactNode {
  const run = metadata?.run;
  const [whole, setWhole] = useState(false);
  const text = parts.map((part) => part.text ?? "").join("");
  const files = parts
    .filter(({ type }) => type === "file")
    .map(({ filename, mediaType }, index) => ({
      index,
      name: safe(String(filename)),
      isImage: String(mediaType).startsWith("image/"),
      path: run === undefined ? undefined : url`v1/runs/${run}/files/${index}`,
    }));
  return (
    <div className="sent">
      {files.length > 0 && (
        <div className="files">
          {files.map(({ index, ...file }) => (
            <Attached key={index} {...file} />
          ))}
        </div>
      )}
      {text !== "" && <p>{safe(whole ? text : clip(text, LONGEST))}</p>}
      {text.length > LONGEST && !whole && (
        <button type="button" className="quiet" onClick={() => setWhole(true)}>
          Show all
        </button>
      )}
    </div>
  );
});

/** A request for a file needs the token, which neither a link nor an image would send. */
async function blobAt(path: string): Promise<Blob> {
  return (await request(path)).blob();
}

function Attached({ name, isImage, path }: { name: string; isImage: boolean; path: string | undefined }): ReactNode {
  const picture = usePicture(isImage ? path : undefined);
  const saving = useAction();
  const save = async (from: string): Promise<void> => {
    const href = URL.createObjectURL(await blobAt(from));
    Object.assign(document.createElement("a"), { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  };
  return (
    <>
      <button
        type="button"
        className={picture ? "picture" : "file"}
        title={`Download ${name}`}
        disabled={path === undefined}
        onClick={() => path && saving.run(() => save(path))}
      >
        {picture ? (
          <img src={picture} alt={name} />
        ) : (
          <>
            <Icon name="file" />
            <span>{name}</span>
          </>
        )}
      </button>
      <Fault error={saving.error} />
    </>
  );
}

function usePicture(path: string | undefined): string | undefined {
  const { data } = useQuery({
    queryKey: ["chat picture", path],
    queryFn: () => blobAt(path ?? ""),
    enabled: path !== undefined,
    staleTime: Infinity,
  });
  const [address, setAddress] = useState<string>();
  useEffect(() => {
    if (!data) return;
    const made = URL.createObjectURL(data);
    setAddress(made);
    return () => URL.revokeObjectURL(made);
  }, [data]);
  return address;
}
