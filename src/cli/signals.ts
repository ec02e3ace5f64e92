/** Lets a command stop in good order. */
import { exitCodeOfSignal } from './exit.ts';

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;
/** npm passes on the Ctrl-C that the terminal has already sent to the whole process group. */
const ECHO_MS = 500;

/**
 * Resolves at the first signal to stop; a second ends the process at once. When the `up` that started this process
 * is gone, that counts as a hang-up.
 */
export function stopRequest(): Promise<NodeJS.Signals> {
  return new Promise((resolve) => {
    let first: number | undefined;
    for (const signal of SIGNALS) {
      process.on(signal, () => {
        first ??= performance.now();
        if (performance.now() - first > ECHO_MS) process.exit(exitCodeOfSignal(signal));
        resolve(signal);
      });
    }
    process.once('disconnect', () => resolve('SIGHUP'));
    if (process.connected === false) resolve('SIGHUP');
  });
}
