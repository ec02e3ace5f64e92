/**
 * Makes a store's files safe for LMDB to open. The `lmdb` package dies by a signal when it cannot open them, so each
 * cause is found here first: damage, a missing permission or a full disk.
 */
import { accessSync, constants, existsSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { RefusedError } from '../../../protocol/errors.ts';
import { hasCode } from '../../common/system-errors.ts';
import { damageTo } from './damage.ts';
import { sleepSync } from './open-lock.ts';

const GATE = 'gate.mdb';
const DATA = 'store.mdb';
const lockOf = (file: string) => `${file}-lock`;
/** Present until a new store's first commit, so that a store that was never finished is not taken for a damaged one. */
const UNFINISHED = 'unfinished';

/** Nearly all of the lock file of a store with 1,024 readers. */
const LOCK_BYTES = 64 * 1024;
/** The two pages of a file with no commit, at the largest page size. */
const NEW_FILE_BYTES = 64 * 1024;
/** The first release does not mark a new store. It makes the data file within this time of the gate. */
const UNMARKED_MS = 2000;

const sizeOf = (path: string) => statSync(path, { throwIfNoEntry: false })?.size ?? 0;

/** Writes a new file in full, or leaves none. */
function allocate(path: string, bytes: number): void {
  try {
    writeFileSync(path, Buffer.alloc(bytes), { flag: 'wx' });
  } catch (error) {
    if (hasCode(error, 'EEXIST')) return;
    rmSync(path, { force: true });
    throw error;
  }
}

function reserveRoom(path: string): void {
  // LMDB would make the lock file sparse and write to it through a map, which on a full disk is SIGBUS.
  if (!existsSync(lockOf(path))) allocate(lockOf(path), LOCK_BYTES);
  accessSync(lockOf(path), constants.R_OK | constants.W_OK);
  if (existsSync(path)) return;
  const trial = `${path}-trial`;
  rmSync(trial, { force: true });
  allocate(trial, NEW_FILE_BYTES);
  rmSync(trial, { force: true });
}

/** Gives the gate's path. It holds no data, so a damaged one is replaced. Needs the open lock. */
export function prepareGate(folder: string): string {
  const isNew = !readdirSync(folder).some((name) => [GATE, DATA, lockOf(DATA), 'records'].includes(name));
  if (isNew) writeFileSync(join(folder, UNFINISHED), '');
  const path = join(folder, GATE);
  if (damageTo(path)) rmSync(path, { force: true });
  reserveRoom(path);
  return path;
}

/** Waits while a process of the first release may be making this store. */
export function awaitUnmarkedStore(folder: string): void {
  const isUnderWay = () =>
    ![DATA, lockOf(DATA), UNFINISHED].some((name) => existsSync(join(folder, name))) &&
    Math.abs(Date.now() - statSync(join(folder, GATE)).mtimeMs) < UNMARKED_MS;
  while (isUnderWay()) sleepSync(10);
}

/** Gives the data file's path. A damaged cache is deleted, and any other store is refused. Needs the gate's lock. */
export function prepareData(folder: string, isCache: boolean): string {
  const path = join(folder, DATA);
  const damage = damageTo(path);
  if (damage) {
    const holdsNothing = existsSync(join(folder, UNFINISHED)) && sizeOf(path) <= NEW_FILE_BYTES;
    if (!isCache && !holdsNothing) {
      throw new RefusedError(
        `The store ${path} ${damage}, and was left as it is. Stop every process that uses it, then restore ${folder} ` +
          'from a backup. Or move that folder away, to start again with no tasks or memories.',
      );
    }
    // A process that still has the old files open keeps them to itself.
    for (const file of [path, lockOf(path)]) rmSync(file, { force: true });
  }
  reserveRoom(path);
  return path;
}

export function markFinished(folder: string): void {
  rmSync(join(folder, UNFINISHED), { force: true });
}
