/** One log line for each message that is journaled, with its trace id and the gist of its payload. */
import type { Envelope } from '../../protocol/envelope.ts';
import type { JournalRecord } from '../../protocol/record.ts';
import type { JournalId } from '../../protocol/subjects.ts';
import type { Core } from '../core/core.ts';
import { newMessagesIn } from '../journal/read.ts';
import { gistOf } from '../queries/gist.ts';

export const logsText = ({ isService, log }: Core): boolean => !isService || log.isLevelEnabled('debug');

/** The gist without anything that a user, a model or a tool wrote. */
function outlineOf({ type, payload }: Envelope): string {
  switch (type) {
    case 'action':
      return `action ${payload.action}`;
    case 'observation':
      return `observation ${payload.status}`;
    case 'check':
      return `check ${payload.name} ${payload.pass ? 'passed' : 'failed'}`;
    case 'failure':
    case 'question':
      return `${type} ${payload.kind}`;
    case 'trouble':
      return `trouble ${payload.trigger}`;
    case 'reflection':
      return `reflection ${payload.trigger}, so ${payload.strategy} (by ${payload.decided_by})`;
    case 'transition':
      return payload.refused ? 'transition refused' : `transition ${payload.from ?? 'start'} to ${payload.to}`;
    case 'decision':
      return `decision ${payload.decision}`;
    case 'outcome':
      return `outcome ${payload.status}`;
    default:
      return type;
  }
}

export function logRecord(core: Core, journal: JournalId, record: JournalRecord): void {
  const { log } = core;
  const describe = logsText(core) ? gistOf : outlineOf;
  if (!log.isLevelEnabled('info')) return;
  for (const message of newMessagesIn({ ...record, journal })) {
    const { trace_id, task_id, id, type, from, to, assignment_id, step } = message;
    const { duration_ms, usage }: Record<string, unknown> = message.payload;
    log.info({ trace_id, task_id, id, type, from, to, assignment_id, step, duration_ms, usage }, describe(message));
  }
}
