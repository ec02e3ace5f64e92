/**
 * Stores a data folder and its tasks' journals under test/golden, for every later release to be tested against.
 * Usage, once for each format: npm run build && node scripts/make-golden.js format-2
 */
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { defineLoop } from '../dist/index.js';
import { openCore, runtimeOn } from '../dist/runtime/open.js';
import { readTask } from '../dist/runtime/views/record.js';
import { approval, ENV, FILES, MEMORY, recovery, review } from '../test/format/loops.js';

/** A journal names its workspace, so the tasks run at a path that says nothing of the machine. */
const SCRATCH = '/tmp/loopwright-golden';
const workspace = join(SCRATCH, 'project');
const options = { data: join(SCRATCH, 'data'), env: ENV, sandbox: false };

const STATUSES = {
  reviewed: 'succeeded',
  forked: 'succeeded',
  recovered: 'succeeded',
  stopped: 'incomplete',
  waiting: 'waiting',
  queued: 'queued',
};

/** Closing a runtime lets its memory roles finish, so each piece of work gets one of its own. */
async function withRuntime(work) {
  const core = await openCore(options);
  const runtime = runtimeOn(core);
  return work(runtime, core.bus).finally(() => runtime.close());
}

async function runTasks() {
  const reviewing = defineLoop(review(workspace));
  await withRuntime((runtime) => runtime.run(defineLoop(recovery()), { id: 'pruned' }));
  await withRuntime((runtime) => runtime.prune({ olderThan: '0s' }));
  await withRuntime((runtime) => runtime.memory.add([{ text: MEMORY }]));
  await withRuntime((runtime) => runtime.run(reviewing, { id: 'reviewed', input: { to: '世界' } }));
  await withRuntime(async (runtime, bus) => {
    const { id: at } = (await readTask(bus, 'reviewed')).messages.find(({ type }) => type === 'observation');
    await runtime.fork(reviewing, 'reviewed', { id: 'forked', at, result: 'hi\n' });
  });
  await withRuntime((runtime) => runtime.run(defineLoop(recovery()), { id: 'recovered' }));
  await withRuntime((runtime) => runtime.run(defineLoop(review(workspace, 1)), { id: 'stopped' }));
  await withRuntime((runtime) => runtime.run(defineLoop(approval(workspace, assert.fail)), { id: 'waiting' }));
  await withRuntime((runtime) => runtime.submit(reviewing, { id: 'queued' }));
}

async function readBack(runtime, bus) {
  const outcomes = await runtime.list();
  assert.deepEqual(Object.fromEntries(outcomes.map(({ task_id, status }) => [task_id, status])), STATUSES);
  const tasks = await Promise.all(['pruned', ...Object.keys(STATUSES)].map((id) => readTask(bus, id)));
  return { outcomes, records: tasks.flatMap(({ records }) => records) };
}

const [name = ''] = process.argv.slice(2);
const target = fileURLToPath(new URL(`../test/golden/${name}`, import.meta.url));
if (!/^format-\d+$/.test(name) || existsSync(target)) {
  console.error('Name a new folder, such as format-2. One that exists is never made again.');
  process.exit(2);
}

mkdirSync(SCRATCH);
try {
  for (const [path, content] of Object.entries(FILES)) {
    mkdirSync(dirname(join(workspace, path)), { recursive: true });
    writeFileSync(join(workspace, path), content);
  }
  await runTasks();
  const { outcomes, records } = await withRuntime(readBack);

  mkdirSync(target, { recursive: true });
  const anonymous = ['--owner=0', '--group=0', '--numeric-owner', '--exclude=*-lock'];
  execFileSync('tar', ['-czf', join(target, 'data.tar.gz'), ...anonymous, '-C', options.data, '.']);
  const lines = (values) => values.map((value) => `${JSON.stringify(value)}\n`).join('');
  writeFileSync(join(target, 'journals.jsonl'), lines(records));
  writeFileSync(join(target, 'outcomes.jsonl'), lines(outcomes));
} finally {
  rmSync(SCRATCH, { recursive: true });
}
