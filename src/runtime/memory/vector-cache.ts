/** Keeps vectors in the data folder, by entry and model, so that a restart embeds nothing. It holds no text. */
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { RootDatabase } from 'lmdb';

export interface VectorCache {
  /** Looks up one model's vectors by entry id. */
  reader(model: string): Promise<(id: string) => Int8Array | undefined>;
  put(model: string, vectors: Map<string, Int8Array>): Promise<void>;
  /** Deletes the entry's vectors of every model. */
  remove(id: string): Promise<void>;
  close(): Promise<void>;
}

export function openVectorCache(data: string): VectorCache {
  const path = join(data, 'vectors');
  let opened: Promise<RootDatabase<Buffer, string>> | undefined;
  const database = () => (opened ??= import('lmdb').then(({ open }) => open({ path, encoding: 'binary' })));
  return {
    async reader(model) {
      const db = await database();
      db.resetReadTxn();
      return (id) => {
        const bytes = db.get(`${id} ${model}`);
        return bytes && new Int8Array(bytes);
      };
    },
    async put(model, vectors) {
      const db = await database();
      await Promise.all([...vectors].map(([id, vector]) => db.put(`${id} ${model}`, Buffer.from(vector))));
    },
    async remove(id) {
      if (!existsSync(path)) return;
      const db = await database();
      await Promise.all([...db.getKeys({ start: `${id} `, end: `${id}!` })].map((key) => db.remove(key)));
    },
    close: async () => (await opened)?.close(),
  };
}
