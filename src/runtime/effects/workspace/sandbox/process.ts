/** Runs a program so that nothing of it outlives the call or this process, and keeps a bounded part of its output. */

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import type { Readable } from 'node:stream';
import { BOUNDS } from '../../../../protocol/bounds.ts';
import { signalGroup } from '../../../common/process-groups.ts';
import type { Command, CommandResult } from '../workspace.ts';
import { watchProcesses } from './limits.ts';

/** How much of a log is kept. */
export const MAX_LOG_BYTES = 32 * 1024;
/** How long output is still read after the program's end, from a process that left its group. */
const OUTPUT_DRAIN_MS = 2000;
/** Descriptor 3 closes when this process dies, however it does. A watcher then kills the whole group. */
const KILL_WITH_PARENT_SCRIPT = '( (read _ <&3; kill -s KILL 0) >/dev/null 2>&1 & ); exec "$@" 3<&-';

interface ProcessOptions extends Pick<Command, 'argv' | 'stdin' | 'stdoutBytes' | 'onSpawn' | 'signal'> {
  cwd: string;
  env: Record<string, string>;
  memoryBytes?: number;
}

/** Keeps `half` bytes of the start, and as many of the end. */
function captureHeadAndTail(stream: Readable, half: number): () => string {
  const head: Buffer[] = [];
  const tail: Buffer[] = [];
  let total = 0;
  let inTail = 0;
  stream.on('data', (chunk: Buffer) => {
    const room = Math.max(0, half - total);
    total += chunk.length;
    if (room > 0) head.push(chunk.subarray(0, room));
    if (room >= chunk.length) return;
    tail.push(chunk.subarray(room));
    inTail += chunk.length - room;
    while (inTail - (tail[0]?.length ?? 0) >= half) inTail -= tail.shift()?.length ?? 0;
  });
  return () => {
    if (total <= 2 * half) return Buffer.concat([...head, ...tail]).toString();
    return `${Buffer.concat(head)}\n… [cut: ${total - 2 * half} bytes] …\n${Buffer.concat(tail).subarray(-half)}`;
  };
}

export async function runProcess(options: ProcessOptions): Promise<CommandResult> {
  const { argv, cwd, env, stdin, stdoutBytes, onSpawn, signal } = options;
  if (signal.aborted) return { code: null, stdout: '', stderr: '' };
  const child = spawn('/bin/sh', ['-c', KILL_WITH_PARENT_SCRIPT, 'sh', ...argv], {
    cwd,
    env,
    detached: true,
    stdio: ['pipe', 'pipe', 'pipe', 'pipe'],
  });
  await once(child, 'spawn');
  const closed = once(child, 'close');
  const stdout = onSpawn
    ? () => ''
    : captureHeadAndTail(child.stdout, Math.ceil((stdoutBytes ?? BOUNDS.answerBytes) / 2));
  const stderr = captureHeadAndTail(child.stderr, MAX_LOG_BYTES / 2);
  // A program need not read its input.
  child.stdin.on('error', () => {});
  if (onSpawn) onSpawn({ pid: Number(child.pid), stdin: child.stdin, stdout: child.stdout });
  else child.stdin.end(stdin);

  const killGroup = () => child.pid && signalGroup(child.pid, 'SIGKILL');
  signal.addEventListener('abort', killGroup);
  if (signal.aborted) killGroup();
  let killedBecause: string | undefined;
  function kill(why: string): void {
    killedBecause ??= why;
    killGroup();
  }
  let printed = 0;
  for (const stream of [child.stdout, child.stderr])
    stream.on('data', (chunk: Buffer) => {
      printed += chunk.length;
      if (printed > BOUNDS.commandOutputBytes)
        kill(`it printed more than the limit of ${BOUNDS.commandOutputBytes / 2 ** 30} GB`);
    });
  await once(child, 'exit').finally(watchProcesses(Number(child.pid), options.memoryBytes, kill));
  signal.removeEventListener('abort', killGroup);
  killGroup();
  const drainTimer = setTimeout(() => {
    for (const stream of child.stdio) stream?.destroy();
  }, OUTPUT_DRAIN_MS);
  await closed;
  clearTimeout(drainTimer);
  return {
    code: child.exitCode,
    stdout: stdout(),
    stderr: stderr(),
    ...(killedBecause && child.exitCode === null && { killedBecause }),
  };
}
