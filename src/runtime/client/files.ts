/** A task's changes to the files: as a patch, or brought into a folder. */
import { RefusedError } from '../../protocol/errors.ts';
import { hasEnded } from '../../protocol/outcome.ts';
import { noSuchTask } from '../common/arguments.ts';
import type { Core } from '../core/core.ts';
import { outcomeIn, readSupervisor, startIn } from '../journal/read.ts';

async function changeOf({ bus }: Core, id: string) {
  const records = await readSupervisor(bus, id);
  const outcome = outcomeIn(records);
  if (!outcome) throw noSuchTask(id);
  const workspace = startIn(records)?.payload.workspace;
  const change = workspace && { from: workspace.tree, to: outcome.tree ?? workspace.tree, path: workspace.path };
  return { status: outcome.status, change };
}

export async function diffTask(core: Core, id: string, options?: { binary?: boolean }): Promise<Buffer> {
  const { change } = await changeOf(core, id);
  return change ? (await core.workspaces()).diff(change.from, change.to, options) : Buffer.alloc(0);
}

export async function applyTask(core: Core, id: string, { to }: { to?: string } = {}): Promise<string[]> {
  const { status, change } = await changeOf(core, id);
  if (!hasEnded(status))
    throw new RefusedError(`Task "${id}" is ${status}. Its changes can be applied once it has ended.`);
  return change ? (await core.workspaces()).apply(change.from, change.to, to ?? change.path) : [];
}
