/** Starts nats-server from the package's `nats.conf`, with its store in the data folder. */
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { delimiter, join, resolve } from 'node:path';
import { createInterface } from 'node:readline';
import { promisify } from 'node:util';
import type { Logger } from 'pino';
import { RefusedError } from '../../../protocol/errors.ts';
import { makeDataFolder } from '../data-folder.ts';
import { isAtLeast } from './version.ts';

const FIRST_WITH_SYNC = '2.10.0';

export interface ServerOptions {
  data: string;
  log: Logger;
  /** In place of the one in `nats.conf`. -1 takes any free port: pass the resulting `port` to a restart. */
  port?: number;
  /** In place of the `nats-server` on the PATH. */
  program?: string;
}

export interface Server {
  url: string;
  port: number;
  pid: number | undefined;
  version: string;
  /** Whether a message is on disk before it is confirmed. */
  syncsAlways: boolean;
  /** Resolves when the process has ended, for whatever reason. */
  exited: Promise<void>;
  stop(): Promise<void>;
}

/** Debian installs it in /usr/sbin, which is on root's PATH only. */
const environment = () => ({ ...process.env, PATH: `${process.env.PATH}${delimiter}/usr/sbin` });

/** Rejects with a `RefusedError` if the program is not installed. */
export async function serverVersion(program = 'nats-server'): Promise<string> {
  const { stdout } = await promisify(execFile)(program, ['--version'], { env: environment() }).catch(() => {
    throw new RefusedError(
      `Cannot run ${program}. Install it (apt install nats-server, or brew install nats-server), or name a running ` +
        'server with --nats.',
    );
  });
  return /\d+\.\d+\.\d+/.exec(stdout)?.[0] ?? '0';
}

export async function startServer({ data, log, port, program = 'nats-server' }: ServerOptions): Promise<Server> {
  const version = await serverVersion(program);
  const syncsAlways = isAtLeast(version, FIRST_WITH_SYNC);

  makeDataFolder(data);
  const folder = resolve(data, 'nats');
  const file = join(folder, 'nats.conf');
  const config = readFileSync(new URL('../../../../nats.conf', import.meta.url), 'utf8');
  mkdirSync(folder, { recursive: true });
  writeFileSync(file, syncsAlways ? config.replace('# sync_interval', 'sync_interval') : config);

  const args = ['-c', file, '-sd', folder, ...(port === undefined ? [] : ['-p', String(port)])];
  // In a process group of its own, so that Ctrl-C lets the roles drain before the server goes.
  const child = spawn(program, args, { env: environment(), stdio: ['ignore', 'ignore', 'pipe'], detached: true });
  const stopOnExit = () => child.kill();
  process.once('exit', stopOnExit);
  const exited = once(child, 'close').then(() => void process.off('exit', stopOnExit));

  const address = await new Promise<string>((ready, fail) => {
    let [listening, lastLine] = ['', ''];
    createInterface(child.stderr).on('line', (line) => {
      log[/\[(ERR|FTL)]/.test(line) ? 'warn' : 'debug']({ line }, 'nats-server');
      listening = /client connections on (\S+)/.exec(line)?.[1] ?? listening;
      lastLine = line.replace(/^.*?\[[A-Z]{3}] /, '');
      if (line.includes('Server is ready')) ready(listening);
    });
    exited.then(() => {
      const advice = lastLine.includes('address already in use')
        ? 'Its port is taken. If a NATS server listens there, use it with --nats.'
        : `Its settings are in ${file}.`;
      fail(new RefusedError(`nats-server did not start (${lastLine}). ${advice}`));
    }, fail);
  });

  return {
    url: `nats://${address}`,
    port: Number(address.split(':').at(-1)),
    pid: child.pid,
    version,
    syncsAlways,
    exited,
    stop() {
      child.kill();
      return exited;
    },
  };
}
