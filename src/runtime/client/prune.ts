/** Deletes old tasks. Each leaves a tombstone, so that a message which is sent again cannot bring it back. */

import pLimit from 'p-limit';
import type { SupervisorState } from '../../actors/supervisor/machine.ts';
import { attachmentsIn } from '../../protocol/envelope.ts';
import { parseJson } from '../../protocol/json.ts';
import { hasEnded, IndexEntry } from '../../protocol/outcome.ts';
import { journals } from '../../protocol/subjects.ts';
import type { Bus } from '../bus/bus.ts';
import { StoreFull } from '../bus/limits.ts';
import { durationOf } from '../common/arguments.ts';
import type { Core } from '../core/core.ts';
import type { Dispatcher } from '../host/dispatcher.ts';
import { fromUser } from '../host/enqueue.ts';
import { indexWrite } from '../host/supervisor-hooks.ts';
import { forgetBlackboard } from '../journal/cache/blackboard.ts';
import type { IndexedTask } from '../journal/cache/store.ts';
import { taskIndex } from '../journal/cache/task-index.ts';
import { isSupervisorRecord, readTask, type StoredRecord } from '../journal/read.ts';
import { sweepFiles } from './stored-files.ts';

const AT_ONCE = 16;
/** A revoked assignment may still lie in a mailbox that nobody serves, and only its revocation keeps it from running. */
const TOMBSTONES = ['pruned', 'revoke'];

/** One whose memory role is still at work is left for next time. */
function wasOverBy({ value, context: { task } }: SupervisorState, cutoff: number): boolean {
  if (!task) return value === 'withdrawn' || value === 'pruned';
  return task.end.outcome !== undefined && task.end.learning.length === 0 && task.at <= cutoff;
}

/** Says whether the task is now a tombstone. A child stays as long as its parent, which may carry it on. */
function writeTombstone({ core, supervisors }: Dispatcher, id: string, cutoff: number): Promise<boolean> {
  return supervisors.withCurrentJournal(id, async (journal) => {
    const { origin, task } = journal.state.context;
    if (!origin) return journal.state.value === 'pruned';
    if (!wasOverBy(journal.state, cutoff)) return false;
    for (const ancestor of (task?.parent && task.start.parent?.ancestors) ?? [])
      if (!wasOverBy(await supervisors.look(ancestor), cutoff)) return false;
    const at = core.clock.now();
    const input = fromUser(origin, 'pruned', { type: 'pruned', payload: {} }, at);
    const timers = task?.clock.hadTimer ? [{ kind: 'untimer', loop: origin.payload.loop, task: id } as const] : [];
    return supervisors.hostOf(journal, undefined).append({ input, at }, timers);
  });
}

const isAssignmentRecord = (record: StoredRecord) => !isSupervisorRecord(record);

async function eraseRecords(bus: Bus, records: StoredRecord[]): Promise<void> {
  for (const journal of new Set(records.map((record) => record.journal))) {
    const gone = records.filter((record) => record.journal === journal && !TOMBSTONES.includes(record.input.type));
    const positions = gone.map(({ position }) => position);
    await bus.erase(journal, positions);
  }
}

/** A full log refuses a tombstone too. This erases what no decision rests on: roles' steps, and old index entries. */
async function freeSpace({ bus }: Core, { task_id, positions, records: latest }: IndexedTask): Promise<void> {
  const { records } = await readTask(bus, task_id);
  await eraseRecords(bus, records.filter(isAssignmentRecord));
  for (const position of positions) {
    const [stored] = await bus.read(journals.index, position - 1, 1);
    const entry = IndexEntry.safeParse(parseJson(stored?.data ?? '')).data;
    if (entry && entry.records < latest) await bus.erase(journals.index, [position]);
  }
}

/** Erases a task in an order that lets the next prune finish after a crash. Says whether it had files or images. */
async function erase(core: Core, { positions, keys: _, ...entry }: IndexedTask): Promise<boolean> {
  const { bus } = core;
  const { records, messages, start } = await readTask(bus, entry.task_id);
  await eraseRecords(bus, records.filter(isAssignmentRecord));
  await eraseRecords(bus, records.filter(isSupervisorRecord));
  if (start) await forgetBlackboard(core, start.trace_id);
  await bus.send([indexWrite({ ...entry, status: 'pruned', records: Number.MAX_SAFE_INTEGER })]);
  await bus.erase(journals.index, positions);
  return start?.payload.workspace !== undefined || messages.some((message) => attachmentsIn(message).length > 0);
}

export async function pruneTasks(dispatcher: Dispatcher, { olderThan }: { olderThan: string }): Promise<string[]> {
  const { core } = dispatcher;
  const cutoff = core.clock.now() - durationOf('The age', olderThan);
  const old = (await taskIndex(core, {})).filter(
    ({ status, created_at }) => status !== 'pruned' && hasEnded(status) && Date.parse(created_at) <= cutoff,
  );
  const prune = async (entry: IndexedTask) =>
    (await writeTombstone(dispatcher, entry.task_id, cutoff))
      ? [{ id: entry.task_id, hadFiles: await erase(core, entry) }]
      : [];
  const refused: IndexedTask[] = [];
  const pruned = await pLimit(AT_ONCE).map(old, (entry) =>
    prune(entry).catch(async (error) => {
      if (!(error instanceof StoreFull)) throw error;
      await freeSpace(core, entry);
      refused.push(entry);
      return [];
    }),
  );
  // One at a time, so that each makes room for the next.
  for (const entry of refused) pruned.push(await prune(entry));
  if (pruned.flat().some(({ hadFiles }) => hadFiles)) await sweepFiles(core);
  return pruned.flat().map(({ id }) => id);
}
