import fc from "fast-check";
import { expect, test } from "vitest";
import { isPublic, mayReach } from "../../src/tools/web/address.ts";

// The rule is a pure function. Nothing here opens a connection.

const PRIVATE = `127.0.0.1 127.255.0.9 0.0.0.0 10.1.2.3 172.16.0.1 172.31.255.255 192.168.1.1 169.254.1.1 100.64.0.1
  192.0.0.1 198.18.0.1 224.0.0.1 240.0.0.1 255.255.255.255 :: ::1 fe80::1 fe80::1%eth0 fc00::1 fd12::1 fec0::1 ff02::1
  ::ffff:127.0.0.1 ::ffff:a00:1 ::7f00:1 64:ff9b::a00:1 64:ff9b:1::1 2002:7f00:1:: 2001::1 not-an-address`.split(/\s+/);
const PUBLIC = "1.2.3.4 172.15.0.1 172.32.0.1 100.128.0.1 2a00::1 ::ffff:1.2.3.4 64:ff9b::102:304".split(" ");

test("loopback, private, link-local and reserved addresses are not public, however they are wrapped", () => {
  expect(PRIVATE.filter(isPublic)).toEqual([]);
  expect(PUBLIC.filter(isPublic)).toEqual(PUBLIC);
});

test("an IPv4 address is judged the same inside IPv6", () => {
  const same = (address) =>
    [`::ffff:${address}`, `64:ff9b::${address}`].every((it) => isPublic(it) === isPublic(address));
  fc.assert(fc.property(fc.ipV4(), same), { seed: 6, numRuns: 2000 });
});

test.each([
  ["wiki.corp", true],
  ["WIKI.corp:8080", true],
  ["http://wiki.corp:8080/", true],
  ["*.corp", true],
  ["10.0.0.5", true],
  ["10.0.0.0/24", true],
  ["wiki.corp:80", false],
  ["iki.corp", false],
  ["corp", false],
  ["*.wiki.corp", false],
  ["10.0.0.50", false],
  ["10.0.1.0/24", false],
  ["[::1]:8080", false],
  ["fc00::/7", false],
])("the entry %s opens wiki.corp:8080 at 10.0.0.5: %s", (entry, opens) => {
  expect(mayReach({ host: "wiki.corp", port: 8080, address: "10.0.0.5" }, [entry])).toBe(opens);
});
