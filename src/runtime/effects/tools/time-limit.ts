/** Enforces the time limit and cancellation of a tool call, even if the tool ignores its signal. */
import { setMaxListeners } from 'node:events';
import { formatDuration } from '../../../protocol/duration.ts';
import { failed } from '../../../protocol/steps.ts';
import { LONGEST_TIMER_MS } from '../../common/clock.ts';
import type { RegisteredTool, TimeLimit } from './registered-tool.ts';
import { describeThrown } from './result.ts';

/** How long a stopped command gets to end, before the files that it was writing are rolled back. */
const STOP_GRACE_MS = 3000;

export const UNKNOWN_EFFECT_WARNING = 'Its effect may have happened: check before calling it again.';

export function timeLimitFor(
  { name, effect }: Pick<RegisteredTool, 'name' | 'effect'>,
  timeoutMs: number,
  cancel: AbortSignal,
): TimeLimit {
  return (work, options) =>
    new Promise((resolve) => {
      if (cancel.aborted) return resolve({ ...failed(`${name} was cancelled before it started.`), interrupted: true });
      const controller = new AbortController();
      let interruption: Awaited<ReturnType<TimeLimit>> | undefined;
      let timer = setTimeout(stop, Math.min(timeoutMs, LONGEST_TIMER_MS));
      // Every call of one reply listens to the same signal.
      setMaxListeners(0, cancel);
      cancel.addEventListener('abort', stop);

      function release() {
        clearTimeout(timer);
        cancel.removeEventListener('abort', stop);
      }

      function finish(outcome: Awaited<ReturnType<TimeLimit>>) {
        release();
        // What a command printed before it was stopped often says why it hung.
        resolve(interruption ? { ...interruption, data: outcome.data } : outcome);
      }

      function stop() {
        release();
        const what = cancel.aborted
          ? `${name} was cancelled.`
          : `${name} timed out after ${formatDuration(timeoutMs)}.`;
        const warning = effect === 'external' ? ` ${UNKNOWN_EFFECT_WARNING}` : '';
        interruption = { ...failed(what + warning), interrupted: true, ...(!cancel.aborted && { timed_out: true }) };
        controller.abort(cancel.aborted ? cancel.reason : new DOMException(what, 'TimeoutError'));
        if (options?.waitForStop) timer = setTimeout(resolve, STOP_GRACE_MS, interruption);
        else resolve(interruption);
      }

      work(controller.signal).then(finish, (error) => finish(failed(describeThrown(error))));
    });
}
