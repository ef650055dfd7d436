import { resolve } from "node:path";
import { type ModelSources, Models } from "../models/models.js";
import { type Connection, maskKey, type Profiles } from "../models/providers/providers.js";
import { projectPath } from "../plumbing/file-paths.js";
import { isFile, readDocument } from "./project/files.js";
import { readProfiles } from "./project/profiles.js";
import type { Project } from "./project/project.js";

/** Credentials whose names do not end in `_API_KEY`, which are masked anyway. */
const CREDENTIALS = {
  GITHUB_TOKEN: "github",
  AWS_BEARER_TOKEN_BEDROCK: "bedrock",
  AWS_SECRET_ACCESS_KEY: "aws",
  AWS_SESSION_TOKEN: "aws session",
};

export function projectModels(
  project: Project,
  override: ModelSources["override"],
  given: Connection = {},
  substitute?: ModelSources["substitute"],
): Models {
  const { root, env, settings, secrets } = project;
  maskKey(secrets, given.apiKey, "engine");
  for (const [variable, owner] of Object.entries(CREDENTIALS)) maskKey(secrets, env[variable], owner);
  let stored: Profiles | undefined;
  const profiles = (): Profiles => {
    stored ??= readProfiles();
    for (const [name, { api_key }] of Object.entries(stored.profiles)) maskKey(secrets, api_key, name);
    return stored;
  };
  return new Models({
    override,
    substitute,
    configured: settings.model,
    connection: { baseURL: given.baseURL, apiKey: given.apiKey },
    providers: settings.providers,
    prices: settings.prices,
    env,
    secrets,
    profiles,
    locateScript: (file) =>
      isFile(resolve(root, file)) || !isFile(resolve(file)) ? file : projectPath(root, resolve(file)),
    readScript: (file) => readDocument(resolve(root, file), project),
  });
}
