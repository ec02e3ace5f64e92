/**
 * How well memory search ranks: keywords alone, vectors alone, and the two together.
 * Usage: node bench/memory.js FOLDER [MODEL], where FOLDER holds locomo/first5.json from snap-research/LoCoMo, and
 * capretrieval/{candidates,queries}.jsonl from lxucs/CapRetrieval.
 */
import { existsSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pino } from 'pino';
import { openBus } from '../dist/runtime/bus/open.js';
import { DEFAULT_MODEL, openEmbedder } from '../dist/runtime/effects/memory/embedder/embedder.js';
import { openMemory } from '../dist/runtime/effects/memory/open.js';
import { cosine } from '../dist/runtime/effects/memory/vectors.js';

const [folder = '', model = DEFAULT_MODEL] = process.argv.slice(2);
const TOP = 10;

const read = (file) => readFileSync(join(folder, file), 'utf8');
const readLines = (file) => read(file).trim().split('\n').map(JSON.parse);
const mean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;

/** Each set is some stores: `{passages: [{id, text}], queries: [{text, score(ids)}]}`. */
function locomo() {
  return JSON.parse(read('locomo/first5.json')).map(({ conversation, qa }) => ({
    passages: Object.entries(conversation)
      .flatMap(([key, turns]) => (/^session_\d+$/.test(key) ? turns : []))
      .map(({ dia_id, speaker, text }) => ({ id: dia_id, text: `${speaker}: ${text}` })),
    queries: qa
      .filter(({ category, evidence }) => category <= 4 && evidence.length > 0)
      .map(({ question, evidence }) => ({
        text: question,
        score: (ids) => mean(evidence.map((id) => Number(ids.includes(id)))),
      })),
  }));
}

function capRetrieval() {
  const dcg = (gains) => gains.slice(0, TOP).reduce((sum, gain, rank) => sum + gain / Math.log2(rank + 2), 0);
  const queries = readLines('capretrieval/queries.jsonl')
    .filter(({ positives }) => positives.length > 0)
    .map(({ query, positives }) => {
      const gains = new Map(positives.map(({ id, score }) => [id, score]));
      const ideal = dcg([...gains.values()].sort((a, b) => b - a));
      return { text: query, score: (ids) => dcg(ids.map((id) => gains.get(id) ?? 0)) / ideal };
    });
  return [{ passages: readLines('capretrieval/candidates.jsonl'), queries }];
}

const SETS = [
  ['LoCoMo recall@10', 'locomo', locomo],
  ['CapRetrieval nDCG@10', 'capretrieval', capRetrieval],
];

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
    for (const [at, store] of load().entries()) rows.push(...(await measure(memory, embedder, `${name}${at}`, store)));
    const means = [0, 1, 2].map((column) => mean(rows.map((row) => row[column])).toFixed(3));
    console.log(`| ${title} | ${rows.length} | ${means.join(' | ')} |`);
  }
} finally {
  await memory.close();
  await bus.close();
  rmSync(data, { recursive: true, force: true });
}
