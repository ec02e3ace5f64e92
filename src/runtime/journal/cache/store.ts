/** This machine's LMDB views of the journals. They are a cache: deleting the folder loses nothing. */
import { createHash } from 'node:crypto';
import { join } from 'node:path';
import type { Database } from 'lmdb';
import type { IndexEntry } from '../../../protocol/outcome.ts';
import type { Bus, Position } from '../../bus/bus.ts';
import { openStore, type Store } from '../../bus/local/store.ts';

export type IndexedTask = IndexEntry & { positions: Position[] };

/** The journals, and the cache that is brought up to date from them. */
export interface BusAndViews {
  bus: Bus;
  views(): Promise<Views>;
}

export interface Views extends Pick<Store, 'commit' | 'refresh' | 'close'> {
  /** How far each view has read its journal, and the record there. */
  marks: Database<{ position: Position; data?: string }, string>;
  /** Blackboard entries as JSON, by trace id and a hash of owner and key. */
  entries: Database<string, [string, string]>;
  tasks: Database<IndexedTask, string>;
  /** Task ids by status (or `any`), time of creation and id. */
  order: Database<true, string[]>;
}

/** `place` names the NATS server and prefix, since one data folder may be used with several. */
export function openViews(data: string, place: string | undefined): Views {
  const name = place === undefined ? 'local' : createHash('sha256').update(place).digest('hex').slice(0, 16);
  const { table, commit, refresh, close } = openStore(join(data, 'blackboard', name), { format: 1, isCache: true });
  try {
    return {
      marks: table('marks'),
      entries: table('entries', 'string'),
      tasks: table('tasks'),
      order: table('order'),
      commit,
      refresh,
      close,
    };
  } catch (error) {
    void close();
    throw error;
  }
}
