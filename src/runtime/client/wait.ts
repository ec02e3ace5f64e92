/** Waits until a task has ended, or can do nothing without an answer. */

import { currentOutcome } from '../../actors/supervisor/actor.ts';
import type { SupervisorState } from '../../actors/supervisor/machine.ts';
import type { Outcome } from '../../protocol/outcome.ts';
import { checkId, noSuchTask } from '../common/arguments.ts';
import type { Dispatcher } from '../host/dispatcher.ts';
import { showIfDiverged, withUnreportedUsage } from '../queries/show.ts';

export async function waitFor(
  { core, supervisors, waiters }: Dispatcher,
  id: string,
  signal?: AbortSignal,
  begin = async () => true,
  onIdle?: (state: SupervisorState) => void,
): Promise<Outcome> {
  let before: SupervisorState | undefined;
  const look = async () => {
    const state = await supervisors.look(id);
    const outcome = currentOutcome(state);
    if (!outcome) throw noSuchTask(id);
    const isUnchanged = before?.value === state.value && before.context.task?.cause === state.context.task?.cause;
    if (isUnchanged && (outcome.status === 'queued' || outcome.status === 'running')) onIdle?.(state);
    before = state;
    return outcome;
  };
  return withUnreportedUsage(core.bus, await waiters.until(checkId(id), look, begin, signal));
}

/** Waits for a task that other processes host, and says so whenever none does. */
export function waitForTask(dispatcher: Dispatcher, id: string, signal?: AbortSignal): Promise<Outcome> {
  let said: string | null = null;
  async function onIdle(state: SupervisorState): Promise<void> {
    said = await dispatcher.waiters.noticeUnserved(state, said).catch(() => said);
  }
  return waitFor(dispatcher, id, signal, undefined, onIdle).catch((error) => showIfDiverged(dispatcher.core, error));
}
