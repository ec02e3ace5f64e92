/**
 * MCP over a child's standard streams. The SDK's own transport ends only the process that it started, which is often
 * a wrapper such as `npx`. This one ends the child's whole process group, even if this process is killed.
 */

import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { once } from 'node:events';
import { PassThrough } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { type JSONRPCMessage, ReadBuffer, serializeMessage, type Transport } from '@modelcontextprotocol/client';
import { getDefaultEnvironment, type StdioServerParameters } from '@modelcontextprotocol/client/stdio';
import { messageOf } from '../../../../protocol/text.ts';
import { IntegerQuoter } from '../../../common/integer-streams.ts';
import { signalGroup } from '../../../common/process-groups.ts';

/** How long a server gets to end after its input closes, and again after SIGTERM. */
const EXIT_GRACE_MS = 500;
const POLL_MS = 10;
const MAX_MESSAGE_BYTES = 32 * 1024 * 1024;

/** Its input is a pipe from this process, so `read` returns when this process ends, however it ends. */
const WATCHDOG_SCRIPT = 'read _; kill -s TERM -- "-$1" && sleep 1 && kill -s KILL -- "-$1"';

async function waitUntil(ms: number, done: () => boolean): Promise<void> {
  for (let waited = 0; waited < ms && !done(); waited += POLL_MS) await sleep(POLL_MS);
}

export class ProcessTransport implements Transport {
  onclose?: () => void;
  onerror?: (error: Error) => void;
  onmessage?: (message: JSONRPCMessage) => void;
  readonly stderr = new PassThrough();
  readonly #server: StdioServerParameters;
  readonly #buffer = new ReadBuffer({ maxBufferSize: MAX_MESSAGE_BYTES });
  readonly #quoter = new IntegerQuoter();
  #running?: { child: ChildProcessWithoutNullStreams; group: number; stopWatchdog(): void };
  #closing?: Promise<void>;

  constructor(server: StdioServerParameters) {
    this.#server = server;
  }

  /** False from the moment at which the server is seen to have ended. */
  get open(): boolean {
    return !this.#closing;
  }

  /** By this and `stderr` the SDK knows a stdio transport, on which silence after its probe means an older server. */
  get pid(): number | undefined {
    return this.#running?.group;
  }

  async start(): Promise<void> {
    const { command, args, env, cwd } = this.#server;
    const child = spawn(command, args ?? [], { cwd, env: { ...getDefaultEnvironment(), ...env }, detached: true });
    if (child.pid !== undefined) this.#watch(child, child.pid);
    await once(child, 'spawn');
  }

  #watch(child: ChildProcessWithoutNullStreams, group: number): void {
    const watchdog = spawn('/bin/sh', ['-c', WATCHDOG_SCRIPT, 'loopwright-watchdog', String(group)], {
      stdio: ['pipe', 'ignore', 'ignore'],
      env: getDefaultEnvironment(),
      detached: true,
    });
    this.#running = { child, group, stopWatchdog: () => watchdog.kill('SIGKILL') };
    for (const source of [child, child.stdin, watchdog]) source.on('error', (error: Error) => this.onerror?.(error));
    child.stderr.pipe(this.stderr);
    child.stdout.on('data', (chunk: Buffer) => this.#receive(chunk));
    // Either can come alone: a grandchild may hold the pipe, and a server may hang up and live on.
    child.stdout.on('close', () => void this.close());
    child.on('exit', () => void this.close());
  }

  #receive(chunk: Buffer): void {
    try {
      this.#buffer.append(this.#quoter.write(chunk));
      // The buffer refuses a line that is too long, even an unfinished one.
      if (this.#quoter.heldBytes > MAX_MESSAGE_BYTES) this.#buffer.append(this.#quoter.end());
    } catch (error) {
      this.stderr.write(`${messageOf(error)}\n`);
      void this.close();
    }
    for (;;) {
      try {
        const message = this.#buffer.readMessage();
        if (!message) return;
        this.onmessage?.(message);
      } catch {
        // Servers print banners. The parser's own message would quote a fragment, which redaction could miss.
        this.onerror?.(new Error('The server printed a line that is not an MCP message.'));
      }
    }
  }

  async send(message: JSONRPCMessage): Promise<void> {
    if (this.#running?.child.stdin.writable) this.#running.child.stdin.write(serializeMessage(message));
  }

  close(): Promise<void> {
    this.#closing ??= this.#end().then(() => this.onclose?.());
    return this.#closing;
  }

  async #end(): Promise<void> {
    if (!this.#running) return;
    const { child, group, stopWatchdog } = this.#running;
    const exited = () => child.exitCode !== null || child.signalCode !== null;
    child.stdin.end();
    await waitUntil(EXIT_GRACE_MS, exited);
    if (signalGroup(group, 'SIGTERM')) await waitUntil(EXIT_GRACE_MS, () => !signalGroup(group, 0));
    signalGroup(group, 'SIGKILL');
    stopWatchdog();
    await waitUntil(EXIT_GRACE_MS, () => exited() && child.stdout.closed && child.stderr.closed);
    for (const stream of [child.stdin, child.stdout, child.stderr]) stream.destroy();
  }
}
