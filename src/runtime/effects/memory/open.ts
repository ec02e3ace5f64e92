/** Opens long-term memory. Nothing is read, created or started until a method needs it. */
import { UsageError } from '../../../protocol/errors.ts';
import type { Memory } from '../../../protocol/steps.ts';
import type { Bus } from '../../bus/bus.ts';
import { DEFAULT_MODEL, type Embedder, type EmbedderOptions, impatient, openEmbedder } from './embedder/embedder.ts';
import { type Item, parseItems, parseLessons, parseLimit, parseQuery, parseScope, SHARED } from './items.ts';
import { decideLesson } from './learn.ts';
import type { Ledger } from './ledger.ts';
import type { LoopMemory, MemoryStore } from './memory.ts';
import { chooseRecalled, passagesOf } from './recall.ts';
import { type Entry, scopeOf, toMemory } from './records.ts';
import { Scope } from './scope.ts';
import { openVectorCache } from './vector-cache.ts';

/** A record holds many entries, so that imports are quick, but stays small, because forgetting one rewrites it. */
const RECORD_CHARS = 64_000;
const CHARS_PER_ENTRY = 120;

/** A task waits for at most this many entries to be embedded. */
const BACKLOG_PER_CALL = 256;
/** Tasks wait this long for a model to be downloaded and loaded. */
const MODEL_WAIT_MS = 60_000;
const RECALL_CANDIDATES = 50;

export interface OpenMemoryOptions extends EmbedderOptions {
  bus: Bus;
  /** The data folder, where vectors are cached. */
  data: string;
  /** Replaces the embedding runtime. */
  embedder?(model: string): Embedder;
}

export function openMemory({ bus, data, env, log, notify, warn, embedder }: OpenMemoryOptions): MemoryStore {
  const cache = openVectorCache(data);
  const scopes = new Map<string, Scope>();
  const embedders = new Map<string, { patient: Embedder; forTasks: Embedder }>();

  function modelFor(options: LoopMemory) {
    const model = options.model || env.LOOP_EMBEDDING_MODEL || options.env?.LOOP_EMBEDDING_MODEL || DEFAULT_MODEL;
    const known = embedders.get(model);
    if (known) return known;
    const patient = embedder?.(model) ?? openEmbedder(model, { env: { ...options.env, ...env }, log, notify, warn });
    const opened = { patient, forTasks: impatient(patient, MODEL_WAIT_MS) };
    embedders.set(model, opened);
    return opened;
  }

  async function current(name: string): Promise<Scope> {
    const scope = scopes.get(name) ?? new Scope(name, { bus, log, cache, notify });
    scopes.set(name, scope);
    await scope.ledger.catchUp();
    return scope;
  }

  return {
    async add(given, options = {}) {
      const items = parseItems(given);
      const scope = await current(parseScope(options.scope));
      const added: Memory[] = [];
      for (const batch of batchesOf(items)) added.push(...(await store(scope.ledger, batch)));
      if (added.length > 0) await scope.embed(modelFor(options).patient);
      return added;
    },

    async search(given, options = {}) {
      const query = parseQuery(given);
      const limit = parseLimit(options.limit, 10);
      if (!query) throw new UsageError('The query is empty. Say what to search for, or list the memories.');
      const scope = await current(parseScope(options.scope));
      if (scope.ledger.size === 0) return [];
      await scope.embed(modelFor(options).patient);
      const matches = await scope.match(query, await modelFor(options).patient.embed([query], 'query'), limit);
      return matches.map(({ entry, score }) => ({ ...toMemory(entry), score: Number(score.toPrecision(4)) }));
    },

    async list(options = {}) {
      const limit = parseLimit(options.limit, Infinity);
      const { ledger } = await current(parseScope(options.scope));
      const entries = ledger.slots.filter((entry) => entry !== undefined);
      return entries
        .sort((a, b) => b.order - a.order)
        .slice(0, limit)
        .map(toMemory);
    },

    async forget(id) {
      const name = scopeOf(id);
      return name !== undefined && (await current(name)).ledger.forget(id);
    },

    async recall(given, options) {
      const query = parseQuery(given);
      const limit = parseLimit(options.limit, 5);
      const all = await Promise.all([...new Set([parseScope(options.scope), SHARED])].map(current));
      const filled = all.filter(({ ledger }) => ledger.size > 0);
      if (!query || filled.length === 0) return [];
      for (const scope of filled) await scope.embed(modelFor(options).forTasks, BACKLOG_PER_CALL);
      const embeddings = await modelFor(options).forTasks.embed(passagesOf(query), 'query');
      const matches = await Promise.all(filled.map((scope) => scope.match(query, embeddings, RECALL_CANDIDATES)));
      return chooseRecalled(query, matches.flat(), { limit, asked: options.asked });
    },

    async learn({ key, items: given, used, succeeded }, options) {
      const name = parseScope(options.scope);
      const items = parseLessons(given);
      // The loop's own scope is settled last, so that a crash on the way leaves the lesson to be learnt again.
      for (const other of new Set(used.map(scopeOf))) {
        if (other === undefined || other === name) continue;
        const scope = await current(other);
        const outcome = { key: JSON.stringify([name, key]), items: [], embeddings: [], used, succeeded };
        await scope.ledger.commit(() => decideLesson(scope, outcome));
      }
      const scope = await current(name);
      const { ledger } = scope;
      const mayMerge = !ledger.lesson(key) && items.length > 0 && ledger.size + items.length > 1;
      if (mayMerge) await scope.embed(modelFor(options).forTasks, BACKLOG_PER_CALL);
      const texts = items.map(({ text }) => text);
      const embeddings = mayMerge ? await modelFor(options).forTasks.embed(texts, 'entry') : [];
      await ledger.commit(() => decideLesson(scope, { key, items, embeddings, used, succeeded }));
      return (ledger.lesson(key) ?? []).filter((id) => ledger.withId(id));
    },

    async close() {
      await Promise.all([...embedders.values()].map(({ patient }) => patient.close()));
      await cache.close();
    },
  };
}

function* batchesOf(items: Item[]): Generator<Item[]> {
  let batch: Item[] = [];
  let chars = 0;
  for (const item of items) {
    batch.push(item);
    chars += CHARS_PER_ENTRY + item.text.length + (item.source?.length ?? 0);
    if (chars < RECORD_CHARS) continue;
    yield batch;
    batch = [];
    chars = 0;
  }
  if (batch.length > 0) yield batch;
}

/** Resolves to the entry for each item: a new one, or the one that already had its text. */
async function store(ledger: Ledger, items: Item[]): Promise<Memory[]> {
  let stored: Memory[] = [];
  await ledger.commit(() => {
    const drafts = new Map<string, Entry>();
    stored = items.map((item) => {
      const known = ledger.withText(item.text) ?? drafts.get(item.text);
      const entry = known ?? ledger.draft(item);
      if (!known) drafts.set(item.text, entry);
      return toMemory(entry);
    });
    return drafts.size > 0 ? { entries: [...drafts.values()] } : undefined;
  });
  return stored;
}
