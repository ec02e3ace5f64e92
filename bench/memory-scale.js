/**
 * How long a search takes among many entries, and how much memory the process needs.
 * Usage: node bench/memory-scale.js [ENTRIES]
 *
 * No model runs: the texts are generated, and a stand-in gives each a pseudo-random vector of the default model's
 * width. Storing, indexing and searching are the product's own. One process fills the store; a second is measured.
 */
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pino } from 'pino';
import { openBus } from '../dist/runtime/bus/open.js';
import { openMemory } from '../dist/runtime/effects/memory/open.js';

const [count = '100000', filled] = process.argv.slice(2);
const ENTRIES = Number(count);
const QUERIES = 500;
const WIDTH = 384;
const VOCABULARY = 50_000;

let seed = filled ? 2 : 1;
function random() {
  seed = (seed * 48271) % 2147483647;
  return seed / 2147483647;
}

/** Words follow Zipf's law, and none is a stop word, so the commonest is in most entries. */
function word() {
  const rank = Math.floor(VOCABULARY ** random());
  return [...String(rank)].map((digit) => `${'bdfgklmnpr'[digit]}o`).join('');
}

function sentence(words) {
  const code = random() < 0.2 ? ` E${Math.floor(random() * 90_000) + 10_000}` : '';
  return `${Array.from({ length: words }, word).join(' ')}${code}`;
}

function embedding() {
  const vector = new Float32Array(WIDTH).map(() => random() - 0.5);
  const length = Math.hypot(...vector);
  return { model: 'stand-in', vector: vector.map((value) => value / length), baseline: 0, legibility: 1 };
}

async function withMemory(data, use) {
  const standIn = {
    embedded: 0,
    identify: async () => 'stand-in',
    async embed(texts, purpose) {
      if (purpose === 'entry') standIn.embedded += texts.length;
      return texts.map(embedding);
    },
    close() {},
  };
  const options = { data, env: {}, log: pino({ level: 'silent' }), notify() {}, warn: console.error };
  const bus = await openBus(options);
  const memory = openMemory({ ...options, bus, embedder: () => standIn });
  await use(memory, standIn);
  await memory.close();
  await bus.close();
}

async function measure(memory, standIn) {
  async function timed() {
    const query = sentence(10);
    const start = performance.now();
    const found = await memory.search(query);
    if (found.length < 10) throw new Error(`Only ${found.length} entries were found for "${query}".`);
    return performance.now() - start;
  }
  const first = await timed();
  const times = [];
  while (times.length < QUERIES) times.push(await timed());
  times.sort((a, b) => a - b);
  const row = [
    (await memory.list()).length.toLocaleString('en'),
    ...[0.5, 0.95].map((share) => `${times[Math.floor(share * QUERIES)].toFixed(1)} ms`),
    `${Math.round(process.resourceUsage().maxRSS / 1024)} MB`,
    `${(first / 1000).toFixed(1)} s`,
    standIn.embedded,
  ];
  console.log('Generated texts and stand-in vectors; no embedding is timed.\n');
  console.log('| Entries | Median | p95 | Peak memory | First search after a restart | Embedded again |');
  console.log(`|---|---|---|---|---|---|\n| ${row.join(' | ')} |`);
}

if (filled) {
  await withMemory(filled, measure);
} else {
  const data = mkdtempSync(join(tmpdir(), 'loopwright-bench-'));
  try {
    await withMemory(data, (memory) => memory.add(Array.from({ length: ENTRIES }, () => ({ text: sentence(25) }))));
    execFileSync(process.execPath, [process.argv[1], count, data], { stdio: 'inherit' });
  } finally {
    rmSync(data, { recursive: true, force: true });
  }
}
