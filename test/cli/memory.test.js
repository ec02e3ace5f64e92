import { expect, it } from 'vitest';
import { makeProject } from '../support/cli.js';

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
