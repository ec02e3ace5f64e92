/** How a task that has ended without success can go on, and raising the limit that stopped one. */
import { existsSync } from 'node:fs';
import { whyCannotRetry } from '../../actors/supervisor/retry.ts';
import type { Task } from '../../actors/supervisor/task.ts';
import { type Limits, limitOf } from '../../protocol/definition.ts';
import { RefusedError } from '../../protocol/errors.ts';
import type { Core } from '../core/core.ts';
import type { Dispatcher } from '../host/dispatcher.ts';
import { readSupervisor, stateIn } from '../journal/read.ts';
import { savedFileOf } from './code/saved-file.ts';
import { sendControl } from './control.ts';

export interface ReachedLimit {
  key: keyof Limits;
  value: number;
  /** The task was submitted with it, and nothing lifts it. */
  isOwn: boolean;
}

export interface WaysOn {
  canRetry: boolean;
  limit?: ReachedLimit;
  /** The loop that `code` saved for it in this data folder. */
  codeFile?: string;
}

function reachedLimit({ end: { outcome, ending }, limits, start }: Task): ReachedLimit | undefined {
  const key = outcome && ending?.limit;
  const value = key && limitOf(limits, key);
  return key && value !== undefined ? { key, value, isOwn: start.task_limits?.[key] === value } : undefined;
}

export async function waysOn(core: Core, id: string): Promise<WaysOn> {
  const { task } = stateIn(await readSupervisor(core.bus, id)).context;
  if (!task) return { canRetry: false };
  const file = savedFileOf(core, id);
  return {
    canRetry: whyCannotRetry(task) === undefined,
    limit: reachedLimit(task),
    ...(existsSync(file) && { codeFile: file }),
  };
}

/** As `run` does with a loop whose limit is higher. The task's other limits stay as they are. */
export function raiseLimit(dispatcher: Dispatcher, id: string, key: keyof Limits, value: number): Promise<void> {
  return sendControl(dispatcher, id, ({ context: { task } }) => {
    if (!task) throw new RefusedError(`Task "${id}" has not started.`);
    return { type: 'limits', payload: { ...task.limits, [key]: value } };
  });
}
