import { existsSync, mkdirSync, renameSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { GENERIC } from "../../models/providers/presets.js";
import { type Profiles, profilesSchema } from "../../models/providers/providers.js";
import { HoldfastError } from "../../plumbing/errors.js";
import { parseJson } from "../../plumbing/exact-json.js";
import { readText } from "./files.js";

/** Profiles are a person's, so they lie outside any project, where no commit or file tool can reach their keys. */
export function profilesPath(): string {
  return join(process.env.XDG_CONFIG_HOME || join(homedir(), ".config"), "holdfast", "providers.json");
}

/** A file from an older release may have this type, which must not make its other profiles unreadable. */
const RETIRED_TYPE = /"type":\s*"github"/g;

export function readProfiles(): Profiles {
  const path = profilesPath();
  if (!existsSync(path)) return { profiles: {} };
  // No part of the file is quoted: it holds keys.
  const { data, error } = profilesSchema.safeParse(
    parseJson(readText(path).replace(RETIRED_TYPE, `"type": "${GENERIC}"`)),
  );
  if (data) return data;
  const place = error.issues[0]?.path.join(".");
  throw new HoldfastError("bad_settings", `${path} is not valid${place ? ` at ${place}` : ""}. Fix it, or delete it.`);
}

/** The file is never readable by others, nor half written. */
export function writeProfiles(profiles: Profiles): void {
  const path = profilesPath();
  const draft = `${path}.${process.pid}`;
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  writeFileSync(draft, `${JSON.stringify(profiles, null, 2)}\n`, { mode: 0o600, flush: true });
  renameSync(draft, path);
}
