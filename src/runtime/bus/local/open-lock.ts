/**
 * Lets one process at a time open or close a store. LMDB's last user destroys the shared mutexes as it closes, and a
 * process that opens the store at that moment would go on to use them.
 */
import { rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { hasCode } from '../../common/system-errors.ts';

/** Every release that shares the folder must use this name. */
const LOCK_FILE = 'doorway';
/** The lock is held for a millisecond, so one that is this old was left by a process that was killed. */
const STALE_MS = 1000;

export function sleepSync(ms: number): void {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
}

export function withOpenLock<T>(folder: string, action: () => T): T {
  const lock = join(folder, LOCK_FILE);
  for (;;) {
    try {
      writeFileSync(lock, '', { flag: 'wx' });
      break;
    } catch (error) {
      // A folder that is gone or cannot be written must not keep a store from closing.
      if (!hasCode(error, 'EEXIST')) return action();
    }
    const since = statSync(lock, { throwIfNoEntry: false })?.mtimeMs;
    if (since !== undefined && Math.abs(Date.now() - since) > STALE_MS) rmSync(lock, { force: true });
    else sleepSync(1);
  }
  try {
    return action();
  } finally {
    rmSync(lock, { force: true });
  }
}
