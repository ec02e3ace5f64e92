/** Starts the child processes of `up`. None outlives it, even if it is killed. */
import { spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import type { Logger } from 'pino';
import { RefusedError, UsageError } from '../../protocol/errors.ts';
import { type NatsServer, type NatsServerOptions, startNatsServer } from '../../runtime/index.ts';
import { EXIT } from '../exit.ts';
import { stderr } from '../terminal/streams.ts';
import { printable } from '../terminal/text.ts';
import type { RunningProcess, StartProcess } from './restart.ts';

const MAIN = fileURLToPath(new URL('../main.js', import.meta.url));

export interface Child extends RunningProcess {
  /** What followed `ready: `. */
  readyText: string;
}

/**
 * One of our own commands, which must print a line that starts with `ready: ` and heed `untilStopSignal`. It has a process
 * group of its own, so that it hears of Ctrl-C once, and an IPC channel, whose end tells it that `up` is gone.
 */
export function subcommandProcess(name: string, args: string[], env: NodeJS.ProcessEnv): StartProcess<Child> {
  return (stopping) =>
    new Promise((resolve, reject) => {
      const child = spawn(process.execPath, [...process.execArgv, MAIN, ...args], {
        env,
        detached: true,
        stdio: ['ignore', 'inherit', 'pipe', 'ipc'],
      });
      const stop = () => child.kill('SIGTERM');
      const kill = () => child.kill('SIGKILL');
      stopping.addEventListener('abort', stop);
      process.setMaxListeners(process.getMaxListeners() + 1).on('exit', kill);

      let startupErrors: string[] | undefined = [];
      const exited = new Promise<void>((done) => {
        child.on('error', (error) => startupErrors?.push(error.message));
        // What the child started may hold the pipe open, so after a death its end is not waited for long.
        child.on('exit', () => setTimeout(() => child.stderr?.destroy(), 200));
        child.on('close', (code) => {
          stopping.removeEventListener('abort', stop);
          process.off('exit', kill).setMaxListeners(process.getMaxListeners() - 1);
          const why = `${name} did not start. ${startupErrors?.join('\n')}`;
          reject(code === EXIT.usage ? new UsageError(why) : new RefusedError(why));
          done();
        });
      });

      if (!child.stderr) return;
      createInterface(child.stderr).on('line', (line) => {
        if (startupErrors && line.startsWith('ready: ')) {
          startupErrors = undefined;
          resolve({ pid: child.pid, exited, readyText: line.slice('ready: '.length) });
        } else if (line.startsWith('{')) stderr.line(printable(line));
        else if (startupErrors) startupErrors.push(line);
        else stderr.line(printable(`${name}: ${line}`));
      });
    });
}

/** After a restart it listens on the port that it had. */
export function natsServer(options: NatsServerOptions & { log: Logger }): StartProcess<NatsServer> {
  let { port } = options;
  return async (stopping) => {
    const server = await startNatsServer({ ...options, port });
    ({ port } = server);
    // This shell waits for the end of a pipe that only we hold.
    const script = 'read _; kill "$0"';
    const guard = spawn('sh', ['-c', script, String(server.pid)], {
      detached: true,
      stdio: ['pipe', 'ignore', 'ignore'],
    });
    guard.on('error', (error) => options.log.warn({ reason: error.message }, 'nats-server may outlive this process'));
    stopping.addEventListener('abort', server.stop);
    if (stopping.aborted) void server.stop();
    const exited = server.exited.then(() => {
      guard.kill('SIGKILL');
      stopping.removeEventListener('abort', server.stop);
    });
    return { ...server, exited };
  };
}
