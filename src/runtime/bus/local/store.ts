/** An LMDB environment that several processes can open and write safely. */

import { chmodSync, mkdirSync, realpathSync, renameSync, rmSync, statSync } from 'node:fs';
import { constants } from 'node:os';
import { join } from 'node:path';
import { type Database, type DatabaseOptions, type Key, open, type RootDatabase } from 'lmdb';
import { z } from 'zod';
import { RefusedError } from '../../../protocol/errors.ts';
import { StoreFull } from '../limits.ts';
import { copyTables } from './copy-tables.ts';
import { withOpenLock } from './open-lock.ts';
import { flushFolder } from './record-files.ts';
import { awaitUnmarkedStore, markFinished, prepareData, prepareGate } from './store-files.ts';

interface StoreOptions {
  /** The version of the caller's layout. A store with a later one is refused. */
  format: number;
  /** Its content can be made again, so a damaged one is replaced by an empty one. Any other is refused. */
  isCache?: boolean;
}

export interface Store {
  table<Value, K extends Key = string>(name: string, encoding?: DatabaseOptions['encoding']): Database<Value, K>;
  /** Runs `change`, which uses `putSync` and `removeSync`, as one transaction. It is on disk when this returns. */
  commit<T>(change: () => T): T;
  /** Lets the reads that follow see every commit so far, by any process. */
  refresh(): void;
  /** The processes that have the store open. The kernel's file locks decide, so a zombie is not among them. */
  processes(): Set<number>;
  /** Replaces its file by one with only the live entries of these tables, and closes it. No one else may have it open. */
  rewrite(isKept: (table: string) => boolean): Promise<void>;
  close(): Promise<void>;
}

/** Address space, not memory or disk. The map still grows past it. */
const MAP_BYTES = 2 ** 34;
const PROCESSES = 1024;

/** LMDB gives the numbers, and Node the names. LMDB reports a write that was cut short as EIO. */
const FULL = new Set<string | number>(
  (['ENOSPC', 'EDQUOT', 'EFBIG', 'EIO'] as const).flatMap((name) => [name, constants.errno[name]]),
);
const Failure = z.object({ code: z.number().or(z.string().regex(/^E[A-Z]+$/)), message: z.string() });

/** Left to itself, lmdb would close these at exit without the locks. */
const opened = new Map<Store, string>();

function closeAll(): void {
  for (const store of opened.keys()) void store.close();
}

/** Turns an error of LMDB's or the system's into one that says what to do. */
function explain(cause: unknown, folder: string): unknown {
  const failure = Failure.safeParse(cause).data;
  if (!failure) return cause;
  const [Refusal, advice] = FULL.has(failure.code)
    ? [StoreFull, 'The disk is full or failing. Nothing stored before is lost: free some space, then try again.']
    : [RefusedError, 'Check the folder, or choose another with --data.'];
  return new Refusal(`Cannot write to the store in ${folder} (${failure.message}). ${advice}`, { cause });
}

function openFile(path: string, options: { mapSize?: number; noSync: boolean }): RootDatabase {
  return open({ path, overlappingSync: false, maxReaders: PROCESSES, maxDbs: 32, ...options });
}

export function openStore(folder: string, { format, isCache = false }: StoreOptions): Store {
  const explained = <T>(action: () => T): T => {
    try {
      return action();
    } catch (cause) {
      throw explain(cause, folder);
    }
  };

  // Opening an environment while another process commits to it can undo that commit. So both hold the writer's lock
  // of a second environment, the gate, which has no commits to lose.
  const gate = explained(() => {
    mkdirSync(folder, { recursive: true });
    return withOpenLock(folder, () => openFile(prepareGate(folder), { noSync: true }));
  });
  const locked = <T>(action: () => T): T => explained(() => gate.transactionSync(() => ({ result: action() })).result);
  // Lists this process among the gate's readers, for `processes`.
  const presence = gate.useReadTransaction();
  function closeGate(): Promise<void> {
    presence.done();
    return withOpenLock(folder, () => gate.close());
  }

  let root: RootDatabase;
  try {
    if (!isCache) awaitUnmarkedStore(folder);
    root = locked(() => openFile(prepareData(folder, isCache), { mapSize: MAP_BYTES, noSync: false }));
  } catch (error) {
    void closeGate();
    throw error;
  }

  /** Needs the gate's lock, which keeps others from opening the store meanwhile. */
  function replaceFile(isKept: (table: string) => boolean): void {
    const isOpenHere = [...opened].some(([other, path]) => other !== store && path === opened.get(store));
    const users = [...store.processes()].filter((pid) => isOpenHere || pid !== process.pid);
    if (users.length > 0)
      throw new RefusedError(
        `The store in ${folder} is in use, by process ${users.join(', ')}. Stop that, and try again.`,
      );
    const [path, draft] = [prepareData(folder, isCache), join(folder, 'draft.mdb')];
    const removeDraft = () => [draft, `${draft}-lock`].map((file) => rmSync(file, { force: true }));
    removeDraft();
    try {
      const copy = openFile(draft, { mapSize: MAP_BYTES, noSync: false });
      try {
        store.refresh();
        copyTables(root, copy, (table) => table === 'about' || isKept(table));
      } finally {
        void copy.close();
      }
      chmodSync(draft, statSync(path).mode);
      void root.close();
      renameSync(draft, path);
      flushFolder(folder);
    } finally {
      removeDraft();
    }
  }

  const store: Store = {
    table: (name, encoding = 'msgpack') => locked(() => root.openDB({ name, encoding })),
    commit: (change) => locked(() => root.transactionSync(() => ({ result: change() })).result),
    refresh: () => root.resetReadTxn(),
    processes() {
      gate.readerCheck();
      return new Set(
        gate
          .readerList()
          .match(/^ *\d+/gm)
          ?.map(Number),
      );
    },
    async rewrite(isKept) {
      try {
        locked(() => replaceFile(isKept));
      } finally {
        await store.close();
      }
    },
    async close() {
      if (!opened.delete(store)) return;
      if (opened.size === 0) process.off('exit', closeAll);
      // With no asynchronous write or read to wait for, each is closed by the time that its call returns.
      await Promise.all([locked(() => root.close()), closeGate()]);
    },
  };

  if (opened.size === 0) process.on('exit', closeAll);
  opened.set(store, realpathSync(folder));

  try {
    const about = store.table<number>('about');
    const found = about.get('format');
    if (found === undefined) store.commit(() => about.putSync('format', format));
    else if (found > format) {
      throw new RefusedError(
        `The store in ${folder} has format ${found}, and this release reads up to ${format}. ` +
          'Upgrade Loopwright, or choose another folder with --data.',
      );
    }
    markFinished(folder);
  } catch (error) {
    void store.close();
    throw error;
  }
  return store;
}
