/** Tells the workspace which task an assignment's files belong to, and what that task started from. */
import type { Agent } from '../../actors/agent/state.ts';
import type { Bus } from '../bus/bus.ts';
import type { WorkspaceConfig } from '../config/loop.ts';
import type { Origin } from '../effects/workspace/workspace.ts';
import { readSupervisor, startMessageIn } from '../journal/read.ts';

export async function originOf(
  bus: Bus,
  { task_id, payload }: Agent['assignment'],
  { setup, git }: WorkspaceConfig,
): Promise<Origin> {
  if (!setup && !git) return { task: task_id, base: payload.base_tree };
  const started = startMessageIn(await readSupervisor(bus, task_id))?.payload.workspace;
  return { task: task_id, base: started?.original_tree ?? started?.tree, head: started?.repository };
}
