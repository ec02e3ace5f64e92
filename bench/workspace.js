/**
 * Times a task's file operations in a small workspace and a large one, on the local bus.
 * Usage: node bench/workspace.js [FILES_PER_FOLDER]. The method is in docs/workspace.md.
 */
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pino } from 'pino';
import { openBus } from '../dist/runtime/bus/open.js';
import { runCheck } from '../dist/runtime/effects/workspace/checks.js';
import { openWorkspaces } from '../dist/runtime/effects/workspace/open.js';

const SIZES = [100, 10_000];
const PER_FOLDER = Number(process.argv[2] ?? 100);
const REPEATS = 21;
const CHECK = {
  policy: { network: false, env: [], read: [], write: [] },
  env: {},
  signal: new AbortController().signal,
  defaultTimeoutMs: 60_000,
};

const content = (seed) => `export const value = ${seed};\n`.repeat(40);

async function medianMs(repeats, work) {
  const times = [];
  for (let turn = 0; turn < repeats; turn++) {
    const started = performance.now();
    await work(turn);
    times.push(performance.now() - started);
  }
  return times.sort((a, b) => a - b)[Math.floor(repeats / 2)];
}

async function measure(size, folder) {
  const config = { path: join(folder, 'project'), protect: ['loop.yaml'], share: ['**/node_modules', '.venv'] };
  for (let n = 0; n < size; n++) {
    const parent = join(config.path, `src/${Math.floor(n / PER_FOLDER)}`);
    mkdirSync(parent, { recursive: true });
    writeFileSync(join(parent, `${n}.js`), content(n));
  }
  const data = join(folder, 'data');
  const bus = await openBus({ data, env: {}, log: pino({ level: 'silent' }) });
  const workspaces = openWorkspaces({ data, blobs: bus, sandbox: true });
  const times = {};
  let base;
  let tree;
  let checkout;
  try {
    times['first snapshot'] = await medianMs(1, async () => {
      base = await workspaces.snapshot(config);
    });
    times['later snapshot'] = await medianMs(REPEATS, () => workspaces.snapshot(config));
    times['first checkout'] = await medianMs(1, async () => {
      checkout = await workspaces.checkout(base, config);
    });
    times['one-file edit'] = await medianMs(REPEATS, async (turn) => {
      writeFileSync((await checkout.locate('src/0/0.js', 'write')).file, content(-1 - turn));
      ({ tree } = await checkout.commit(['src/0/0.js']));
    });
    times['later checkout'] = await medianMs(REPEATS, async (turn) => {
      await checkout.release();
      checkout = await workspaces.checkout(turn % 2 ? tree : base, config);
    });
    times.diff = await medianMs(REPEATS, () => workspaces.diff(base, tree));
    times['empty check'] = await medianMs(REPEATS, () => runCheck(checkout, { name: 'empty', run: 'true' }, CHECK));
  } finally {
    await workspaces.close();
    await bus.close();
  }
  return times;
}

const rows = {};
for (const size of SIZES) {
  const folder = mkdtempSync(join(tmpdir(), 'loopwright-bench-'));
  const times = await measure(size, folder).finally(() => rmSync(folder, { recursive: true, force: true }));
  for (const [name, ms] of Object.entries(times)) rows[name] = { ...rows[name], [`${size} files, ms`]: +ms.toFixed(1) };
}
console.table(rows);
