/** Gives a command its way to the allowed hosts, and says afterwards what was refused. */

import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import type { Server } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { SandboxPolicy } from '../../../config/loop.ts';
import { realPath } from '../paths.ts';
import type { CommandResult } from '../workspace.ts';
import { HostProxy } from './proxy.ts';

const LOOPBACK = ['localhost', '127.0.0.1', '::1'];
const PROXY_VARIABLES = ['HTTP_PROXY', 'HTTPS_PROXY', 'http_proxy', 'https_proxy'];
const NO_NETWORK =
  /ENOTFOUND|EAI_AGAIN|ENETUNREACH|Could(?: not|n't) resolve host|failure in name resolution|network is unreachable|UnknownHostException|dial tcp: lookup/i;

/** Runs inside the sandbox: joins a port of its own loopback to a socket, names that in variables, then runs the command. */
const FORWARDER = `
  const [path, port, names, program, ...args] = process.argv.slice(1);
  const { createServer, connect } = require('node:net');
  const server = createServer({ allowHalfOpen: true }, (inner) =>
    require('node:stream').pipeline(inner, connect({ path, allowHalfOpen: true }), inner, () => {}));
  server.listen(Number(port), '127.0.0.1', () => {
    for (const name of JSON.parse(names)) process.env[name] = 'http://127.0.0.1:' + server.address().port;
    require('node:child_process').spawn(program, args, { stdio: 'inherit' })
      .on('exit', (code, signal) => process.exit(code ?? 128 + require('node:os').constants.signals[signal]));
  });`;

/** Has a server of this process answer at `port` of a sandbox's own loopback. With 0, `variables` are set to its address. */
export async function forwardTo(server: Server, port: number, variables: string[] = []) {
  // A socket's path may have some 100 bytes, which the data folder's can exceed.
  const folder = mkdtempSync(join(realPath(tmpdir()), 'loopwright-'));
  const socket = join(folder, 'socket');
  await once(server.listen(socket), 'listening');
  return {
    readable: [folder, process.execPath],
    prefix: [process.execPath, '-e', FORWARDER, socket, String(port), JSON.stringify(variables)],
    remove: () => rmSync(folder, { recursive: true, force: true }),
  };
}

/** In place of `forwardTo`, where a command shares this machine's loopback. */
export async function listenOnLoopback(server: Server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return { port: Number(Object(server.address()).port), readable: [], prefix: [], remove() {} };
}

export interface NetworkAccess {
  /** What the sandbox must show, or on macOS the port that it must open. */
  readable: string[];
  port?: number;
  /** Goes between the sandbox's arguments and the command's. */
  prefix: string[];
  variables: Record<string, string>;
  /** Adds to the command's standard error why it could not connect. */
  explain(result: CommandResult): CommandResult;
  close(): void;
}

const withNotes = (result: CommandResult, notes: string[]): CommandResult => ({
  ...result,
  stderr: result.stderr + notes.map((note) => `\n${note}`).join(''),
});

function withoutProxy(isClosed: boolean): NetworkAccess {
  const note = 'The sandbox has no network. sandbox.network in the loop file can list hosts that commands may reach.';
  const explain = (result: CommandResult) =>
    isClosed && result.code !== 0 && NO_NETWORK.test(result.stdout + result.stderr)
      ? withNotes(result, [note])
      : result;
  return { readable: [], prefix: [], variables: {}, explain, close() {} };
}

/** A command that is not confined has all of the network, whatever its policy says. */
export async function openNetwork(
  { network, proxy: rules }: SandboxPolicy,
  isConfined: boolean,
): Promise<NetworkAccess> {
  if (!rules || !isConfined) return withoutProxy(isConfined && !network);
  const proxy = new HostProxy(rules);
  // Tests start servers on the sandbox's own loopback, unless the list names this machine's.
  const own = LOOPBACK.filter(
    (name) => !rules.hosts.some((entry) => entry.replace(/^\[|\]?(:\d+)?$/g, '') === name),
  ).join();
  const variables = { NO_PROXY: own, no_proxy: own, NODE_USE_ENV_PROXY: '1' };
  // macOS gives a sandbox no loopback of its own, so there the proxy has a port and needs no forwarder.
  const { remove, ...door } = await (process.platform === 'darwin'
    ? listenOnLoopback(proxy.server)
    : forwardTo(proxy.server, 0, PROXY_VARIABLES));
  const addresses = 'port' in door ? PROXY_VARIABLES.map((name) => [name, `http://127.0.0.1:${door.port}`]) : [];
  return {
    ...door,
    variables: { ...variables, ...Object.fromEntries(addresses) },
    explain: (result) => withNotes(result, [...proxy.refusals]),
    close() {
      proxy.close();
      remove();
    },
  };
}
