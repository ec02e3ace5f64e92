/**
 * How well memory search ranks: keywords alone, vectors alone, and the two together.
 * Usage: node bench/memory.js FOLDER [MODEL [SET]], where FOLDER holds locomo/first5.json from snap-research/LoCoMo, and
 * capretrieval/{candidates,queries}.jsonl from lxucs/CapRetrieval. SET is one of those two folders' names.
 */
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pino } from 'pino';
import { openBus } from '../dist/runtime/bus/open.js';
import { DEFAULT_MODEL, openEmbedder } from '../dist/runtime/effects/memory/embedder/embedder.js';
import { openMemory } from '../dist/runtime/effects/memory/open.js';
import { cosine } from '../dist/runtime/effects/memory/vectors.js';
import { capRetrieval, locomo, mean } from './memory-sets.js';

const [folder = '', model = DEFAULT_MODEL, only] = process.argv.slice(2);
const TOP = 10;

const SETS = [
  ['LoCoMo recall@10', 'locomo', locomo],
  ['CapRetrieval nDCG@10', 'capretrieval', capRetrieval],
].filter(([, name]) => only === undefined || only === name);

const options = { env: process.env, log: pino({ level: 'silent' }), notify: console.error, warn: console.error };

/** The real model, asked only once for each text. */
function remembering(embedder) {
  const known = new Map();
  async function embed(texts, purpose) {
    const keyOf = (text) => `${purpose} ${text.trim()}`;
    const fresh = texts.filter((text) => !known.has(keyOf(text)));
    for (const [at, made] of (await embedder.embed(fresh, purpose)).entries()) known.set(keyOf(fresh[at]), made);
    return texts.map((text) => known.get(keyOf(text)));
  }
  return { ...embedder, embed };
}

/** One row of scores for each query. */
async function measure(memory, embedder, scope, { passages, queries }) {
  const texts = passages.map(({ text }) => text);
  const entries = await memory.add(
    passages.map(({ id, text }) => ({ text, source: id })),
    { scope, model },
  );
  const embeddings = await embedder.embed(texts, 'entry');
  const search = async (text, using) =>
    (await memory.search(text, { scope, model: using, limit: TOP })).map(({ source }) => source);
  async function nearest(text) {
    const [{ vector }] = await embedder.embed([text], 'query');
    return embeddings
      .map((embedding, at) => ({ id: entries[at].source, closeness: cosine(vector, embedding.vector) }))
      .filter(({ closeness }) => closeness !== 0)
      .sort((a, b) => b.closeness - a.closeness)
      .slice(0, TOP)
      .map(({ id }) => id);
  }
  const rows = [];
  for (const { text, score } of queries) {
    rows.push([await search(text, 'none'), await nearest(text), await search(text, model)].map(score));
  }
  return rows;
}

const present = SETS.filter(([, name]) => existsSync(join(folder, name)));
for (const [title, name] of SETS.filter((set) => !present.includes(set))) {
  console.log(`Skipped ${title}: give the folder that holds ${name}/.`);
}
if (present.length === 0) process.exit(0);

const embedder = remembering(openEmbedder(model, options));
if (!(await embedder.identify())) process.exit(1);
const data = mkdtempSync(join(tmpdir(), 'loopwright-bench-'));
const bus = await openBus({ data, ...options });
const memory = openMemory({ bus, data, ...options, embedder: (name) => (name === model ? embedder : undefined) });
try {
  console.log(`| ${model} | Queries | Keywords | Vectors | Hybrid |\n|---|---|---|---|---|`);
  for (const [title, name, load] of present) {
    const rows = [];
    for (const [at, store] of load(folder).entries())
      rows.push(...(await measure(memory, embedder, `${name}${at}`, store)));
    const means = [0, 1, 2].map((column) => mean(rows.map((row) => row[column])).toFixed(3));
    console.log(`| ${title} | ${rows.length} | ${means.join(' | ')} |`);
  }
} finally {
  await memory.close();
  await bus.close();
  rmSync(data, { recursive: true, force: true });
}
