/** What the memory tests share. Embeddings come from the real default model; chat models are scripted test doubles. */
import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { pino } from 'pino';
import { afterAll, beforeAll, onTestFinished } from 'vitest';
import { defineLoop, openRuntime } from '../../../../src/index.ts';
import { openBus } from '../../../../src/runtime/bus/open.ts';
import { DEFAULT_MODEL, openEmbedder } from '../../../../src/runtime/effects/memory/embedder/embedder.ts';
import { locateModel } from '../../../../src/runtime/effects/memory/embedder/files.ts';
import { openMemory } from '../../../../src/runtime/effects/memory/open.ts';
import { finalAnswer, scriptedModel } from '../../../../src/testing/index.ts';
import { tempFolder } from '../../../support/runtime.js';

export const log = pino({ level: 'silent' });
const QUIET = { env: process.env, log, notify() {}, warn() {} };

export const SQL = {
  goal: 'Replace the string-built SQL in the orders module with parameterised queries',
  similar: 'Stop SQL injection in the customer lookup by binding its parameters',
  lesson: 'Table names cannot be bound as SQL parameters: check them against an allow-list.',
};
export const UNRELATED = 'Write a haiku about autumn leaves';

export const always = (...replies) => scriptedModel(replies, { per: 'assignment' });
export const lessons = (...texts) =>
  finalAnswer({ memories: texts.map((text) => ({ kind: 'lesson', text, confidence: 0.6 })) });

/** One executor, and a memory role that has `scribe` as its model, or else goes by rule. */
export function learningLoop({ worker = always('done'), scribe, tools, roles = [], models, ...rest } = {}) {
  return defineLoop({
    name: 'team',
    models: { worker, ...(scribe && { scribe }), ...models },
    roles: [{ name: 'worker', model: 'worker', tools }, ...roles, { name: 'memory', model: scribe && 'scribe' }],
    loop: { type: 'pipeline' },
    ...rest,
  });
}

/** A runtime on the local bus. `said` holds what it has told the user. */
export async function localRuntime({ env, data = tempFolder() } = {}) {
  const said = [];
  const variables = { ...process.env, NATS_URL: '', ...env };
  const runtime = await openRuntime({ data, log, env: variables, notify: (text) => said.push(text) });
  onTestFinished(() => runtime.close());
  return { runtime, memory: runtime.memory, said, data };
}

/** Downloads the real model if need be, so that no test's own runtime waits for that. */
export const withModelFiles = () => beforeAll(() => locateModel(DEFAULT_MODEL, () => {}), 600_000);

/** The real model, loaded once for a file's tests. The function opens a store, whose `embedded` lists its entries' texts. */
export function withRealModel() {
  const real = openEmbedder(DEFAULT_MODEL, QUIET);
  beforeAll(async () => {
    if (!(await real.identify())) throw new Error(`These tests need ${DEFAULT_MODEL} from the model hub.`);
  }, 600_000);
  afterAll(() => real.close());

  return async (data = tempFolder()) => {
    const embedded = [];
    const watched = (embedder) => ({
      ...embedder,
      embed(texts, purpose) {
        if (purpose === 'entry') embedded.push(...texts);
        return embedder.embed(texts, purpose);
      },
    });
    const embedder = (name) => watched(name === DEFAULT_MODEL ? { ...real, close() {} } : openEmbedder(name, QUIET));
    const bus = await openBus({ data, ...QUIET });
    const memory = openMemory({ bus, data, ...QUIET, embedder });
    onTestFinished(() => memory.close().then(bus.close));
    return { ...memory, embedded, data };
  };
}

export const textsOf = (entries) => entries.map(({ text }) => text);
export const items = (texts) => texts.map((text) => ({ text }));

export function filesHolding(folder, text) {
  return readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name))
    .filter((path) => !path.endsWith('-lock') && readFileSync(path).includes(text));
}

/** The ids of the embedding processes that are alive, and their parents'. */
export function embedders() {
  return execFileSync('ps', ['-A', '-ww', '-o', 'pid=,ppid=,args='], { encoding: 'utf8' })
    .split('\n')
    .filter((line) => line.includes('memory/embedder/worker.js'))
    .map((line) => line.trim().split(/\s+/, 2).map(Number))
    .map(([pid, parent]) => ({ pid, parent }));
}

export const embeddersOf = (pid) => embedders().filter(({ parent }) => parent === pid);
