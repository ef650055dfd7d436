import { HoldfastError, hasCode } from "../workflow/errors.js";

/** Loads an optional peer dependency. If it is absent, the error gives the command that installs `packages`. */
export async function importPeer<T>(load: () => Promise<T>, purpose: string, packages: string): Promise<T> {
  try {
    return await load();
  } catch (error) {
    if (!hasCode(error, "ERR_MODULE_NOT_FOUND")) throw error;
    throw new HoldfastError("missing_package", `${purpose} needs more packages. Run: npm install ${packages}`, {
      cause: error,
    });
  }
}
