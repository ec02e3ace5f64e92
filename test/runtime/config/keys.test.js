import { homedir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { loadLoop } from '../../../src/runtime/config/load.ts';
import { load, problemsOf, warningsOf, worker } from './harness.js';

const specOf = async (role, rest) => (await load({ roles: [role], ...rest })).definition.roles[0];

describe('defaults', () => {
  it('complete the four-role file', async () => {
    const loop = await loadLoop('examples/sql-refactor/loop.yaml', { env: { LOOP_MODEL: 'm' } });
    expect(loop.definition).toMatchObject({
      name: 'sql-refactor',
      flow: { type: 'review', stages: [{ roles: ['analyzer'] }, { roles: ['refactorer'] }] },
      models: { large: { model: 'm' }, medium: { model: 'm' } },
    });
    expect(loop.definition.roles.map(({ kind }) => kind)).toEqual([
      'orchestrator',
      'executor',
      'executor',
      'validator',
    ]);
    expect(loop.definition.limits).toEqual({
      ...{ max_rounds: 5, max_steps: 50, max_task_steps: 500, max_retries: 3, max_reflections: 3, max_depth: 3 },
      ...{ tool_timeout: 120_000, role_timeout: 1_800_000 },
    });
    expect(loop.definition.supervisor).toEqual({
      strategies: ['retry', 'adjust_and_retry', 'decompose', 'escalate', 'human', 'abort'],
      on_exhausted: 'abort',
    });
    expect(loop.workspace).toEqual({ path: loop.folder, protect: ['loop.yaml'], share: ['**/node_modules', '.venv'] });
    expect(loop.roles.get('validator')).toMatchObject({
      checks: [
        { name: 'test', run: 'npm test' },
        { name: 'lint', run: 'npm run lint' },
      ],
      sandbox: { network: false, env: [], read: [], write: [] },
    });
  });

  it.each([
    ['team/loop.yaml', 'team'],
    ['team/loop.json', 'team'],
    ['team/sql.v2.yml', 'sql.v2'],
    ['团队/loop.yaml', '团队'],
  ])('name the loop in %s "%s"', async (at, name) => {
    expect((await load({}, { at })).definition.name).toBe(name);
  });

  it('give no workspace and no memory to a loop that needs none', async () => {
    expect(await load({})).toMatchObject({ workspace: undefined, memory: undefined, leaseMs: undefined });
  });

  it.each([
    worker('a', { tools: ['read_file'] }),
    { name: 'validator', checks: ['make'] },
    { name: 'a', command: ['cli'] },
  ])('give a workspace to a loop with %j', async (role) => {
    const loop = await load({ roles: [role] });
    expect(loop.workspace.path).toBe(loop.folder);
  });

  it.each([
    [{ memory: null }, 'team'],
    [{ memory: { scope: 'ours' } }, 'ours'],
    [{ roles: [worker('a', { tools: ['recall'] })] }, 'team'],
    [{ roles: [worker(), { name: 'memory' }] }, 'team'],
  ])('give memory to a loop with %j', async (keys, scope) => {
    expect((await load(keys)).memory.scope).toBe(scope);
  });
});

describe('paths', () => {
  it('start from the file, and the loop file stays protected wherever it lies in the workspace', async () => {
    const loop = await load(
      { workspace: { path: '..', protect: ['test/**'], share: ['data'] } },
      { at: 'a/loop (1).yaml' },
    );
    expect(loop.workspace).toEqual({
      path: join(loop.folder, '..'),
      protect: ['test/**', 'a/loop \\(1\\).yaml'],
      share: ['data'],
    });
    expect((await load({ workspace: 'app' })).workspace.protect).toEqual([]);
  });

  it("of a role's sandbox replace the loop's, key by key", async () => {
    const sandbox = { network: true, read: ['~/.cache', 'data'] };
    const loop = await load({ sandbox, roles: [worker('a', { sandbox: { network: false } }), worker('b')] });
    const read = [join(homedir(), '.cache'), join(loop.folder, 'data')];
    expect(loop.roles.get('a').sandbox).toEqual({ network: false, env: [], read, write: [] });
    expect(loop.roles.get('b').sandbox.network).toBe(true);
  });

  it('tell an embedding folder from a hub name', async () => {
    const loop = await load({ memory: { model: 'models/mini' } }, { files: { 'models/mini/config.json': '{}' } });
    expect(loop.memory.model).toBe(join(loop.folder, 'models/mini'));
    expect((await load({ memory: { model: 'Xenova/mini' } })).memory.model).toBe('Xenova/mini');
  });
});

describe('a role', () => {
  it.each([
    [worker(), 'model'],
    [{ name: 'a', command: ['cli'] }, 'command'],
    [{ name: 'a', external: true }, 'external'],
    [{ name: 'validator', checks: ['make'] }, 'rules'],
  ])('%j runs as %s', async (role, runs) => {
    expect((await specOf(role)).runs).toBe(runs);
  });

  it('of kind orchestrator holds its two tools, listed or not', async () => {
    const loop = await load({ roles: [worker('orchestrator'), worker()] });
    expect(loop.roles.get('orchestrator').tools).toEqual(['dispatch', 'query_state']);
  });

  it('has checks with unique names, in which test and lint are the commands', async () => {
    const checks = ['test', 'make all', 'make all', { name: 'slow', run: 'make e2e', timeout: '5m' }];
    const loop = await load({ commands: { test: 'pytest' }, roles: [{ name: 'validator', tools: ['lint'], checks }] });
    expect(loop.roles.get('validator').checks).toEqual([
      { name: 'test', run: 'pytest' },
      { name: 'make all', run: 'make all' },
      { name: 'make all (2)', run: 'make all' },
      { name: 'slow', run: 'make e2e', timeoutMs: 300_000 },
    ]);
  });

  const [good, bad] = [
    { good: true, output: 'yes' },
    { good: false, output: 'no' },
  ];
  it.each([
    [['yes'], [good]],
    [[{ good: 'yes', bad: 'no' }], [good, bad]],
    [{ good: ['yes'], bad: 'no' }, [good, bad]],
    [
      [{ output: 'yes' }, { output: 'no', good: false }, { output: 'no', bad: true }],
      [good, bad, bad],
    ],
    [[{ input: 'q', bad: 'no', why: 'curt' }], [{ ...bad, input: 'q', why: 'curt' }]],
    [{ bad: [{ input: 'q', output: 'no' }] }, [{ ...bad, input: 'q' }]],
    [[{ good: { title: 'x' } }], [{ good: true, output: { title: 'x' } }]],
  ])('may write its examples as %j', async (examples, read) => {
    expect((await specOf(worker('a', { examples }))).examples).toEqual(read);
  });
});

describe('the analyst', () => {
  const supervisor = { model: 'small' };

  it('is added last, with the tools that the loop can serve', async () => {
    const bare = await load({ supervisor });
    expect(bare.definition.roles.at(-1)).toEqual({
      ...{ name: 'analyst', kind: 'analyst', runs: 'model', model: 'small' },
      tools: ['query_trace', 'summarize_log'],
    });
    expect(bare.definition.flow.stages).toEqual([{ roles: ['worker'] }]);
    const full = await load({ supervisor, memory: {}, workspace: '.' });
    expect(full.roles.get('analyst').tools).toEqual([
      'query_trace',
      'summarize_log',
      'recall',
      'read_file',
      'run_command',
    ]);
  });

  it('takes another name if a role has its own', async () => {
    const loop = await load({ supervisor, roles: [worker('analyst')] });
    expect([...loop.roles.keys()]).toEqual(['analyst', 'supervisor-analyst']);
  });
});

describe('models', () => {
  it('are named by their tier, else by LOOP_MODEL, else not at all', async () => {
    const env = { LOOP_MODEL: 'any', LOOP_MODEL_LARGE: 'big', OPENAI_BASE_URL: 'http://127.0.0.1:1/v1' };
    const { models } = await load({ models: { large: { mode: 'json' }, own: null } }, { env });
    expect(Object.fromEntries(models)).toMatchObject({
      large: { model: 'big', mode: 'json', baseUrl: env.OPENAI_BASE_URL, apiKeyEnv: 'OPENAI_API_KEY' },
      medium: { model: 'any', mode: 'tools' },
      own: { model: 'any' },
    });
    expect((await load({})).models.get('large').model).toBeUndefined();
  });

  it('are pinned with all that they fall back or escalate to', async () => {
    const models = { large: { fallback: 'spare' }, spare: { model: 's', escalate_to: 'large' }, unused: {} };
    expect((await load({ models })).definition.models).toEqual({ large: { fallback: 'spare' }, spare: models.spare });
  });

  it('summarise with small only if it is set, and never outside max_cost', async () => {
    const env = { LOOP_MODEL_SMALL: 's' };
    expect((await load({})).summariser).toBeUndefined();
    expect((await load({}, { env })).summariser).toBe('small');
    const priced = { limits: { max_cost: 1 }, models: { large: { price: { input: 1, output: 2 } } } };
    expect((await load(priced, { env })).summariser).toBeUndefined();
  });
});

describe('the hash', () => {
  const hashOf = async (given, options) => (await load(given, options)).definition.hash;
  const roles = [worker('a', { prompt: 'One.\nTwo.', output: { type: 'object', required: [] } })];

  it('is the same in any folder, environment and spelling', async () => {
    const respelt = `limits: {tool_timeout: 120s}
roles: [{output: {required: [], type: object}, model: large, prompt_file: p.md, name: a}] # same`;
    const options = { files: { 'p.md': '\uFEFFOne.\r\nTwo.\r\n' }, env: { LOOP_MODEL: 'other' } };
    expect(await hashOf(respelt, options)).toBe(await hashOf({ roles }));
  });

  it('changes with a prompt, a limit or a model that the file names', async () => {
    const changes = [{}, { roles: [worker('a')] }, { limits: { max_steps: 9 } }, { models: { large: { model: 'm' } } }];
    const hashes = await Promise.all(changes.map((change) => hashOf({ roles, ...change })));
    expect(new Set(hashes).size).toBe(changes.length);
  });
});

describe('names', () => {
  it('may be as long as a NATS consumer allows, and no longer', async () => {
    const name = '团'.repeat(20);
    expect((await load({ name, roles: [worker('r'.repeat(74))] })).definition.name).toBe(name);
    expect(await problemsOf({ name, roles: [worker('r'.repeat(75))] })).toEqual([
      expect.stringMatching(/role "r+" is too long/),
    ]);
    expect(await problemsOf({}, { at: `${'团'.repeat(27)}/loop.yaml` })).toEqual([
      expect.stringMatching(/Set a shorter "name"/),
    ]);
  });
});

describe('warns of', () => {
  const eight = ['read_file', 'list_files', 'search_code', 'parse_ast', 'write_file', 'edit_file', 'lint', 'run_test'];
  const team = (size) => Array.from({ length: size }, (_, index) => worker(`r${index}`));

  it.each([
    [{ roles: team(6) }, /has 6 roles/],
    [{ roles: [worker('a', { tools: eight })] }, /holds 8 tools/],
    [{ roles: [{ name: 'a', command: ['cli'] }] }, /budgets .* cannot see a command's spending/],
    [{ roles: team(2), loop: { stages: ['r0'] } }, /^loop.yaml:4: role "r1" is never used/],
    [{ roles: [worker('orchestrator'), worker()] }, /"orchestrator" is never used/],
    [{ roles: [worker('a', { tools: ['web_search'] })] }, /has no "search"/],
    [{ roles: [worker('a', { output: { type: 'array' }, examples: ['x'] })] }, /example that does not fit/],
    [{ workspace: 'nowhere' }, /nowhere does not exist/],
    [{ approvals: { require: ['lint'], allow: ['lint'] } }, /both "require" and "allow"/],
    ['task: Fix issue #12\nroles: [{name: a, model: large}]', /^loop.yaml:1: from # on, this line is a comment/],
  ])('%j', async (given, warning) => {
    expect(await warningsOf(given)).toEqual([expect.stringMatching(warning)]);
  });

  it('nothing at five roles, seven tools, or a role that only a handoff reaches', async () => {
    const roles = [worker('a', { tools: eight.slice(1), handoff: ['r0', 'r1', 'r2', 'r3'] }), ...team(4)];
    expect(await warningsOf({ roles, supervisor: { model: 'large' }, loop: { stages: ['a'] } })).toEqual([]);
  });
});
