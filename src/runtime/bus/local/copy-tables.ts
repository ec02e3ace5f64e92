/** Copies a store's live entries into a new file. LMDB keeps deleted bytes in the old one until it reuses their pages. */
import type { RootDatabase } from 'lmdb';
import { RefusedError } from '../../../protocol/errors.ts';

const RAW = { encoding: 'binary', keyEncoding: 'binary' } as const;

export function copyTables(from: RootDatabase, to: RootDatabase, isKept: (table: string) => boolean): void {
  for (const name of [...from.getKeys()].map(String).filter(isKept)) {
    const source = from.openDB<Buffer, Buffer>({ name, ...RAW });
    const target = to.openDB<Buffer, Buffer>({ name, ...RAW });
    to.transactionSync(() => {
      for (const { key, value } of source.getRange()) target.putSync(key, value);
    });
    const [before, after] = [source, target].map((table) => Object(table.getStats()).entryCount);
    if (before !== after)
      throw new RefusedError(`The copy of the table "${name}" is incomplete, so nothing was changed.`);
  }
}
