/** This machine's LMDB views of the journals. They are a cache: deleting the folder loses nothing. */

import { join } from 'node:path';
import type { Database } from 'lmdb';
import type { IndexEntry } from '../../../protocol/outcome.ts';
import type { Bus, Position } from '../../bus/bus.ts';
import { openStore, type Store } from '../../bus/local/store.ts';
import { sha256 } from '../../common/hash.ts';
import type { IndexKeys } from './index-keys.ts';

/** A task's latest entry without its text, and the positions of all its records in the index. */
export type IndexedTask = Omit<IndexEntry, 'keys'> & { keys?: Omit<IndexKeys, 'text'>; positions: Position[] };

/** The journals, and the cache that is brought up to date from them. */
export interface BusAndViews {
  bus: Bus;
  /** @internal */
  views(): Promise<Views>;
}

/** @internal Kept out of the declarations, as `Core.views` is. */
export interface Views extends Pick<Store, 'commit' | 'refresh' | 'close'> {
  /** How far each view has read its journal, and a hash of the record there. */
  marks: Database<{ position: Position; hash?: string }, string>;
  /** Blackboard entries as JSON, by trace id and a hash of owner and key. */
  entries: Database<string, [string, string]>;
  tasks: Database<IndexedTask, string>;
  /** Task ids by list (all tasks, a status, a label and so on), time of creation and id. */
  order: Database<true, string[]>;
  /** The text that a search looks at, by time of creation and id. */
  texts: Database<string, string[]>;
}

/** @internal `place` names the NATS server and prefix, since one data folder may be used with several. */
export function openViews(data: string, place: string | undefined): Views {
  const name = place === undefined ? 'local' : sha256(place, 16);
  const { table, commit, refresh, close } = openStore(join(data, 'blackboard', name), { format: 1, isCache: true });
  try {
    return {
      marks: table('marks'),
      entries: table('entries', 'string'),
      // The first release, which may share the folder, keeps tables named `tasks` and `order`.
      tasks: table('index-tasks'),
      order: table('index-order'),
      texts: table('index-texts', 'string'),
      commit,
      refresh,
      close,
    };
  } catch (error) {
    void close();
    throw error;
  }
}
