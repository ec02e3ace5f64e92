/** Restarts a process whenever it dies, with exponential back-off. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import { messageOf } from '../../protocol/text.ts';

const BACKOFF_MS = { first: 250, longest: 30_000 };
/** After running this long, a death counts as a first one. */
const HEALTHY_MS = 10_000;

export interface RunningProcess {
  pid: number | undefined;
  exited: Promise<unknown>;
}

/** Resolves once it is ready. When the signal aborts it must stop, also if it is still starting. */
export type StartProcess<T extends RunningProcess = RunningProcess> = (stopping: AbortSignal) => Promise<T>;

export interface Restarted<T> {
  /** Rejects if the first start fails, since a retry would not fix a wrong setting. */
  ready: Promise<T>;
  /** Resolves when the process has exited. */
  stop(): Promise<void>;
}

export function keepRunning<T extends RunningProcess>(name: string, start: StartProcess<T>, log: Logger): Restarted<T> {
  const stopping = new AbortController();
  const { signal } = stopping;
  const ready = start(signal);

  async function watch(first: T): Promise<void> {
    let running: T | undefined = first;
    for (let deaths = 0; ; deaths++) {
      const since = performance.now();
      if (running) log.info({ child: name, child_pid: running.pid }, 'child started');
      await running?.exited;
      if (signal.aborted) return;
      if (performance.now() - since > HEALTHY_MS) deaths = 0;
      const pause_ms = Math.min(BACKOFF_MS.first * 2 ** deaths, BACKOFF_MS.longest);
      log.warn({ child: name, pause_ms }, 'child died, and will be restarted');
      await sleep(pause_ms, undefined, { signal });
      running = await start(signal).catch((error) => {
        if (!signal.aborted) log.error({ child: name, reason: messageOf(error) }, 'child did not start');
        return undefined;
      });
    }
  }

  // Only a first start that fails, or a pause that `stop` cuts short, rejects.
  const watched = ready.then(watch).catch(() => {});
  return {
    ready,
    stop() {
      stopping.abort();
      return watched;
    },
  };
}
