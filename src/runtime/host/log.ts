/** One log line for each message that is journaled, with its trace id and the gist of its payload. */
import type { Logger } from 'pino';
import type { JournalRecord } from '../../protocol/record.ts';
import type { JournalId } from '../../protocol/subjects.ts';
import { newMessagesIn } from '../journal/read.ts';
import { gistOf } from '../queries/gist.ts';

export function logRecord(log: Logger, journal: JournalId, record: JournalRecord): void {
  if (!log.isLevelEnabled('info')) return;
  for (const message of newMessagesIn({ ...record, journal })) {
    const { trace_id, task_id, id, type, from, to, assignment_id, step } = message;
    const { duration_ms, usage }: Record<string, unknown> = message.payload;
    log.info({ trace_id, task_id, id, type, from, to, assignment_id, step, duration_ms, usage }, gistOf(message));
  }
}
