import type { Rekeyed, RekeyProgress } from "../../client/options.js";
import type { Action } from "../action.js";
import { counted } from "../terminal/output.js";
import { withEngine } from "../with-engine.js";

const amount = ({ rows, files }: Pick<Rekeyed, "rows" | "files">): string =>
  counted(rows, "row") + (files > 0 ? ` and ${counted(files, "file")}` : "");

export const rekey: Action<object> = (_args, _flags, output) =>
  withEngine({}, output, async (engine) => {
    const onProgress = (progress: RekeyProgress): void => {
      if (output.interactive) output.progress([], [`Rewritten ${amount(progress)}. Now at: ${progress.part}`]);
    };
    const rekeyed = await engine.rekey({ onProgress }).finally(() => output.progress([], []));
    const location = await engine.internal.location();
    const { key, previous } = rekeyed;
    return output.result(rekeyed, () => {
      if (previous === null)
        return `Encrypted ${location} with the key ${key}: ${amount(rekeyed)}. Its earlier backups are still unencrypted.`;
      if (previous === key) return `${location} is encrypted with the key ${key}. Rewrote ${amount(rekeyed)}.`;
      return `Moved ${location} from the key ${previous} to ${key}: ${amount(rekeyed)}. Only its earlier backups still need the old key.`;
    });
  });
