import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";

/** Chromium from the PATH, or HOLDFAST_TEST_BROWSER. It can reach nothing but loopback. */
export function launchOptions() {
  const folders = process.env.PATH.split(delimiter);
  const found = ["chromium", "chromium-browser", "google-chrome"].flatMap((name) =>
    folders.map((folder) => join(folder, name)),
  );
  const executablePath = process.env.HOLDFAST_TEST_BROWSER ?? found.find(existsSync);
  if (!executablePath)
    throw new Error("These tests need Chromium. Install it, or set HOLDFAST_TEST_BROWSER to its path.");
  const args = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
  ];
  return { executablePath, args };
}

export function launchBrowser() {
  return chromium.launch(launchOptions());
}
