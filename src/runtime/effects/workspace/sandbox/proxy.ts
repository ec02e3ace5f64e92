/**
 * The one door out of a sandbox that has a list of hosts: an HTTP proxy in this process, which lasts for one command.
 * It resolves each name itself, and connects to the very address that it has checked.
 */
import { lookup } from 'node:dns/promises';
import { once } from 'node:events';
import { createServer, type IncomingMessage, request, type Server, type ServerResponse } from 'node:http';
import { connect, isIP } from 'node:net';
import { type Duplex, pipeline } from 'node:stream';
import { clip, messageOf } from '../../../../protocol/text.ts';
import { hostOf, mayConnect, portOf } from '../../../common/addresses.ts';
import { proxyFor } from '../../../common/http.ts';
import type { SandboxPolicy } from '../../../config/loop.ts';

type Rules = NonNullable<SandboxPolicy['proxy']>;

const MAX_REFUSALS = 10;
const MAX_CONNECTIONS = 256;

class HostRefused extends Error {}

const withoutFinalDot = (host: string) => host.replace(/\.$/, '');

/** `*.name` covers what is below the name, and not the name itself. An entry without a port covers every port. */
export function isListed(hosts: string[], url: URL): boolean {
  const host = withoutFinalDot(hostOf(url));
  return hosts.some((entry) => {
    const named = new URL(`http://${entry.replace('*.', '')}`);
    const name = withoutFinalDot(hostOf(named));
    const isSamePort = !/:\d+$/.test(entry) || portOf(named) === portOf(url);
    return isSamePort && (entry.startsWith('*.') ? host.endsWith(`.${name}`) : host === name);
  });
}

/** Through the proxy that this process must itself use. */
async function tunnel(proxy: URL, target: string): Promise<Duplex> {
  const { Client } = await import('undici');
  const login = `${decodeURIComponent(proxy.username)}:${decodeURIComponent(proxy.password)}`;
  const headers = {
    host: target,
    ...(proxy.username && { 'proxy-authorization': `Basic ${Buffer.from(login).toString('base64')}` }),
  };
  const client = new Client(proxy.origin);
  const { statusCode, socket } = await client.connect({ path: target, headers }).finally(() => client.close());
  if (statusCode === 200) return socket;
  socket.on('error', () => {}).destroy();
  throw new Error(`this machine's proxy answered ${statusCode}`);
}

async function connectTo(url: URL, { hosts, allowPrivate }: Rules): Promise<Duplex> {
  const [host, port, target] = [hostOf(url), portOf(url), `${url.hostname}:${portOf(url)}`];
  if (!isListed(hosts, url))
    throw new HostRefused(`The sandbox refused to connect to ${target}, which sandbox.network does not list.`);
  const upstream = proxyFor(url, process.env);
  // Behind a proxy, only the proxy may be able to resolve a name.
  const found = await lookup(host, { all: true }).catch((error) => (upstream ? [] : Promise.reject(error)));
  const closed = isIP(host) ? undefined : found.find(({ address }) => !mayConnect(url, address, allowPrivate));
  if (closed) {
    throw new HostRefused(
      `The sandbox refused to connect to ${target}, which is at the private address ${closed.address}. To allow it, add it to fetch.allow.`,
    );
  }
  if (upstream) return tunnel(new URL(upstream), target);
  const socket = connect({ host, port, autoSelectFamily: true, lookup: (_name, _options, done) => done(null, found) });
  await once(socket, 'connect');
  return socket;
}

export class HostProxy {
  /** Why connections were refused, a sentence each. */
  readonly refusals = new Set<string>();
  readonly server: Server = createServer({ requestTimeout: 0 });
  readonly #sockets = new Set<Duplex>();

  constructor(private readonly rules: Rules) {
    this.server.maxConnections = MAX_CONNECTIONS;
    this.server
      .on('connection', (socket) => this.#track(socket))
      .on('connect', (incoming, client, head) => void this.#relay(incoming, client, head))
      .on('request', (incoming, response) => void this.#forward(incoming, response));
  }

  close(): void {
    this.server.close();
    for (const socket of this.#sockets) socket.destroy();
  }

  #track(socket: Duplex): Duplex {
    this.#sockets.add(socket.on('error', () => {}).on('close', () => this.#sockets.delete(socket)));
    return this.server.listening ? socket : socket.destroy();
  }

  /** Gives the connection, or the status and the words with which to answer. */
  async #open(address: string): Promise<{ url: URL; socket: Duplex } | { status: number; text: string }> {
    try {
      const url = new URL(address);
      return { url, socket: this.#track(await connectTo(url, this.rules)) };
    } catch (error) {
      const isRefused = error instanceof HostRefused;
      const text = clip(isRefused ? error.message : `The sandbox's proxy could not connect: ${messageOf(error)}`, 500);
      if (this.refusals.size < MAX_REFUSALS) this.refusals.add(text);
      return { status: isRefused ? 403 : 502, text: `${text}\n` };
    }
  }

  async #relay(incoming: IncomingMessage, client: Duplex, head: Buffer): Promise<void> {
    const opened = await this.#open(`https://${incoming.url}`);
    if ('status' in opened)
      return void client.end(`HTTP/1.1 ${opened.status} Refused\r\nconnection: close\r\n\r\n${opened.text}`);
    client.write('HTTP/1.1 200 Connected\r\n\r\n');
    opened.socket.write(head);
    pipeline(client, opened.socket, client, () => {});
  }

  async #forward(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const { url: address = '', method } = incoming;
    if (!/^http:/i.test(address))
      return void response.writeHead(400).end('This proxy takes CONNECT, or a whole http address.\n');
    const opened = await this.#open(address);
    if ('status' in opened) return void response.writeHead(opened.status).end(opened.text);
    const { url, socket } = opened;
    const { 'proxy-connection': _, 'proxy-authorization': __, ...given } = incoming.headers;
    // Another name in `host` could reach another site at the same address.
    const headers = { ...given, host: url.host, connection: 'close' };
    const outgoing = request(
      { method, path: url.pathname + url.search, headers, createConnection: () => socket },
      (reply) => pipeline(reply, response.writeHead(Math.max(reply.statusCode ?? 0, 100), reply.rawHeaders), () => {}),
    );
    incoming.pipe(outgoing.on('error', () => response.destroy()));
    response.on('close', () => socket.destroy());
  }
}
