import { readdir, readFile } from "node:fs/promises";
import { extname } from "node:path";

// Whichever file of dist this code is bundled into, that is one folder down.
const FOLDER = new URL("../console/", import.meta.url);

const TYPES: Readonly<Record<string, string>> = {
  ".html": "text/html; charset=utf-8",
  ".js": "text/javascript; charset=utf-8",
  ".css": "text/css; charset=utf-8",
  ".svg": "image/svg+xml",
};

/** The console's files by their path in a URL. No other file is ever served. */
export async function consoleFiles(): Promise<Map<string, string>> {
  // An application that bundles the handler may leave the console behind, and still has the API.
  const chunks = await readdir(new URL("chunks", FOLDER)).catch(() => []);
  const files = ["console.js", "console.css", "icon.svg", ...chunks.map((name) => `chunks/${name}`)];
  return new Map([["/", "index.html"], ...files.map((file) => [`/${file}`, file] as const)]);
}

/** The page can run no script but its own, reach no other site, and be framed by none. */
const POLICY =
  "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

export async function consoleFile(file: string): Promise<Response> {
  const content = await readFile(new URL(file, FOLDER));
  const headers = {
    "content-type": TYPES[extname(file)] ?? "application/octet-stream",
    "cache-control": "no-cache",
    "content-security-policy": POLICY,
    "referrer-policy": "no-referrer",
    "x-content-type-options": "nosniff",
  };
  return new Response(content, { headers });
}
