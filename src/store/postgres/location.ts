import { HoldfastError } from "../../plumbing/errors.js";

/** What a store's URL names. `location` is the URL without its password and options, so it may be shown. */
export function readUrl(given: string): { schema: string; location: string } {
  // A URL for a Unix socket has a user and no host, which only PostgreSQL's own syntax allows.
  const url = URL.parse(given.replace("@/", "@localhost/"));
  if (!url) {
    const form = "postgres://user:password@host:5432/database";
    throw new HoldfastError(
      "bad_store",
      `The store's URL is not valid. Write ${form}, with # / ? % in a password percent-encoded.`,
    );
  }
  const schema = url.searchParams.get("schema") ?? "holdfast";
  if (!/^[a-z_][a-z\d_]{0,39}$/.test(schema))
    throw new HoldfastError("bad_store", "The schema in the store's URL takes up to 40 of a-z, 0-9 and _.");
  const named = url.searchParams.has("schema") ? `?schema=${schema}` : "";
  // A password with a slash in it can pass for a port and a path.
  const place = `${url.username && `${url.username}@`}${url.host}${url.pathname}`.replace(/^.*\/.*@/, "…@");
  return { schema, location: `${url.protocol}//${place}${named}` };
}
