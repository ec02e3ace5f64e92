/** Opens long-term memory. Nothing is read, created or started until a method needs it. */
import { LRUCache } from 'lru-cache';
import { UsageError } from '../../../protocol/errors.ts';
import type { Memory } from '../../../protocol/steps.ts';
import type { Bus } from '../../bus/bus.ts';
import { DEFAULT_MODEL, type Embedder, type EmbedderOptions, openEmbedder, withDeadline } from './embedder/embedder.ts';
import {
  type MemoryItem,
  parseItems,
  parseLessons,
  parseLimit,
  parseQuery,
  parseScope,
  SHARED_SCOPE,
} from './items.ts';
import { changeForLesson } from './learn.ts';
import type { LoopMemory, MemoryStore } from './memory.ts';
import { choosePassages, chooseRecalled } from './recall.ts';
import { type MemoryEntry, scopeOfId, toMemory } from './records.ts';
import { MemoryScope } from './scope.ts';
import type { ScopeJournal } from './scope-journal.ts';
import { openVectorCache } from './vector-cache.ts';

/** A record holds many entries, so that imports are quick, but stays small, because forgetting one rewrites it. */
const MAX_RECORD_CHARS = 64_000;
const ENTRY_OVERHEAD_CHARS = 120;

/** A task waits for at most this many entries to be embedded. */
const MAX_EMBEDDED_PER_CALL = 256;
/** Tasks wait this long for a model to be downloaded and loaded. */
const MODEL_WAIT_MS = 60_000;
const RECALL_CANDIDATES = 50;
/** A service has a scope for each customer. */
const CACHED_SCOPES = 500;

export interface OpenMemoryOptions extends EmbedderOptions {
  bus: Bus;
  /** The data folder, where vectors are cached. */
  data: string;
  /** Replaces the embedding runtime. */
  embedder?(model: string): Embedder;
}

export function openMemory({ bus, data, env, log, notify, warn, embedder }: OpenMemoryOptions): MemoryStore {
  const cache = openVectorCache(data);
  const scopes = new LRUCache<string, MemoryScope>({ max: CACHED_SCOPES });
  const embedders = new Map<string, { noDeadline: Embedder; forTasks: Embedder }>();

  function embeddersFor(options: LoopMemory) {
    const model = options.model || env.LOOP_EMBEDDING_MODEL || options.env?.LOOP_EMBEDDING_MODEL || DEFAULT_MODEL;
    const known = embedders.get(model);
    if (known) return known;
    const noDeadline = embedder?.(model) ?? openEmbedder(model, { env: { ...options.env, ...env }, log, notify, warn });
    const opened = { noDeadline, forTasks: withDeadline(noDeadline, MODEL_WAIT_MS) };
    embedders.set(model, opened);
    return opened;
  }

  async function upToDateScope(name: string): Promise<MemoryScope> {
    const scope = scopes.get(name) ?? new MemoryScope(name, { bus, log, cache, notify });
    scopes.set(name, scope);
    await scope.journal.catchUp();
    return scope;
  }

  return {
    async add(given, options = {}) {
      const items = parseItems(given);
      const scope = await upToDateScope(parseScope(options.scope));
      const added: Memory[] = [];
      for (const batch of batchesOf(items)) added.push(...(await storeItems(scope.journal, batch)));
      if (added.length > 0) await scope.embed(embeddersFor(options).noDeadline);
      return added;
    },

    async search(given, options = {}) {
      const query = parseQuery(given);
      const limit = parseLimit(options.limit, 10);
      if (!query) throw new UsageError('The query is empty. Say what to search for, or list the memories.');
      const scope = await upToDateScope(parseScope(options.scope));
      if (scope.journal.size === 0) return [];
      await scope.embed(embeddersFor(options).noDeadline);
      const matches = await scope.match(query, await embeddersFor(options).noDeadline.embed([query], 'query'), limit);
      return matches.map(({ entry, score }) => ({ ...toMemory(entry), score: Number(score.toPrecision(4)) }));
    },

    async list(options = {}) {
      const limit = parseLimit(options.limit, Infinity);
      const { journal } = await upToDateScope(parseScope(options.scope));
      const entries = journal.slots.filter((entry) => entry !== undefined);
      return entries
        .sort((a, b) => b.order - a.order)
        .slice(0, limit)
        .map(toMemory);
    },

    async forget(id) {
      const name = scopeOfId(id);
      return name !== undefined && (await upToDateScope(name)).journal.forget(id);
    },

    async recall(given, options) {
      const query = parseQuery(given);
      const limit = parseLimit(options.limit, 5);
      const names = new Set([parseScope(options.scope), parseScope(options.parent), SHARED_SCOPE]);
      const all = await Promise.all([...names].map(upToDateScope));
      const filled = all.filter(({ journal }) => journal.size > 0);
      if (!query || filled.length === 0) return [];
      for (const scope of filled) await scope.embed(embeddersFor(options).forTasks, MAX_EMBEDDED_PER_CALL);
      const embeddings = await embeddersFor(options).forTasks.embed(choosePassages(query), 'query');
      const matches = await Promise.all(filled.map((scope) => scope.match(query, embeddings, RECALL_CANDIDATES)));
      return chooseRecalled(query, matches.flat(), { limit, asked: options.asked });
    },

    async learn({ key, items: given, used, succeeded }, options) {
      const name = parseScope(options.scope);
      const items = parseLessons(given);
      // The loop's own scope is written last, so that a crash on the way leaves the lesson to be learnt again.
      for (const other of new Set(used.map(scopeOfId))) {
        if (other === undefined || other === name) continue;
        const scope = await upToDateScope(other);
        const outcome = { key: JSON.stringify([name, key]), items: [], embeddings: [], used, succeeded };
        await scope.journal.commit(() => changeForLesson(scope, outcome));
      }
      const scope = await upToDateScope(name);
      const { journal } = scope;
      const mayMerge = !journal.lesson(key) && items.length > 0 && journal.size + items.length > 1;
      if (mayMerge) await scope.embed(embeddersFor(options).forTasks, MAX_EMBEDDED_PER_CALL);
      const texts = items.map(({ text }) => text);
      const embeddings = mayMerge ? await embeddersFor(options).forTasks.embed(texts, 'entry') : [];
      await journal.commit(() => changeForLesson(scope, { key, items, embeddings, used, succeeded }));
      return (journal.lesson(key) ?? []).filter((id) => journal.findById(id));
    },

    async close() {
      await Promise.all([...embedders.values()].map(({ noDeadline }) => noDeadline.close()));
      await cache.close();
    },
  };
}

function* batchesOf(items: MemoryItem[]): Generator<MemoryItem[]> {
  let batch: MemoryItem[] = [];
  let chars = 0;
  for (const item of items) {
    batch.push(item);
    chars += ENTRY_OVERHEAD_CHARS + item.text.length + (item.source?.length ?? 0);
    if (chars < MAX_RECORD_CHARS) continue;
    yield batch;
    batch = [];
    chars = 0;
  }
  if (batch.length > 0) yield batch;
}

/** Resolves to the entry for each item: a new one, or the one that already had its text. */
async function storeItems(journal: ScopeJournal, items: MemoryItem[]): Promise<Memory[]> {
  let stored: Memory[] = [];
  await journal.commit(() => {
    const drafts = new Map<string, MemoryEntry>();
    stored = items.map((item) => {
      const known = journal.findByText(item.text) ?? drafts.get(item.text);
      const entry = known ?? journal.draft(item);
      if (!known) drafts.set(item.text, entry);
      return toMemory(entry);
    });
    return drafts.size > 0 ? { entries: [...drafts.values()] } : undefined;
  });
  return stored;
}
