/**
 * Lets one process at a time open or close a store. LMDB's last user destroys the shared mutexes as it closes, and a
 * process that opens at that moment is left with the ruins.
 */
import { rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { hasCode } from '../../system-errors.ts';

/** Passing through takes a millisecond, so whoever has stood in the doorway this long was killed there. */
const STALE_MS = 1000;

export function throughDoorway<T>(folder: string, action: () => T): T {
  const marker = join(folder, 'doorway');
  for (;;) {
    try {
      writeFileSync(marker, '', { flag: 'wx' });
      break;
    } catch (error) {
      // A folder that is gone or cannot be written must not keep a store from closing.
      if (!hasCode(error, 'EEXIST')) return action();
    }
    const since = statSync(marker, { throwIfNoEntry: false })?.mtimeMs;
    if (since !== undefined && Math.abs(Date.now() - since) > STALE_MS) rmSync(marker, { force: true });
    else Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1);
  }
  try {
    return action();
  } finally {
    rmSync(marker, { force: true });
  }
}
