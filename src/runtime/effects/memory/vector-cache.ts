/** Keeps vectors in the data folder, by entry and model, so that a restart embeds nothing. It holds no text. */
import { existsSync } from 'node:fs';
import { join } from 'node:path';

export interface VectorCache {
  /** Looks up one model's vectors by entry id. */
  reader(model: string): Promise<(id: string) => Int8Array | undefined>;
  put(model: string, vectors: Map<string, Int8Array>): Promise<void>;
  /** Deletes the entry's vectors of every model. */
  remove(id: string): Promise<void>;
  close(): Promise<void>;
}

async function openTable(folder: string) {
  const { openStore } = await import('../../bus/local/store.ts');
  const store = openStore(folder, { format: 1, isCache: true });
  return { store, table: store.table<Buffer>('vectors', 'binary') };
}

export function openVectorCache(data: string): VectorCache {
  const folder = join(data, 'vectors');
  let opened: ReturnType<typeof openTable> | undefined;

  async function refreshedCache() {
    opened ??= openTable(folder).catch((error) => {
      // The cause may pass, as a full disk does.
      opened = undefined;
      throw error;
    });
    const cache = await opened;
    cache.store.refresh();
    return cache;
  }

  return {
    async reader(model) {
      const { table } = await refreshedCache();
      return (id) => {
        const bytes = table.get(`${id} ${model}`);
        return bytes && new Int8Array(bytes);
      };
    },
    async put(model, vectors) {
      if (vectors.size === 0) return;
      const { store, table } = await refreshedCache();
      store.commit(() => {
        for (const [id, vector] of vectors) table.putSync(`${id} ${model}`, Buffer.from(vector));
      });
    },
    async remove(id) {
      if (!existsSync(folder)) return;
      const { store, table } = await refreshedCache();
      const keys = [...table.getKeys({ start: `${id} `, end: `${id}!` })];
      if (keys.length === 0) return;
      store.commit(() => {
        for (const key of keys) table.removeSync(key);
      });
    },
    close: async () => (await opened)?.store.close(),
  };
}
