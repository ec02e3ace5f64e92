import { join } from 'node:path';
import { expect, it } from 'vitest';
import { makeProject } from '../support/cli.js';
import { libraryIn } from '../support/library.js';

/** No such folder, so search is by keyword and nothing is downloaded. */
const env = { LOOP_EMBEDDING_MODEL: './no-model' };

it('adds, imports, searches, lists and forgets memories, each in its scope', async () => {
  const lines =
    '{"text": "Error E4021 means a full disk", "kind": "lesson"}\n{"text": "部署前先跑测试", "source": null}\n';
  const project = await makeProject({ env, files: { 'notes.jsonl': lines } });
  const id = (await project.run(['memory', 'add', 'Releases go out on Tuesdays', '--scope', 'ops'])).stdout.trim();
  expect((await project.run(['memory', 'import', 'notes.jsonl'])).stdout).toBe('Imported 2 memories.\n');
  expect(await project.json(['memory', 'search', 'E4021', '--limit', '1'])).toMatchObject([
    { text: 'Error E4021 means a full disk', kind: 'lesson', score: expect.any(Number) },
  ]);
  expect((await project.run(['memory', 'list', '--scope', 'ops'])).stdout).toContain('Releases go out on Tuesdays');
  expect((await project.run(['memory', 'forget', id, '--scope', 'ops'])).code).toBe(0);
  expect((await project.run(['memory', 'forget', id, '--scope', 'ops'])).code).toBe(2);
});

it('adds each --file, as memories that name it', async () => {
  const files = { 'ops.md': '# Releases\n\nThey go out on Tuesdays.\n', 'disk.txt': 'E4021 means a full disk.\n' };
  const project = await makeProject({ env, files });
  const added = await project.run(['memory', 'add', '--file', 'ops.md', '--file', 'disk.txt', '--scope', 'ops']);
  expect(added).toMatchObject({ code: 0, stdout: 'ops.md: 1 memory.\ndisk.txt: 1 memory.\n' });
  const memories = await (await libraryIn(project)).memory.list({ scope: 'ops' });
  expect(Object.fromEntries(memories.map(({ source, text }) => [source, text]))).toEqual({
    [join(project.folder, 'ops.md')]: expect.stringContaining('They go out on Tuesdays.'),
    [join(project.folder, 'disk.txt')]: 'E4021 means a full disk.',
  });
});

it('imports nothing from a file with a wrong line, and names the line', async () => {
  const project = await makeProject({
    env,
    files: { 'notes.jsonl': '{"text": "Fine"}\n{"text": "x", "kind": "rumour"}\n' },
  });
  const { code, stderr } = await project.run(['memory', 'import', 'notes.jsonl']);
  expect(code).toBe(2);
  expect(stderr).toMatch(/^notes\.jsonl:2: .*kind/);
  expect(await project.json(['memory', 'list'])).toEqual([]);
});
