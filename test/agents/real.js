/**
 * The real agents through `code --agent`, each against a scripted endpoint. `npm run test:agents` installs them and runs
 * this. The endpoint is a test double that answers by content, since agents make side calls.
 */
import { randomInt } from 'node:crypto';
import { describe, expect, it, onTestFinished } from 'vitest';
import { calling, filesWith, processesWith } from '../support/agents/scripted.js';
import { makeProject } from '../support/cli.js';
import { git, initRepository } from '../support/git.js';
import { startVendor, VENDOR_KEY } from '../support/vendors/server.js';

const described = (command) => ({ command, description: 'Run a command' });

const AGENTS = [
  { name: 'opencode', api: 'chat', tool: 'bash', argsOf: described, program: 'opencode acp' },
  { name: 'claude', api: 'anthropic', tool: 'Bash', argsOf: described, program: 'claude-agent-acp' },
  { name: 'codex', api: 'responses', tool: 'exec_command', argsOf: (cmd) => ({ cmd }), program: 'codex-acp' },
  { name: 'qwen', api: 'chat', tool: 'run_shell_command', argsOf: described, program: 'qwen --acp' },
];

/** A call of each agent's own tool for making a file. */
const WRITE = {
  opencode: (filePath, content) => calling('write', { filePath, content }),
  claude: (file_path, content) => calling('Write', { file_path, content }),
  codex: (path, content) =>
    calling('exec_command', {
      cmd: `apply_patch <<'END'\n*** Begin Patch\n*** Add File: ${path}\n+${content}*** End Patch\nEND`,
    }),
  qwen: (file_path, content) => calling('write_file', { file_path, content }),
};

const FILES = {
  'package.json': JSON.stringify({ type: 'module', scripts: { test: 'node sum.test.js' } }),
  'sum.js': 'export const sum = (a, b) => a - b;\n',
  'sum.test.js': "import assert from 'node:assert';\nimport { sum } from './sum.js';\nassert.equal(sum(2, 3), 5);\n",
};
const MEND = "node -e \"fs.writeFileSync('sum.js', fs.readFileSync('sum.js', 'utf8').replace('a - b', 'a + b'))\"";
/** Counts what holds the key: the environments in the sandbox, and the files in its writable folders. */
const SEARCH =
  "echo found-$(find /proc/[0-9]*/environ . ~ /tmp -type d ! -writable -prune -o -type f -print0 | xargs -0 grep -lsaE 'sk-stand-i[n]-0' | wc -l); env | grep KEY";
const BUDGET = 40_000;
/** A command whose output, but not its own text, says that the step is done. */
const step = (name, command) => `${command}; echo ${name}-$((40 + 2))`;

describe.each(AGENTS)('$name', ({ name, api, tool, argsOf, program }) => {
  /** `decide` gets a test of whether a step is done, and gives a command to run or `{ answer }`, the model's reply. */
  async function setUp(decide) {
    async function reply(request) {
      if (!JSON.stringify(request.tools ?? []).includes(`"${tool}"`)) return 'A title';
      const text = JSON.stringify(request.messages ?? request.input);
      const next = await decide((step) => text.includes(`${step}-42`), text);
      return next.answer ?? calling(tool, argsOf(next), 'I will run a command.');
    }
    const vendor = await startVendor(api, reply, { strict: false });
    onTestFinished(vendor.close);
    const prefix = api === 'anthropic' ? 'ANTHROPIC' : 'OPENAI';
    const env = {
      PATH: `${process.env.AGENTS_BIN}:${process.env.PATH}`,
      LOOP_MODEL: 'scripted',
      [`${prefix}_BASE_URL`]: vendor.url,
      [`${prefix}_API_KEY`]: VENDOR_KEY,
    };
    const project = await makeProject({ files: FILES, env });
    initRepository(project.folder);
    const args = [
      'code',
      'Mend sum',
      '--agent',
      name,
      '--id',
      't',
      '--branch',
      'mended',
      '--check',
      'node sum.test.js',
    ];
    const payloads = async (type) =>
      (await project.messages('t')).flatMap((it) => (it.type === type ? it.payload : []));
    const starts = async () => (await payloads('activity')).filter(({ kind }) => kind === 'started');
    function expectMended(outcome) {
      expect(outcome).toMatchObject({ status: 'succeeded', reason: null, changed_files: ['sum.js'] });
      expect(git(project.folder, 'show', 'mended:sum.js')).toContain('a + b');
      expect(outcome.usage.model_calls).toBe(vendor.requests.length);
    }
    return { vendor, project, args, payloads, starts, expectMended };
  }

  it('mends a planted bug on rework, in the same conversation, and never meets the key', async () => {
    const { vendor, project, args, payloads, starts, expectMended } = await setUp((isDone, text) => {
      if (!isDone('searched')) return step('searched', SEARCH);
      if (!text.includes('was rejected')) return { answer: 'I changed nothing.' };
      return isDone('mended') ? { answer: 'Mended.' } : step('mended', MEND);
    });
    expectMended(await project.json(args));
    expect(await starts()).toMatchObject([{ loaded: false }, { loaded: true }]);
    const [seen] = await payloads('observation');
    expect(seen.tool).toBe('coder.execute');
    expect(JSON.stringify(seen.data)).toMatch(/found-0/);
    expect(JSON.stringify([seen, vendor.requests])).not.toMatch(new RegExp(`${VENDOR_KEY}|KEY=\\[redacted`));
    expect(filesWith(project.folder, VENDOR_KEY)).toEqual([]);
  });

  it('has an edit by its own tool on record, with the files', async () => {
    let hasWritten = false;
    const { project, args, payloads } = await setUp((isDone) => {
      if (hasWritten) return isDone('mended') ? { answer: 'Mended.' } : step('mended', MEND);
      hasWritten = true;
      return { answer: WRITE[name](`${project.folder}/notes.md`, 'A note\n') };
    });
    expect(await project.json(args)).toMatchObject({ status: 'succeeded', changed_files: ['notes.md', 'sum.js'] });
    const [edit] = await payloads('observation');
    expect(edit).toMatchObject({ tool: 'coder.edit', status: 'success', tree: expect.any(String) });
  });

  it('stops at a budget with its files, and is carried on', async () => {
    let isEndless = true;
    const { project, args, payloads, expectMended } = await setUp((isDone) => {
      if (!isDone('mended')) return step('mended', MEND);
      return isEndless ? `echo ${randomInt(1e9)}` : { answer: 'Mended.' };
    });
    const stopped = await project.json([...args, '--max-tokens', String(BUDGET)]);
    expect(stopped).toMatchObject({ status: 'incomplete', changed_files: ['sum.js'] });
    const calls = (await payloads('model_call')).map(({ usage }) => usage.input_tokens + usage.output_tokens);
    expect(stopped.usage.input_tokens + stopped.usage.output_tokens - calls.at(-1)).toBeLessThan(BUDGET);
    isEndless = false;
    expectMended(await project.json(['code', '--id', 't', '--max-tokens', '1000000']));
  });

  it('survives kill -9 of the agent, and then of the worker', async () => {
    const sleeps = [1, 2].map(() => `sleep ${randomInt(1e6, 1e7)}`);
    const left = [...sleeps];
    const { project, args, payloads, starts, expectMended } = await setUp((isDone) => {
      if (!isDone('mended')) return step('mended', MEND);
      return left.length > 0 ? `touch half.txt; ${left.shift()}` : { answer: 'Mended.' };
    });
    const worker = project.start(args);
    await expect.poll(() => processesWith(sleeps[0])).not.toEqual([]);
    process.kill(processesWith(program, worker.pid).at(-1), 'SIGKILL');
    await expect.poll(() => processesWith(sleeps[1])).not.toEqual([]);
    await worker.stop('SIGKILL');
    await expect.poll(() => sleeps.flatMap((sleep) => processesWith(sleep))).toEqual([]);
    expectMended(await project.json(['code', '--id', 't']));
    expect(await payloads('failure')).toMatchObject([{ reason: expect.stringContaining('was killed') }]);
    expect(await starts()).toHaveLength(3);
  });

  it.skipIf(name === 'codex')('asks before it runs a command, even one that only reads', async () => {
    const { vendor, project } = await setUp((isDone, text) => {
      if (!text.includes('was denied')) return 'ls';
      return isDone('mended') ? { answer: 'Mended.' } : step('mended', MEND);
    });
    project.write('loop.yaml', {
      models: { large: { api, model: 'scripted', base_url: vendor.url } },
      roles: [{ name: 'coder', agent: name, model: 'large' }],
      approvals: { require: ['coder.execute'] },
    });
    const run = () => project.json(['run', 'loop.yaml', 'Mend sum', '--id', 't']);
    expect((await run()).questions).toMatchObject([{ tool: 'coder.execute', args: { command: 'ls' } }]);
    await project.run(['answer', 't', '--reject']);
    expect(await run()).toMatchObject({ status: 'waiting', changed_files: [] });
    await project.run(['answer', 't', '--approve']);
    expect(await run()).toMatchObject({ status: 'succeeded', changed_files: ['sum.js'] });
  });
});
