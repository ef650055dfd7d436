import { resolve } from "node:path";
import { type ModelSources, Models } from "../models/models.js";
import type { Connection, Profiles } from "../models/providers.js";
import { isFile, projectPath, readDocument } from "./files.js";
import { readProfiles } from "./profiles.js";
import type { Project } from "./project.js";

export function projectModels(project: Project, override: ModelSources["override"], given: Connection = {}): Models {
  const { root, env, settings, secrets } = project;
  let profiles: Profiles | undefined;
  return new Models({
    override,
    configured: settings.model,
    connection: { baseURL: given.baseURL, apiKey: given.apiKey },
    providers: settings.providers,
    env,
    secrets,
    profiles: () => (profiles ??= readProfiles()),
    locateScript: (file) =>
      isFile(resolve(root, file)) || !isFile(resolve(file)) ? file : projectPath(root, resolve(file)),
    readScript: (file) => readDocument(resolve(root, file), project),
  });
}
