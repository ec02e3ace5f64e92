/** Follows a task's journals without end, for the front ends' live views. */
import { EventEmitter, once } from 'node:events';
import type { Envelope } from '../../protocol/envelope.ts';
import { UsageError } from '../../protocol/errors.ts';
import { journals, nameOfJournal, SUPERVISOR } from '../../protocol/subjects.ts';
import type { Bus } from '../bus/bus.ts';
import { checkId } from '../common/arguments.ts';
import { newMessagesIn, readTask, type StoredRecord, withPosition } from '../journal/read.ts';
import { type StreamedText, subscribeToText } from './tail.ts';

const CATCH_UP_MS = 2000;

/** Where a message is stored: its journal's name within the task, and its record's position. */
export interface MessageLocation {
  journal: string;
  position: number;
}

export interface WatchOptions {
  /** By default, only the messages from now on are passed on. The task need not exist yet. */
  fromStart?: boolean;
  signal: AbortSignal;
  onMessage(message: Envelope, location: MessageLocation): void;
  onText?(text: StreamedText): void;
}

export interface Watch {
  /** Resolves once all that the supervisor has journaled so far has been passed on. */
  caughtUp(): Promise<void>;
  /** Resolves when the signal aborts, and rejects if the watch breaks. */
  ended: Promise<void>;
}

/** Passes each message on once. Resolves when it is listening, and has passed on the stored ones. */
export async function watchMessages(bus: Bus, id: string, options: WatchOptions): Promise<Watch> {
  const { fromStart, signal, onMessage, onText } = options;
  const since = fromStart ? 0 : Date.now();
  const progress = new EventEmitter();
  let reached = 0;
  function passOn(record: StoredRecord): void {
    const location = { journal: nameOfJournal(record.journal), position: record.position };
    if (record.at >= since) for (const message of newMessagesIn(record)) onMessage(message, location);
    reached = record.position;
    progress.emit('record');
  }

  const past = fromStart ? (await readTask(bus, id)).records : [];
  past.forEach(passOn);
  const passed = new Set(past.map(({ position }) => position));
  const records = await bus.follow(id, signal);
  const stopText = onText && (await subscribeToText(bus, id, onText));
  async function follow(): Promise<void> {
    for await (const stored of records) if (!passed.delete(stored.position)) passOn(withPosition(stored));
  }

  return {
    ended: follow().finally(stopText),
    async caughtUp() {
      const head = await bus.head(journals.of(id, SUPERVISOR));
      const signal = AbortSignal.timeout(CATCH_UP_MS);
      while (reached < head && !signal.aborted) await once(progress, 'record', { signal }).catch(() => {});
    },
  };
}

export async function readMessage(bus: Bus, task: string, id: string, at: MessageLocation): Promise<Envelope> {
  const records = await bus.read(journals.of(task, checkId(at.journal)), at.position - 1, 1);
  const message = records.flatMap((stored) => newMessagesIn(withPosition(stored))).find((some) => some.id === id);
  if (!message) throw new UsageError(`Task "${task}" has no message ${id}.`);
  return message;
}
