/** Outgoing HTTP that honours `HTTP_PROXY`, `HTTPS_PROXY` and `NO_PROXY`. Loopback is never proxied. */
import ipaddr from 'ipaddr.js';
import type { Dispatcher } from 'undici';

type Env = Readonly<Record<string, string | undefined>>;

export interface HttpClient {
  fetch(url: string | URL | Request, init?: RequestInit): Promise<Response>;
  /** Ends the connections, and the requests that are under way. */
  close(): Promise<void>;
}

/** Callers have deadlines of their own. undici's would end a slow model's call after five minutes. */
const NO_TIMEOUTS = { headersTimeout: 0, bodyTimeout: 0 };

const variable = (env: Env, name: string) => env[name.toLowerCase()]?.trim() || env[name]?.trim() || undefined;
const withoutBrackets = (host: string) => host.replace(/^\[|\]$/g, '');

function isLoopback(host: string): boolean {
  if (!ipaddr.isValid(host)) return /(^|\.)localhost\.?$/.test(host);
  return ['loopback', 'unspecified'].includes(ipaddr.process(host).range());
}

/** An entry is `*`, a CIDR range, or a host with an optional port. As in curl, a name covers its subdomains. */
function matchesNoProxy(entry: string, host: string, port: string): boolean {
  if (entry === '*') return true;
  if (ipaddr.isValidCIDR(entry)) {
    const range = ipaddr.parseCIDR(entry);
    return ipaddr.isValid(host) && ipaddr.parse(host).kind() === range[0].kind() && ipaddr.parse(host).match(range);
  }
  const [, given = entry, onlyPort = port] = /^(\[.*\]|[^:]*):(\d+)$/.exec(entry) ?? [];
  const name = withoutBrackets(given).replace(/^\*?\./, '');
  return onlyPort === port && (host === name || host.endsWith(`.${name}`));
}

/** The address of the proxy that requests for this URL go through, if any. */
export function proxyFor(url: URL, env: Env): string | undefined {
  const isSecure = url.protocol === 'https:';
  const proxy = (isSecure && variable(env, 'HTTPS_PROXY')) || variable(env, 'HTTP_PROXY');
  const [host, port] = [withoutBrackets(url.hostname), url.port || (isSecure ? '443' : '80')];
  if (proxy === undefined || isLoopback(host)) return undefined;
  const exemptions = (variable(env, 'NO_PROXY') ?? '').toLowerCase().match(/[^\s,]+/g) ?? [];
  if (exemptions.some((entry) => matchesNoProxy(entry, host, port))) return undefined;
  return proxy.includes('://') ? proxy : `http://${proxy}`;
}

async function openDispatcher(proxy: string | undefined): Promise<Dispatcher> {
  const { Agent, Pool, ProxyAgent } = await import('undici');
  if (proxy === undefined) return new Agent(NO_TIMEOUTS);
  // The address may hold a password, so it is not quoted.
  if (!/^https?:/i.test(proxy) || !URL.canParse(proxy)) {
    throw new Error('HTTP_PROXY or HTTPS_PROXY is not an http or https URL. Write it like http://proxy:3128');
  }
  return new ProxyAgent({
    uri: proxy,
    // Many proxies allow a tunnel to port 443 alone, so plain HTTP is forwarded.
    proxyTunnel: false,
    factory: (origin, options) => new Pool(origin, { ...options, ...NO_TIMEOUTS }),
  });
}

export function openHttpClient(env: Env): HttpClient {
  const dispatchers = new Map<string | undefined, Promise<Dispatcher>>();
  return {
    async fetch(target, init) {
      const url = new URL(target instanceof Request ? target.url : target);
      const proxy = proxyFor(url, env);
      const dispatcher = dispatchers.get(proxy) ?? openDispatcher(proxy);
      dispatchers.set(proxy, dispatcher);
      const options = { ...init, dispatcher: await dispatcher };
      // A dispatcher works only with the fetch of its own release of undici, which Node's global one is not.
      // The two behave alike, and differ in the declarations of their bodies.
      const fetch = (await import('undici')).fetch as unknown as HttpClient['fetch'];
      return fetch(url, options);
    },
    async close() {
      const open = [...dispatchers.values()];
      dispatchers.clear();
      await Promise.allSettled(open.map(async (dispatcher) => (await dispatcher).destroy()));
    },
  };
}

const sharedClients = new WeakMap<Env, HttpClient>();

/** For callers that have nothing to close: idle connections end by themselves, and keep no process alive. */
export function proxiedFetch(env: Env = process.env): HttpClient['fetch'] {
  const client = sharedClients.get(env) ?? openHttpClient(env);
  sharedClients.set(env, client);
  return client.fetch;
}
