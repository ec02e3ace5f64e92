/** Holds a call to its time limit and to cancellation, whether or not the tool heeds its signal. */
import { setMaxListeners } from 'node:events';
import { formatDuration } from '../../../protocol/duration.ts';
import { failed } from '../../../protocol/steps.ts';
import { LONGEST_TIMER_MS } from '../../common/clock.ts';
import type { Entry, Limit } from './entry.ts';
import { reasonOf } from './result.ts';

/** How long a stopped command gets to end, before the files that it was writing are rolled back. */
const WIND_DOWN_MS = 3000;

export const MAY_HAVE_HAPPENED = 'Its effect may have happened: check before calling it again.';

export function limitOf(
  { name, effect }: Pick<Entry, 'name' | 'effect'>,
  timeoutMs: number,
  cancel: AbortSignal,
): Limit {
  return (work, options) =>
    new Promise((resolve) => {
      if (cancel.aborted) return resolve({ ...failed(`${name} was cancelled before it started.`), interrupted: true });
      const controller = new AbortController();
      let verdict: Awaited<ReturnType<Limit>> | undefined;
      let timer = setTimeout(stop, Math.min(timeoutMs, LONGEST_TIMER_MS));
      // Every call of one reply listens to the same signal.
      setMaxListeners(0, cancel);
      cancel.addEventListener('abort', stop);

      function release() {
        clearTimeout(timer);
        cancel.removeEventListener('abort', stop);
      }

      function finish(outcome: Awaited<ReturnType<Limit>>) {
        release();
        resolve(verdict ?? outcome);
      }

      function stop() {
        release();
        const what = cancel.aborted
          ? `${name} was cancelled.`
          : `${name} timed out after ${formatDuration(timeoutMs)}.`;
        const warning = effect === 'external' ? ` ${MAY_HAVE_HAPPENED}` : '';
        verdict = { ...failed(what + warning), interrupted: true, ...(!cancel.aborted && { timed_out: true }) };
        controller.abort(cancel.aborted ? cancel.reason : new DOMException(what, 'TimeoutError'));
        if (options?.windDown) timer = setTimeout(resolve, WIND_DOWN_MS, verdict);
        else resolve(verdict);
      }

      work(controller.signal).then(finish, (error) => finish(failed(reasonOf(error))));
    });
}
