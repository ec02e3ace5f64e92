/** Deletes tasks' files. Tasks share files by their content, so one goes only when no task that is left has it. */
import pLimit from 'p-limit';
import { attachmentsIn, type Envelope } from '../../protocol/envelope.ts';
import { RefusedError } from '../../protocol/errors.ts';
import type { Deletion } from '../bus/bus.ts';
import type { Core } from '../core/core.ts';
import { BLOB_GRACE_MS } from '../effects/workspace/workspace.ts';
import { taskIndex } from '../journal/cache/task-index.ts';
import { readTask, type TaskRecord } from '../journal/read.ts';

const AT_ONCE = 16;
/** A blob is stored before the record that names it, but by another clock. */
const CLOCK_SKEW_MS = 2000;

function treesIn(message: Envelope): string[] {
  if (message.type === 'result' && message.step === undefined) return [];
  if (message.type === 'fork') return message.payload.recorded.flatMap(({ files }) => files?.after ?? []);
  const { tree, original_tree }: Record<string, unknown> =
    message.type === 'start' ? (message.payload.workspace ?? {}) : message.payload;
  return [tree, original_tree].filter((each) => typeof each === 'string');
}

/** Attachments, images and coding agents' conversations. */
function contentIn(message: Envelope): string[] {
  const { type, payload } = message;
  if (type === 'activity') return 'conversation' in payload && payload.conversation ? [payload.conversation.hash] : [];
  return attachmentsIn(message).map(({ hash }) => hash);
}

/** It reads every task. */
async function blobsInUse(core: Core): Promise<Set<string>> {
  const [trees, content] = [new Set<string>(), new Set<string>()];
  await pLimit(AT_ONCE).map(await taskIndex(core, {}), async ({ task_id }) => {
    const { messages } = await readTask(core.bus, task_id);
    if (messages.some(({ type }) => type === 'pruned')) return;
    for (const hash of messages.flatMap(contentIn)) content.add(hash);
    for (const tree of messages.flatMap(treesIn)) trees.add(tree);
  });
  return new Set([...(await (await core.workspaces()).blobsOf([...trees])), ...content]);
}

/** Deletes all that no task has, unless it is recent. */
export async function sweepFiles(core: Core, options?: Deletion): Promise<void> {
  const before = core.clock.now() - BLOB_GRACE_MS;
  const keep = await blobsInUse(core);
  await core.bus.sweepBlobs(before, keep, options);
  await (await core.workspaces()).sweep(before, keep);
}

/** What the task was given or made, without the files of the loop's own folder. */
export async function ownBlobsOf(core: Core, { messages, start }: TaskRecord): Promise<string[]> {
  const content = messages.flatMap(contentIn);
  const files = start?.payload.workspace;
  if (!files) return content;
  const workspaces = await core.workspaces();
  try {
    const base = await workspaces.blobsOf([files.original_tree ?? files.tree]);
    return [...content, ...(await workspaces.blobsOf(messages.flatMap(treesIn)))].filter((hash) => !base.has(hash));
  } catch (error) {
    // An erasure that was cut short has deleted part of a tree. The rest goes with the next sweep.
    if (error instanceof RefusedError) return content;
    throw error;
  }
}

/** One that was stored again after `lastUsedAt` belongs to a task that may not have journaled it yet. */
export async function eraseBlobs(core: Core, hashes: Set<string>, lastUsedAt: number): Promise<void> {
  if (hashes.size === 0) return;
  const before = Math.min(lastUsedAt + CLOCK_SKEW_MS, core.clock.now());
  const inUse = await blobsInUse(core);
  const keep = { has: (hash: string) => inUse.has(hash) || !hashes.has(hash) };
  await core.bus.sweepBlobs(before, keep, { overwrite: true });
  await (await core.workspaces()).sweep(Number.POSITIVE_INFINITY, keep);
}
