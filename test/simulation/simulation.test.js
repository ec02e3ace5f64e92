/** Runs the simulator in a process of its own, since it takes over the timers. `SEED=n` replays one seed, with its journals. */
import { spawn } from 'node:child_process';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { beforeAll, describe, expect, it } from 'vitest';
import { SAFEGUARDS } from './safeguards.js';
import { FAULTS } from './simulate.js';
import { WORKLOADS } from './workloads.js';

const { SEED } = process.env;
const SEEDS = 170;
/** Each search ends at its first failing seed, most within a few. */
const SEEDS_TO_SEARCH = 2000;
const PATIENCE_MS = 600_000;

async function simulate(first, last, ...more) {
  const script = fileURLToPath(new URL('run.js', import.meta.url));
  // Only the whole survey repays the compiling of optimised code.
  const flags = ['--min-semi-space-size=32', ...(first === 1 && last === SEEDS ? [] : ['--no-opt'])];
  const args = [first, last, ...more];
  const child = spawn(process.execPath, [...flags, script, ...args.map(String)], {
    stdio: ['ignore', 'pipe', 'inherit'],
    timeout: PATIENCE_MS,
  });
  return JSON.parse(await text(child.stdout));
}

it.runIf(SEED)(`keeps every guarantee with seed ${SEED}`, async () => {
  expect((await simulate(SEED, SEED, '--trace')).failures).toEqual([]);
});

let report;
let misses;
beforeAll(async () => {
  if (SEED) return;
  [report, misses] = await Promise.all([simulate(1, SEEDS), simulate(1, SEEDS_TO_SEARCH, '--without', 'all')]);
}, PATIENCE_MS);

describe.skipIf(SEED)(`the runtime, under ${SEEDS} seeds of faults`, () => {
  it('keeps every guarantee (SEED=n replays a seed that does not)', () => {
    expect(report.failures).toEqual([]);
  });

  it('met every workload and kind of fault, and still finished most tasks', () => {
    expect(Object.keys(report.workloads).sort()).toEqual(Object.keys(WORKLOADS).sort());
    expect(Object.keys(report.faults).sort()).toEqual(Object.keys(FAULTS).sort());
    expect(report.statuses.succeeded).toBeGreaterThan(SEEDS / 2);
    expect(report.statuses.cancelled).toBeGreaterThan(0);
  });

  it('does exactly the same with a seed in another process, whatever ran before it', async () => {
    const { digests } = await simulate(SEEDS - 9, SEEDS);
    expect(digests).toEqual(report.digests.slice(-10));
    expect(new Set(digests).size).toBe(10);
  });
});

describe.skipIf(SEED)('some seed fails', () => {
  it.each(Object.entries(SAFEGUARDS))('without %s', (name, { breaks }) => {
    expect(misses[name]?.violation).toContain(breaks);
  });
});
