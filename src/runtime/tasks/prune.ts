/** Deletes old tasks. Each leaves a tombstone, so that a message which is sent again cannot bring it back. */
import pLimit from 'p-limit';
import type { Envelope } from '../../protocol/envelope.ts';
import { hasEnded } from '../../protocol/outcome.ts';
import { journals, SUPERVISOR } from '../../protocol/subjects.ts';
import { forgetBlackboard } from '../blackboard/entries.ts';
import { type Indexed, taskIndex } from '../blackboard/task-index.ts';
import type { Core } from '../core.ts';
import type { Hosting } from '../host/hosting.ts';
import { indexWrite } from '../host/supervisor-duties.ts';
import { readOutcome, readTask } from '../views/record.ts';
import { BLOB_GRACE_MS } from '../workspace/workspace.ts';
import { durationOf } from './arguments.ts';
import { fromUser } from './submit.ts';

const AT_ONCE = 16;
/** A revoked assignment may still lie in a mailbox that nobody serves, and only its revocation keeps it from running. */
const TOMBSTONES = ['pruned', 'revoke'];

/** Says whether the task is now a tombstone. One whose memory role is still at work is left for next time. */
function entomb({ core, supervision }: Hosting, id: string, cutoff: number): Promise<boolean> {
  return supervision.withJournal(id, async (journal) => {
    await journal.catchUp();
    const { origin, task } = journal.state.context;
    if (!origin) return journal.state.value === 'pruned';
    const isOver = task
      ? task.outcome !== undefined && task.distilling.length === 0
      : journal.state.value === 'withdrawn';
    if (!isOver || (task?.at ?? 0) > cutoff) return false;
    const at = core.clock.now();
    const input = fromUser(origin, 'pruned', { type: 'pruned', payload: {} }, at);
    const timers = task?.hadTimer ? [{ kind: 'untimer', loop: origin.payload.loop, task: id } as const] : [];
    return supervision.hostOf(journal, undefined).append({ input, at }, timers);
  });
}

/** In an order that lets the next prune finish what a crash left. Says whether the task had files. */
async function erase(core: Core, { positions, ...entry }: Indexed): Promise<boolean> {
  const { bus } = core;
  const { records, start } = await readTask(bus, entry.task_id);
  const own = journals.of(entry.task_id, SUPERVISOR);
  const others = new Set(records.map(({ journal }) => journal).filter((journal) => journal !== own));
  for (const journal of [...others, own]) {
    const gone = records.filter((record) => record.journal === journal && !TOMBSTONES.includes(record.input.type));
    await bus.erase(
      journal,
      gone.map(({ position }) => position),
    );
  }
  if (start) await forgetBlackboard(core, start.trace_id);
  await bus.send([indexWrite({ ...entry, status: 'pruned', records: Number.MAX_SAFE_INTEGER })]);
  await bus.erase(journals.index, positions);
  return start?.payload.workspace !== undefined;
}

function treesIn(message: Envelope): string[] {
  if (message.type === 'fork') return message.payload.recorded.flatMap(({ files }) => files?.after ?? []);
  const { tree }: Record<string, unknown> =
    message.type === 'start' ? (message.payload.workspace ?? {}) : message.payload;
  return typeof tree === 'string' ? [tree] : [];
}

/** Tasks share files by their content, so a file goes only when no task that is left has it. */
async function sweepFiles(core: Core): Promise<void> {
  const before = core.clock.now() - BLOB_GRACE_MS;
  const trees = new Set<string>();
  await pLimit(AT_ONCE).map(await taskIndex(core, {}), async ({ task_id }) => {
    if (!(await readOutcome(core.bus, task_id))?.tree) return;
    const { messages } = await readTask(core.bus, task_id);
    const isOurs = ({ type, step }: Envelope) => type !== 'result' || step !== undefined;
    for (const tree of messages.filter(isOurs).flatMap(treesIn)) trees.add(tree);
  });
  const workspaces = await core.workspaces();
  const keep = await workspaces.blobsOf([...trees]);
  await core.bus.sweepBlobs(before, keep);
  await workspaces.sweep(before, keep);
}

export async function pruneTasks(hosting: Hosting, { olderThan }: { olderThan: string }): Promise<string[]> {
  const { core } = hosting;
  const cutoff = core.clock.now() - durationOf('The age', olderThan);
  const old = (await taskIndex(core, {})).filter(
    ({ status, created_at }) => status !== 'pruned' && hasEnded(status) && Date.parse(created_at) <= cutoff,
  );
  const pruned = await pLimit(AT_ONCE).map(old, async (entry) =>
    (await entomb(hosting, entry.task_id, cutoff)) ? [{ id: entry.task_id, hadFiles: await erase(core, entry) }] : [],
  );
  if (pruned.flat().some(({ hadFiles }) => hadFiles)) await sweepFiles(core);
  return pruned.flat().map(({ id }) => id);
}
