/** Which addresses `fetch_url` and the sandbox's proxy may connect to: public ones, and those that the loop's `fetch.allow` names. */
import ipaddr from 'ipaddr.js';

const GLOBAL_IPV6 = ipaddr.parseCIDR('2000::/3');

type Address = ReturnType<typeof ipaddr.process>;

function isPublic(address: Address): boolean {
  if (address.kind() === 'ipv4') return address.range() === 'unicast';
  // On a network with only IPv6, every IPv4 site is reached through such an address.
  const bytes = address.toByteArray();
  const isNat64 = address.range() === 'rfc6052' && bytes.slice(4, 12).every((byte) => byte === 0);
  if (isNat64) return isPublic(ipaddr.fromByteArray(bytes.slice(12)));
  return address.range() === 'unicast' && address.match(GLOBAL_IPV6);
}

/** A URL's host as a resolver takes it: an IPv6 address has no brackets. */
export function hostOf(url: URL): string {
  return url.hostname.replace(/^\[|\]$/g, '');
}

export function portOf(url: URL): number {
  return Number(url.port || (url.protocol === 'https:' ? 443 : 80));
}

function matchesAllowEntry(entry: string, url: URL, address: Address): boolean {
  if (ipaddr.isValidCIDR(entry)) {
    const range = ipaddr.parseCIDR(entry);
    return range[0].kind() === address.kind() && address.match(range);
  }
  const spelt = `http://${ipaddr.IPv6.isValid(entry) ? `[${entry}]` : entry}`;
  if (!URL.canParse(spelt)) return false;
  const named = new URL(spelt);
  if (/:\d+$/.test(spelt) && portOf(named) !== portOf(url)) return false;
  const host = hostOf(named);
  return ipaddr.isValid(host) ? ipaddr.process(host).toString() === address.toString() : host === hostOf(url);
}

/** Whether a request for the URL may go to this address, which its host is or resolved to. */
export function mayConnect(url: URL, address: string, allow: string[]): boolean {
  const parsed = ipaddr.process(address);
  return isPublic(parsed) || allow.some((entry) => matchesAllowEntry(entry, url, parsed));
}
