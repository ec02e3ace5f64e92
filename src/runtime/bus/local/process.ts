/** Names this process in the store, and tells whether another that is named there still lives. */
import type { Store } from './store.ts';

export interface Process {
  pid: number;
  /** Tells this process from an earlier one with its id, as in a restarted container. */
  born: number;
}

export const thisProcess = (): Process => ({ pid: process.pid, born: performance.timeOrigin });

/** Asks the kernel at most once, so the answers hold only for the moment. */
export function liveness(store: Store): (other: Process) => boolean {
  let pids: Set<number> | undefined;
  return ({ pid, born }) => {
    if (pid === process.pid) return born === performance.timeOrigin;
    pids ??= store.processes();
    return pids.has(pid);
  };
}
