import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { COMMANDS } from '../../src/cli/commands.ts';
import { MAIN, makeProject } from '../support/cli.js';
import { WRITER } from './loops.js';

const declarations = Object.values(COMMANDS).flat();

describe('--help', () => {
  it('names every command, and loads no heavy package', async () => {
    const project = await makeProject();
    const coverage = join(project.folder, 'loaded');
    const { code, stdout } = await project.run(['--help'], { env: { NODE_V8_COVERAGE: coverage }, main: MAIN });
    expect(code).toBe(0);
    for (const { usage } of declarations) expect(stdout).toContain(`\n  ${usage.split(' ')[0]} `);
    const { result } = JSON.parse(readFileSync(join(coverage, readdirSync(coverage)[0]), 'utf8'));
    const packages = result.flatMap(({ url }) => /.*node_modules\/([^/]+)/.exec(url)?.[1] ?? []);
    expect(new Set(packages)).toEqual(new Set(['commander', 'picocolors']));
  });

  it('is also a command, which succeeds', async () => {
    const { code, stdout } = await (await makeProject()).run(['help', 'run']);
    expect([code, stdout]).toEqual([0, expect.stringContaining('Usage: loopwright run')]);
  });

  it('has nothing that the manual lacks', () => {
    const manual = readdirSync('docs')
      .filter((name) => name.endsWith('.md'))
      .map((name) => readFileSync(join('docs', name), 'utf8'))
      .join('\n');
    const words = declarations
      .flatMap((declaration) => [declaration, ...(declaration.commands ?? [])])
      .flatMap(({ usage, flags = [] }) => [usage, ...flags.map(([syntax]) => syntax)])
      .map((syntax) => syntax.split(' ')[0]);
    expect(words.filter((word) => !manual.includes(word))).toEqual([]);
  });
});

describe('a wrong call or file exits 2, with the cause and no stack trace', () => {
  const files = {
    'typo.yaml': 'task: x\nroles:\n  - { name: a, model: large, tools: [wirte_file] }\nloop: { type: pipeline }\n',
    'tasks.jsonl': '{"goal": "fine"}\n{"gaol": "typo"}\n',
  };

  it.each([
    ['rnu loop.yaml', /unknown command 'rnu'.*Did you mean run/s],
    ['run', /missing required argument 'file'/],
    ['run nowhere.yaml', /nowhere\.yaml: there is no such file/],
    ['check typo.yaml --json', /typo\.yaml:3: .*"wirte_file"\. Did you mean "write_file"/],
    ['run loop.yaml --input {a:1}', /--input must be JSON/],
    ['run loop.yaml --break later', /--break must be step, reflection/],
    ['serve loop.yaml --role wirter', /Did you mean "writer"/],
    ['submit loop.yaml --batch tasks.jsonl', /tasks\.jsonl:2: /],
    ['list --limit 0 --since soon --status done', /--status must be one of.*--since needs a duration.*--limit must/s],
    ['show nobody', /There is no task "nobody"/],
    ['answer t1', /Give --approve, --reject or --text/],
    ['prune', /--older-than needs a duration/],
    ['list --log-level loud', /--log-level must be one of/],
  ])('%s', async (call, cause) => {
    const project = await makeProject({ loop: WRITER, files });
    const { code, stdout, stderr } = await project.run(call.split(' '));
    expect({ code, stdout }).toEqual({ code: 2, stdout: '' });
    expect(stderr).toMatch(cause);
    expect(stderr).not.toMatch(/^\s+at /m);
  });
});

it('takes the common options before or after the command, and LOOP_DATA', async () => {
  const project = await makeProject({ loop: WRITER });
  await project.run(['--data', 'elsewhere', 'submit', 'loop.yaml', '--id', 't1']);
  const after = await project.run(['list', '--data', 'elsewhere', '--json']);
  expect(JSON.parse(after.stdout)).toMatchObject([{ task_id: 't1', status: 'queued' }]);
  expect(await project.json(['list'], { env: { LOOP_DATA: 'elsewhere' } })).toHaveLength(1);
  expect(readdirSync(project.folder)).toEqual(['elsewhere', 'loop.yaml']);
});
