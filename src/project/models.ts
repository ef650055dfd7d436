import { resolve } from "node:path";
import type { LanguageModel } from "../models/model.js";
import { Models } from "../models/models.js";
import { isFile, projectPath, readDocument } from "./files.js";
import type { Project } from "./project.js";

export function projectModels(project: Project, override: string | LanguageModel | undefined): Models {
  const { root, env, settings } = project;
  return new Models({
    override,
    configured: settings.model,
    env,
    locateScript: (file) =>
      isFile(resolve(root, file)) || !isFile(resolve(file)) ? file : projectPath(root, resolve(file)),
    readScript: (file) => readDocument(resolve(root, file), project),
  });
}
