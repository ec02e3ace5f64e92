/** Ends the process: exit codes, signals to stop, and flushing the output. */
import { constants } from 'node:os';
import type { Outcome, Status } from '../protocol/outcome.ts';
import { stderr, stdout } from './terminal/streams.ts';

export const EXIT = { ok: 0, failed: 1, usage: 2, incomplete: 3, waiting: 4 } as const;

/** Of several outcomes, the one that comes first here sets the exit code. */
const EXIT_BY_STATUS: [Status[], number][] = [
  [['failed', 'cancelled'], EXIT.failed],
  [['incomplete'], EXIT.incomplete],
  [['waiting', 'queued', 'running'], EXIT.waiting],
];

export function exitCodeOf(outcomes: Outcome[]): number {
  return EXIT_BY_STATUS.find(([statuses]) => outcomes.some(({ status }) => statuses.includes(status)))?.[1] ?? EXIT.ok;
}

/** As a shell reports a process that the signal ended. */
export const exitCodeOfSignal = (signal: NodeJS.Signals): number => 128 + constants.signals[signal];

/** Does not wait for the event loop to empty, since users' modules may have left timers and sockets on it. */
export async function exit(code: number): Promise<never> {
  await Promise.all([stdout.flushed(), stderr.flushed()]);
  process.exit(code);
}

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;
/** npm passes on the Ctrl-C that the terminal has already sent to the whole process group. */
const DUPLICATE_SIGNAL_MS = 500;

/**
 * Resolves at the first signal to stop; a second ends the process at once. When the `up` that started this process
 * is gone, that counts as a hang-up.
 */
export function untilStopSignal(): Promise<NodeJS.Signals> {
  return new Promise((resolve) => {
    let first: number | undefined;
    for (const signal of SIGNALS) {
      process.on(signal, () => {
        first ??= performance.now();
        if (performance.now() - first > DUPLICATE_SIGNAL_MS) process.exit(exitCodeOfSignal(signal));
        resolve(signal);
      });
    }
    process.once('disconnect', () => resolve('SIGHUP'));
    if (process.connected === false) resolve('SIGHUP');
  });
}
