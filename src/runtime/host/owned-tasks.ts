/** The tasks that `run` is hosting in this process, and their children. */

import type { HostedLoop } from './hosted.ts';

/** Stands for all of a task's children in one loop. */
export const childrenKey = (taskId: string, loop: string): string => JSON.stringify([taskId, loop]);

/** A key is a task's id, or a `childrenKey`. */
export class OwnedTasks {
  readonly #byKey = new Map<string, { hosted: HostedLoop; runs: number }>();

  /** Until the function that it gives is called. */
  add(key: string, hosted: HostedLoop): () => void {
    const owned = this.#byKey.get(key) ?? { hosted, runs: 0 };
    this.#byKey.set(key, owned);
    owned.runs += 1;
    return () => {
      if (--owned.runs === 0) this.#byKey.delete(key);
    };
  }

  has(key: string): boolean {
    return this.#byKey.has(key);
  }

  loopOf(key: string): HostedLoop | undefined {
    return this.#byKey.get(key)?.hosted;
  }

  keysIn(loop: string): string[] {
    return [...this.#byKey].flatMap(([key, { hosted }]) => (hosted.name === loop ? key : []));
  }
}
