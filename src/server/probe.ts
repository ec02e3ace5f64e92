/** Asks the bus on behalf of a monitor, which must get a prompt answer even while the bus gives none. */
import { setTimeout as sleep } from 'node:timers/promises';

/** Its callers share the question that is in flight. They get undefined if it fails, or takes longer than `limitMs`. */
export function probe<T>(ask: () => Promise<T>, limitMs: number): () => Promise<T | undefined> {
  let inFlight: Promise<T | undefined> | undefined;
  return () => {
    inFlight ??= ask()
      .catch(() => undefined)
      .finally(() => {
        inFlight = undefined;
      });
    return Promise.race([inFlight, sleep(limitMs, undefined, { ref: false })]);
  };
}
