/** Reads a task's journals. Each is read by its exact name: the supervisor's names the others. */

import pLimit from 'p-limit';
import { currentOutcome, outcomeAtStart, supervisorActor } from '../../actors/supervisor/actor.ts';
import type { SupervisorState } from '../../actors/supervisor/machine.ts';
import type { Branch } from '../../protocol/control.ts';
import type { Envelope } from '../../protocol/envelope.ts';
import { NoSuchTaskError, type UsageError } from '../../protocol/errors.ts';
import { type Outcome, withBranch } from '../../protocol/outcome.ts';
import { envelopesOf, type JournalRecord, parseRecord } from '../../protocol/record.ts';
import { type JournalId, journals, SUPERVISOR } from '../../protocol/subjects.ts';
import type { Bus, Position, Stored } from '../bus/bus.ts';
import { checkId, noSuchTask } from '../common/arguments.ts';
import { restoreAll } from './restore.ts';

const PARALLEL_READS = 16;

export type StoredRecord = JournalRecord & { journal: JournalId; position: Position };

export interface TaskRecord {
  /** Of all its journals, in the order in which they were stored. */
  records: StoredRecord[];
  /** Each once, in that order. */
  messages: Envelope[];
  start: Envelope<'start'> | undefined;
}

export const withPosition = ({ journal, position, data }: Stored): StoredRecord => ({
  ...parseRecord(journal, data),
  journal,
  position,
});

export const isSupervisorRecord = ({ journal }: Pick<StoredRecord, 'journal'>): boolean =>
  journal.endsWith(`.${SUPERVISOR}`);

export async function readSupervisor(bus: Bus, id: string): Promise<StoredRecord[]> {
  return (await bus.read(journals.of(checkId(id), SUPERVISOR))).map(withPosition);
}

/** A record's messages, without an input that an earlier record already holds as its output. */
export function newMessagesIn(record: JournalRecord & Pick<StoredRecord, 'journal'>): Envelope[] {
  const { type, id, assignment_id, step } = record.input;
  const isFromWorker = step !== undefined && id.startsWith(`${assignment_id}.`);
  const isCopy = isSupervisorRecord(record) ? type === 'timer' || isFromWorker : record.input.from === SUPERVISOR;
  return isCopy ? record.output : envelopesOf(record);
}

export function startMessageIn(records: JournalRecord[]): Envelope<'start'> | undefined {
  return records.map(({ input }) => input).find((input) => input.type === 'start');
}

export async function readTask(bus: Bus, id: string): Promise<TaskRecord> {
  const own = await readSupervisor(bus, id);
  const assignments = own.flatMap(({ output }) => output).filter(({ type }) => type === 'assignment');
  const others = await pLimit(PARALLEL_READS).map(assignments, (assignment) =>
    bus.read(journals.of(id, assignment.id)),
  );
  const records = [...own, ...others.flat().map(withPosition)].sort((a, b) => a.position - b.position);
  return { records, messages: records.flatMap(newMessagesIn), start: startMessageIn(own) };
}

/** A fork's own messages, without the past that it shares. Of any other task, all. */
export function sinceFork(messages: Envelope[]): Envelope[] {
  return messages.slice(messages.findLastIndex(({ type }) => type === 'fork') + 1);
}

/** From the supervisor's records, as far as they can be restored. */
export function stateIn(records: JournalRecord[]): SupervisorState {
  return restoreAll(supervisorActor, records).state;
}

/** A task whose record diverges waits, though not for an answer, and says why. */
export const asDiverged = (outcome: Outcome, reason: string): Outcome => ({
  ...outcome,
  status: 'waiting',
  questions: [],
  reason,
});

function restoredOutcome(records: JournalRecord[]): Outcome | undefined {
  const { state, diverged } = restoreAll(supervisorActor, records);
  const first = records[0]?.input;
  if (!diverged || (first?.type !== 'submit' && first?.type !== 'start')) return currentOutcome(state);
  return asDiverged(currentOutcome(state) ?? outcomeAtStart(first, 'queued'), diverged.message);
}

const recordedOutcome = (record: JournalRecord | undefined) =>
  record?.output.find((message) => message.type === 'outcome')?.payload;

export const branchIn = (records: JournalRecord[]): Branch | undefined =>
  records.map(({ input }) => input).findLast((input) => input.type === 'branch')?.payload;

/** Whether the message can set a task going again that has ended, or ends its record. */
const outdatesOutcome = ({ type, payload }: Envelope) =>
  ['limits', 'retry', 'fork', 'pruned'].includes(type) || (type === 'directive' && payload.action === 'go');

/** A task that has ended is shown as it was recorded, whatever a later release would decide. */
export function outcomeIn(records: JournalRecord[]): Outcome | undefined {
  const last = records.findLastIndex((record) => recordedOutcome(record) || outdatesOutcome(record.input));
  const [outcome, branch] = [recordedOutcome(records[last]), branchIn(records.slice(last + 1))];
  if (!outcome) return restoredOutcome(records);
  return branch ? withBranch(outcome, branch) : outcome;
}

/** Most tasks that have ended need only their last record. */
export async function readOutcome(bus: Bus, id: string): Promise<Outcome | undefined> {
  const journal = journals.of(checkId(id), SUPERVISOR);
  const head = await bus.head(journal);
  if (head === 0) return undefined;
  const last = (await bus.read(journal, head - 1)).map(withPosition).at(-1);
  return recordedOutcome(last) ?? outcomeIn(await readSupervisor(bus, id));
}

/** Says what became of a task, if these are the records of one that was deleted. */
export function deletedTaskError(id: string, records: JournalRecord[]): UsageError | undefined {
  const tombstone = records.map(({ input }) => input).findLast((input) => input.type === 'pruned');
  return tombstone && new NoSuchTaskError(`Task "${id}" was ${tombstone.payload.erased ? 'erased' : 'pruned'}.`);
}

/** The supervisor's records, and what they come to. Rejects if there is no such task, or it was deleted. */
export async function requireTask(bus: Bus, id: string) {
  const records = await readSupervisor(bus, id);
  const outcome = outcomeIn(records);
  if (!outcome) throw deletedTaskError(id, records) ?? noSuchTask(id);
  return { records, outcome, workspace: startMessageIn(records)?.payload.workspace };
}
