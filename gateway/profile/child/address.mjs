// The rule for which addresses the web tool may connect to.

import * as net from "node:net";

/** @param {"ipv4" | "ipv6"} family @param {string[]} subnets */
function ranges(family, subnets) {
  const list = new net.BlockList();
  for (const subnet of subnets) {
    const [address = "", bits] = subnet.split("/");
    list.addSubnet(address, Number(bits), family);
  }
  return list;
}

// The ranges that IANA's special-purpose registries do not list as globally reachable, and multicast.
const SPECIAL_V4 = ranges("ipv4", [
  "0.0.0.0/8",
  "10.0.0.0/8",
  "100.64.0.0/10",
  "127.0.0.0/8",
  "169.254.0.0/16",
  "172.16.0.0/12",
  "192.0.0.0/24",
  "192.0.2.0/24",
  "192.88.99.0/24",
  "192.168.0.0/16",
  "198.18.0.0/15",
  "198.51.100.0/24",
  "203.0.113.0/24",
  "224.0.0.0/3",
]);
// Only global unicast passes, which also rules out the mapped and NAT64 forms of an IPv4 address.
const GLOBAL_V6 = ranges("ipv6", ["2000::/3"]);
// Within it: Teredo and 6to4, which carry an IPv4 address, and the ranges for documentation.
const SPECIAL_V6 = ranges("ipv6", ["2001::/23", "2001:db8::/32", "2002::/16", "3fff::/20"]);

/**
 * Reports whether text is an IP address on the public internet.
 * @param {string} address
 */
export function isPublic(address) {
  if (net.isIPv4(address)) return !SPECIAL_V4.check(address, "ipv4");
  return net.isIPv6(address) && GLOBAL_V6.check(address, "ipv6") && !SPECIAL_V6.check(address, "ipv6");
}
