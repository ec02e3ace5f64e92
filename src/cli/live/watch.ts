/** Follows a task that this process is about to run, and which may not exist yet. */
import { EventEmitter, once } from 'node:events';
import type { Envelope } from '../../protocol/envelope.ts';
import { journals, SUPERVISOR } from '../../protocol/subjects.ts';
import type { Bus } from '../../runtime/bus/bus.ts';
import { newMessagesIn, placed } from '../../runtime/journal/read.ts';

const CATCH_UP_MS = 2000;

export interface Watch {
  /** Resolves once all that the supervisor has journaled so far has been heard. */
  caughtUp(): Promise<void>;
  stop(): void;
}

/** Hears each message from now on, once. The outcome does not depend on it, so a watch that breaks only falls silent. */
export async function watchTask(bus: Bus, id: string, hear: (message: Envelope) => void): Promise<Watch> {
  const since = Date.now();
  const stopped = new AbortController();
  const records = await bus.follow(id, stopped.signal);
  const progress = new EventEmitter();
  let reached = 0;

  async function listen(): Promise<void> {
    for await (const stored of records) {
      const record = placed(stored);
      if (record.at >= since) newMessagesIn(record).forEach(hear);
      reached = record.position;
      progress.emit('record');
    }
  }
  listen().catch(() => stopped.abort());

  return {
    async caughtUp() {
      const head = await bus.head(journals.of(id, SUPERVISOR));
      const signal = AbortSignal.timeout(CATCH_UP_MS);
      while (reached < head && !signal.aborted) await once(progress, 'record', { signal }).catch(() => {});
    },
    stop: () => stopped.abort(),
  };
}
