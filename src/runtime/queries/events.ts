/** A task's messages in the order of the log, which is the same for every reader. So a reader can resume by their count. */
import type { Envelope } from '../../protocol/envelope.ts';
import { hasEnded } from '../../protocol/outcome.ts';
import type { Bus } from '../bus/bus.ts';
import { newMessagesIn, requireTask, withPosition } from '../journal/read.ts';

export interface TaskEvents {
  /** Whether the task had ended, so that `messages` will not wait for more. */
  hasEnded: boolean;
  /** From the first to the outcome, or until the signal aborts. An outcome after which the task went on is not the end. */
  messages: AsyncIterable<Envelope>;
}

export async function openEvents(bus: Bus, id: string, signal: AbortSignal): Promise<TaskEvents> {
  const { records, outcome } = await requireTask(bus, id);
  const isOver = hasEnded(outcome.status);
  const last = records.findLast(({ output }) => !isOver || output.some(({ type }) => type === 'outcome'));
  const endsFrom = (last?.position ?? 0) + (isOver ? 0 : 1);

  async function* messages(): AsyncIterable<Envelope> {
    for await (const stored of await bus.follow(id, signal)) {
      const record = withPosition(stored);
      if (record.input.type === 'pruned') return;
      yield* newMessagesIn(record);
      if (record.position >= endsFrom && record.output.some(({ type }) => type === 'outcome')) return;
    }
  }
  return { hasEnded: isOver, messages: messages() };
}
