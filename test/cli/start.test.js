import { cpSync, mkdirSync, readdirSync, readFileSync, realpathSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { callTool } from '../../src/testing/index.ts';
import { makeProject } from '../support/cli.js';
import { findProgram } from '../support/programs.js';
import { skipOptimising } from '../support/sql-example.js';
import { WRITER, withTools } from './loops.js';

/** A PATH with all that the demo runs, and no bubblewrap. */
function pathWithoutSandbox(project) {
  const bin = join(project.folder, '..', 'bin');
  mkdirSync(bin);
  for (const name of ['node', 'npm', 'sh', 'env', 'git']) symlinkSync(findProgram(name), join(bin, name));
  return bin;
}

describe('demo', () => {
  it('runs from an installed package, is carried on after a kill, and never changes the package', async () => {
    const project = await makeProject();
    const installed = join(project.folder, 'node_modules', 'loopwright');
    for (const path of ['dist', 'examples', 'package.json']) cpSync(path, join(installed, path), { recursive: true });
    skipOptimising(join(installed, 'examples/sql-refactor'));
    symlinkSync(realpathSync('node_modules'), join(installed, 'node_modules'));
    const options = { main: join(installed, 'dist/cli/main.js') };

    const first = await project.start(['demo', '--id', 'd'], options).printed(/✗ run_test/);
    await first.stop('SIGKILL');
    expect(first.stderr).toMatch(/^The model's replies are scripted\. Everything else is real/);

    const { code, stdout, stderr, logs } = await project.run(['demo', '--id', 'd'], options);
    expect(code).toBe(0);
    expect(logs).toEqual([]);
    expect(stderr).not.toContain('search_code');
    expect(stderr).toMatch(/✗ fail\n.*src\/orders\.js:16.*✓ pass/s);
    expect(stdout).toContain("+    conditions.push('status = ?');");
    expect(stdout).toMatch(/^refactorer +12 +12 /m);
    expect(stdout).toContain('Task d: succeeded after 2 rounds');

    expect((await project.json(['apply', 'd'], options)).changed_files).toHaveLength(3);
    const orders = 'examples/sql-refactor/src/orders.js';
    expect(readFileSync(join(installed, orders), 'utf8')).toBe(readFileSync(orders, 'utf8'));
  });

  it('uses a real model when a key and a model are set', async () => {
    const project = await makeProject({ model: () => ({ status: 401, body: { error: { message: 'Wrong key' } } }) });
    const { code, stderr } = await project.run(['demo'], { env: { LOOP_MODEL: 'mine' } });
    expect(code).toBe(1);
    expect(stderr).toMatch(/^The demo uses the model mine/);
    expect(project.model.requests[0].model).toBe('mine');
  });
});

describe.runIf(process.platform === 'linux')('where there is no sandbox', () => {
  it('the scripted demo goes on, and says so', async () => {
    const project = await makeProject();
    const demo = project.start(['demo'], { env: { PATH: pathWithoutSandbox(project) } });
    await demo.printed(/✗ run_test .*exited with code 1/);
    expect(demo.stderr).toContain('The scripted demo goes on without a sandbox');
    await demo.stop();
  });

  it('anything else that can run commands is refused up front, unless --no-sandbox is given', async () => {
    const project = await makeProject({ loop: withTools(['run_command']), model: () => 'Hello' });
    const env = { PATH: pathWithoutSandbox(project) };
    for (const call of [['demo'], ['run', 'loop.yaml'], ['serve', 'loop.yaml']]) {
      expect(await project.run(call, { env })).toMatchObject({
        code: 2,
        stderr: expect.stringContaining('--no-sandbox'),
      });
    }
    expect(project.model.requests).toEqual([]);
    expect((await project.run(['check', 'loop.yaml'], { env })).stdout).toMatch(/missing +There is no working sandbox/);
    expect((await project.run(['run', 'loop.yaml', '--no-sandbox'], { env })).code).toBe(0);
  });
});

describe('init', () => {
  it('starts a project that passes check, and keeps a README that is there', async () => {
    const project = await makeProject({ files: { 'README.md': 'Mine' } });
    expect(await project.json(['init'])).toEqual({ template: 'starter', files: ['loop.yaml'] });
    expect(project.read('README.md')).toBe('Mine');
    expect((await project.run(['check', 'loop.yaml'])).code).toBe(0);
  });

  it('asks for a model only where the template has one', async () => {
    const advice = async (template) => (await (await makeProject()).run(['init', template])).stdout;
    expect(await advice('debate')).toMatch(/LOOP_MODEL.*run loop.yaml/s);
    expect(await advice('python-role')).toMatch(/role\.py\n\nA program does this loop's work/);
    const forCommand = await advice('coding-cli');
    expect(forCommand).toMatch(/says what it needs.*check loop.yaml.*run loop.yaml/s);
    expect(forCommand).not.toContain('LOOP_MODEL');
  });

  it('writes nothing if any file is in the way', async () => {
    const project = await makeProject({ files: { 'package.json': '{}', src: 'a file' } });
    const { code, stderr } = await project.run(['init', 'module-refactor']);
    expect(code).toBe(2);
    expect(stderr).toContain('already has package.json, src.');
    expect(readdirSync(project.folder)).toEqual(['package.json', 'src']);
  });

  it('describes the templates, and suggests the nearest', async () => {
    const project = await makeProject();
    expect((await project.run(['init', '--list'])).stdout).toMatch(/^debate +Decide between options/m);
    expect((await project.run(['init', 'debat'])).stderr).toContain('Did you mean "debate"?');
  });
});

describe('check', () => {
  it('prints the statechart, the warnings and all that is missing', async () => {
    const spare = { name: 'spare', model: 'medium' };
    const loop = { ...WRITER, roles: [...WRITER.roles, spare], loop: { type: 'pipeline', stages: ['writer'] } };
    const { code, stdout } = await (await makeProject({ loop })).run(['check', 'loop.yaml']);
    expect(code).toBe(0);
    expect(stdout).toContain('stateDiagram-v2\n  [*] --> writer\n');
    expect(stdout).toMatch(/^warning +loop\.yaml:\d+: role "spare" is never used/m);
    expect(stdout).toMatch(/^missing .*LOOP_MODEL.*\nmissing .*OPENAI_API_KEY/m);
  });

  it('calls a model only with --probe, and exits 1 if its mode does not work', async () => {
    const model = (request) => (request.tools ? callTool('look_up', { word: 'loop' }) : 'No.');
    const project = await makeProject({ loop: WRITER, model });
    project.write('json.yaml', { ...WRITER, models: { medium: { mode: 'json' } } });
    await project.run(['check', 'loop.yaml']);
    expect(project.model.requests).toEqual([]);
    expect((await project.run(['check', 'loop.yaml', '--probe'])).stdout).toMatch(/^ok .*tools mode works/m);
    const { code, stdout } = await project.run(['check', 'json.yaml', '--probe']);
    expect(code).toBe(1);
    expect(stdout).toContain('set models.medium.mode: tools');
  });
});
