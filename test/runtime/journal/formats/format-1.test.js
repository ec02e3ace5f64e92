/** What a release stored in format 1 stays usable. If one of these fails, mend the code: test/golden never changes. */
import { execFileSync, spawnSync } from 'node:child_process';
import { readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { defineLoop, openRuntime } from '../../../../src/index.ts';
import { messagesOf, tempFolder } from '../../../support/runtime.js';
import { approval, ENV, FILES, MEMORY, recovery, review } from './loops.js';

const golden = (name) => fileURLToPath(new URL(`../../../golden/format-1/${name}`, import.meta.url));
const linesOf = (name) => readFileSync(golden(name), 'utf8').trimEnd().split('\n');
const OUTCOMES = linesOf('outcomes.jsonl').map((line) => JSON.parse(line));
const RECORDS = linesOf('journals.jsonl').map((line) => JSON.parse(line));
const TASKS = ['queued', 'waiting', 'stopped', 'recovered', 'forked', 'reviewed'];
const recordsOf = (id) => RECORDS.filter(({ input }) => input.task_id === id);

describe.each([
  ['as it was left', () => true],
  ['without its caches', (name) => name === 'bus'],
])('the data folder, %s', (_, isKept) => {
  async function open() {
    const data = tempFolder();
    execFileSync('tar', ['-xzf', golden('data.tar.gz'), '-C', data]);
    for (const name of readdirSync(data)) if (!isKept(name)) rmSync(join(data, name), { recursive: true });
    const runtime = await openRuntime({ data, env: ENV, sandbox: false });
    onTestFinished(() => runtime.close());
    return runtime;
  }

  it('lists and shows its tasks, and keeps the pruned one pruned', async () => {
    const runtime = await open();
    expect(OUTCOMES.map(({ task_id }) => task_id)).toEqual(TASKS);
    const unserved = { reason: expect.stringContaining('nobody serves') };
    const expected = OUTCOMES.map((outcome) => ({ ...outcome, ...(outcome.status === 'queued' && unserved) }));
    expect(await runtime.list()).toEqual(expected);
    for (const outcome of expected) expect(await runtime.show(outcome.task_id)).toEqual(outcome);
    await expect(runtime.show('pruned')).rejects.toThrow(/was pruned/);
  });

  it('gives every message of each task once', async () => {
    const runtime = await open();
    for (const id of TASKS) {
      const recorded = recordsOf(id).flatMap(({ input, output }) => [input, ...output]);
      expect(await messagesOf(runtime, id)).toEqual([...new Map(recorded.map((each) => [each.id, each])).values()]);
    }
  });

  it.each([
    ['waiting', () => approval(tempFolder(), vi.fn())],
    ['stopped', () => review(tempFolder(FILES), 1)],
    ['recovered', recovery],
    ['forked', () => review(tempFolder(FILES))],
    ['reviewed', () => review(tempFolder(FILES))],
  ])('replays %s with no difference', async (id, keys) => {
    const runtime = await open();
    expect(await runtime.replay(defineLoop(keys()), id)).toMatchObject({ ok: true, divergence: null });
  });

  it('has their files, their blackboards and the memories', async () => {
    const runtime = await open();
    expect(String(await runtime.diff('reviewed'))).toContain('@@ -1 +1 @@\n-hello\n+hello world\n');
    expect(String(await runtime.diff('stopped'))).toContain('@@ -1 +1 @@\n-hello\n+hello there\n');
    const [{ id: at }] = await messagesOf(runtime, 'reviewed', 'outcome');
    expect((await runtime.show('reviewed', { at })).blackboard).toContainEqual(
      expect.objectContaining({ key: 'edited', value: ['greeting.txt', 'greeting.txt'], version: 2 }),
    );
    expect(await runtime.memory.search('greeting')).toMatchObject([{ text: MEMORY, kind: 'fact' }]);
    expect(await runtime.memory.list({ scope: 'review' })).toMatchObject([
      { kind: 'lesson', source: 'stopped' },
      { kind: 'lesson', source: 'reviewed' },
    ]);
  });

  it('carries on the task that waits for an approval, on the files that it had written', async () => {
    const runtime = await open();
    const send = vi.fn((_args, { workspace }) => readFileSync(join(workspace, 'greeting.txt'), 'utf8'));
    await runtime.answer('waiting', { approve: true });
    const outcome = await runtime.run(defineLoop(approval(tempFolder(), send)), { id: 'waiting' });
    expect(outcome).toMatchObject({ status: 'succeeded', output: 'Sent.', usage: { model_calls: 3 } });
    expect(send.mock.results.map(({ value }) => value)).toEqual(['hello again\n']);
  });

  it('carries on the task that a limit stopped', async () => {
    const runtime = await open();
    const workspace = tempFolder(FILES);
    const outcome = await runtime.run(defineLoop(review(workspace, 2)), { id: 'stopped' });
    expect(outcome).toMatchObject({ status: 'succeeded', rounds: 2, usage: { model_calls: 9 } });
    await runtime.apply('stopped', { to: workspace });
    expect(readFileSync(join(workspace, 'greeting.txt'), 'utf8')).toBe('hello world\n');
  });

  it('serves the queued task from its stored mail', async () => {
    const runtime = await open();
    await runtime.serve(defineLoop(review(tempFolder(FILES))));
    expect(await runtime.wait('queued')).toMatchObject({ status: 'succeeded', changed_files: ['greeting.txt'] });
  });
});

it('is never made again', () => {
  const script = fileURLToPath(new URL('../../../../scripts/make-golden.js', import.meta.url));
  const { status, stderr } = spawnSync(process.execPath, [script, 'format-1'], { encoding: 'utf8' });
  expect([status, stderr]).toEqual([2, expect.stringContaining('never made again')]);
});
