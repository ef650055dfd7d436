import ipaddr from "ipaddr.js";

/** Where a connection is about to go. */
export interface Destination {
  /** As the URL names it, without brackets. */
  readonly host: string;
  readonly port: number;
  /** What that name resolved to. */
  readonly address: string;
}

const GLOBAL = ipaddr.parseCIDR("2000::/3");
const TRANSLATED = ipaddr.parseCIDR("64:ff9b::/96");

/** Whether an address is on the open internet: not loopback, private, link-local, multicast or reserved. */
export function isPublic(address: string): boolean {
  if (!ipaddr.isValid(address)) return false;
  const parsed = ipaddr.process(address);
  if (parsed.kind() === "ipv4") return parsed.range() === "unicast";
  // A network with no IPv4 reaches it through this prefix, so the address inside decides.
  if (parsed.match(TRANSLATED)) return isPublic(parsed.toByteArray().slice(12).join("."));
  return parsed.match(GLOBAL) && parsed.range() === "unicast";
}

/** Whether a URL that a model chose may connect here. `allowed` holds names, `*.domain`s, addresses and ranges. */
export function mayReach(destination: Destination, allowed: readonly string[]): boolean {
  return isPublic(destination.address) || allowed.some((entry) => covers(entry, destination));
}

/**
 * Whether an entry names the very service of a URL, so that a secret may go there. That is HTTPS on its usual port,
 * unless the entry has `http://` or a port.
 */
export function namesService(entries: readonly string[], url: URL): boolean {
  const { host, port } = placeOf(url);
  return entries.some((entry) => {
    const scheme = /^https?:/i.exec(entry)?.[0].toLowerCase();
    const hasPort = /:\d+\/?$/.test(entry);
    const fits = url.protocol === "https:" || scheme === "http:" || (hasPort && !scheme);
    return fits && (hasPort || url.port === "") && covers(entry, { host, port, address: host });
  });
}

export function placeOf({ protocol, hostname, port }: URL): Omit<Destination, "address"> {
  return { host: hostname.replace(/^\[|\]$/g, ""), port: Number(port || (protocol === "https:" ? 443 : 80)) };
}

function covers(entry: string, { host, port, address }: Destination): boolean {
  const plain = entry
    .trim()
    .toLowerCase()
    .replace(/^https?:\/\/|\/$/g, "");
  const [, name = plain, onlyPort] = /^\[(.+)\](?::(\d+))?$/.exec(plain) ?? /^([^:]+):(\d+)$/.exec(plain) ?? [];
  if (onlyPort !== undefined && Number(onlyPort) !== port) return false;
  if (ipaddr.isValid(name) || ipaddr.isValidCIDR(name)) {
    if (!ipaddr.isValid(address)) return false;
    const actual = ipaddr.process(address);
    if (!name.includes("/")) return ipaddr.process(name).toString() === actual.toString();
    const range = ipaddr.parseCIDR(name);
    return range[0].kind() === actual.kind() && actual.match(range);
  }
  const named = host.toLowerCase().replace(/\.$/, "");
  return name.startsWith("*.") ? named.endsWith(name.slice(1)) : named === name;
}
