import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { loadLoop } from '../../../src/index.ts';
import { callTool, finalAnswer, scriptedModel } from '../../../src/testing/index.ts';
import { endpoint, resultsIn, solo, T1, tool } from '../../actors/supervisor/recovery/harness.js';
import { messagesOf, onBothBuses, payloadsOf, tempFolder, textOf } from '../../support/runtime.js';

const KEY = 'sk-live-4f9a1c77e02b';
const TOOLS = ['read_file', 'write_file', 'edit_file', 'run_command'];

/** A loop file with a `.env` beside it, whose one role has the file tools and follows the script. */
async function project(dotenv, files, replies = [], { tracked = false, ...keys } = {}) {
  const server = await endpoint(scriptedModel(replies));
  const loop = { models: { main: server.config }, roles: [{ name: 'worker', model: 'main', tools: TOOLS }], ...keys };
  const folder = tempFolder({ ...files, '.env': dotenv, 'loop.yaml': JSON.stringify({ task: 'Edit', ...loop }) });
  if (tracked) execFileSync('sh', ['-c', 'git init -q && git add -f .'], { cwd: folder });
  return { loop: await loadLoop(join(folder, 'loop.yaml'), { env: {} }), folder, requests: server.requests };
}

const textIn = (folder, path) => readFileSync(join(folder, path), 'utf8');

/** A loop in code whose model has the key. */
const keyed = (model, keys, key = KEY) => Object.assign(solo(model, keys), { secrets: [key] });

describe('a value in .env', () => {
  const secretsOf = async (...args) => (await project(...args)).loop.secrets;

  it('is no secret if it is an ordinary word, a plain setting or a placeholder key', async () => {
    const words = 'postgres timestamp development localhost changeme password Production minioadmin postgresql';
    const lines = [
      ...words.split(' ').map((word, index) => `N${index}_PASSWORD=${word}`),
      ...['SORT_KEY=created_at', 'AUTH_URL=http://localhost:3000', 'CACHE_KEY=userName'],
      ...['OPENAI_API_KEY=lm-studio', 'A_API_KEY=not-needed', 'B_API_KEY=sk-no-key-required'],
    ];
    expect(await secretsOf(lines.join('\n'), {})).toEqual([]);
  });

  it('is a secret if it is random letters, a passphrase or calls itself one', async () => {
    const values = ['xkqjzvbwpt', 'hunter2hunter2', 'purple-monkey', 'correcthorsebatterystaple', 'supersecret'];
    expect(await secretsOf(values.map((value, index) => `N${index}_PASSWORD=${value}`).join('\n'), {})).toEqual(values);
  });

  it('is no secret if git tracks it outside .env, unless it is a credential', async () => {
    const dotenv = `A_TOKEN=dev-1234-abcd\nB_TOKEN=only-in-env-77\nOPENAI_API_KEY=${KEY}\nDB=pg://app:s3cr3t-pw@db`;
    const files = { 'compose.yaml': `dev-1234-abcd ${KEY} s3cr3t-pw` };
    expect(await secretsOf(dotenv, files, [], { tracked: true })).toEqual(['s3cr3t-pw', KEY, 'only-in-env-77']);
    expect(await secretsOf(dotenv, files)).toContain('dev-1234-abcd');
  });

  it("is hidden only beside its user if it is a URL's password and an ordinary word", async () => {
    expect(await secretsOf('DB=postgres://app:postgres@db/app', {})).toEqual(['app:postgres']);
  });
});

onBothBuses('secrets', (newWorld) => {
  it("are not overwritten by the marker through a user's tool", async () => {
    const save = tool('save', undefined, { effect: 'external', needsApproval: false });
    const model = scriptedModel([callTool('load'), callTool('save', { text: 'key=[redacted]' }), 'done']);
    await (await newWorld().open()).run(keyed(model, { tools: [tool('load', () => `key=${KEY}`), save] }), T1);
    expect([save.calls, resultsIn(model.requests[2])[1]]).toEqual([[], expect.stringContaining('hidden from you')]);
  });

  it('leave files and journals whole when .env holds ordinary words', async () => {
    const url = 'postgresql://db/app # lm-studio, by timestamp\n';
    const rewrite = (request) =>
      callTool('write_file', { path: 'db.txt', content: `${/postgresql.*\n/.exec(resultsIn(request)[0])}more\n` });
    const dotenv = 'POSTGRES_PASSWORD=postgres\nSORT_KEY=timestamp\nOPENAI_API_KEY=lm-studio';
    const script = [callTool('read_file', { path: 'db.txt' }), rewrite, 'done'];
    const { loop, folder } = await project(dotenv, { 'db.txt': url }, script);
    const runtime = await newWorld().open();
    await runtime.run(loop, T1);
    await runtime.apply('t1');
    expect(textIn(folder, 'db.txt')).toBe(`${url}more\n`);
  });

  it("leave a record's structure alone, even if a key spells one of its words", async () => {
    const runtime = await newWorld().open();
    for (const word of ['timestamp', 'observation', 'calculate']) {
      const script = [callTool('calculate', { expression: '1+1' }), 'done'];
      const loop = keyed(script, { role: { tools: ['calculate'] } }, word);
      await runtime.run(loop, { id: word, goal: `By ${word}` });
      expect(await runtime.show(word)).toMatchObject({ status: 'succeeded', goal: 'By [redacted]' });
      expect(await payloadsOf(runtime, word, 'observation')).toMatchObject([{ tool: 'calculate', data: 2 }]);
    }
  });

  it('are never overwritten by the marker, and the text around them can be edited', async () => {
    const script = [
      callTool('write_file', { path: 'app.cfg', content: 'key=[redacted]\nport=2\n' }),
      callTool('edit_file', { path: 'app.cfg', old_text: 'key=[redacted]', new_text: 'k=[redacted]' }),
      callTool('run_command', { command: 'echo "[redacted]" > new.txt' }),
      callTool('edit_file', { path: 'app.cfg', old_text: 'port=1', new_text: 'port=3' }),
      callTool('write_file', { path: 'notes.md', content: 'Logs show [redacted] for keys.\n' }),
      callTool('run_command', { command: 'mv notes.md moved.md' }),
      'done',
    ];
    const files = { 'app.cfg': `key=${KEY}\nport=1\n`, 'notes.md': 'Logs show [redacted].\n' };
    const { loop, folder } = await project(`OPENAI_API_KEY=${KEY}`, files, script, { limits: { max_retries: 5 } });
    const runtime = await newWorld().open();
    expect(await runtime.run(loop, T1)).toMatchObject({ changed_files: ['app.cfg', 'moved.md', 'notes.md'] });
    const refusal = expect.stringContaining('stands for a secret');
    const errors = (await payloadsOf(runtime, 't1', 'observation')).map(({ error_message }) => error_message);
    expect(errors).toEqual([refusal, refusal, refusal, null, null, null]);
    await runtime.apply('t1');
    expect(textIn(folder, 'app.cfg')).toBe(`key=${KEY}\nport=3\n`);
  });

  it("refuse the marker from a user's tool and from a function role", async () => {
    const write = (_, { workspace }) => writeFileSync(join(workspace, 'a.txt'), '[redacted]');
    const loop = keyed([callTool('save'), 'done'], {
      workspace: tempFolder({ 'a.txt': KEY }),
      tools: [tool('save', write, { effect: 'idempotent', needsApproval: false })],
      roles: [{ name: 'program', run: write }],
      loop: { stages: ['worker', 'program'] },
      limits: { max_retries: 0 },
    });
    const runtime = await newWorld().open();
    const refusal = expect.stringContaining('"a.txt" would gain the text [redacted]');
    expect(await runtime.run(loop, T1)).toMatchObject({ status: 'failed', reason: refusal, changed_files: [] });
    expect(await payloadsOf(runtime, 't1', 'observation')).toMatchObject([{ error_message: refusal }]);
  });

  it('in a reply stop its calls, drop a signed item whole, and are not streamed in pieces', async () => {
    const post = tool('post');
    const signed = [
      { signature: 's1', text: 'plain' },
      { signature: 's2', text: KEY },
    ];
    const model = scriptedModel([
      callTool('post', { token: KEY }),
      { ...callTool('post', { token: 'none' }), reasoning_details: signed },
      `It is ${KEY}, says sk`,
    ]);
    const { config } = await endpoint(model, { stream: true });
    const loop = keyed(config, { tools: [post] });
    const runtime = await newWorld().open();
    let streamed = '';
    const outcome = await runtime.run(loop, { ...T1, onText: ({ text }) => (streamed += text) });
    expect(outcome.output).toBe('It is [redacted], says sk');
    await expect.poll(() => streamed).toBe(outcome.output);
    expect(post.calls).toEqual([{ token: 'none' }]);
    expect(textOf(model.requests[1])).toContain('hold a secret');
    expect(model.requests[2].messages.at(-2).reasoning_details).toEqual([signed[0]]);
    expect(JSON.stringify([await messagesOf(runtime, 't1'), model.requests])).not.toContain(KEY);
  });

  it("are taken out of prompts and tools' descriptions that were built in code", async () => {
    const roles = [{ name: 'worker', model: 'main', prompt: `Use ${KEY}`, description: KEY }];
    const { loop, requests } = await project(`OPENAI_API_KEY=${KEY}`, {}, ['done'], { roles });
    const model = scriptedModel(['done']);
    const runtime = await newWorld().open();
    await runtime.run(loop, T1);
    await runtime.run(keyed(model, { tools: [tool('post', () => 1, { description: KEY })] }));
    expect(textOf(requests[0])).toContain('Use [redacted]');
    expect(JSON.stringify([await runtime.export('t1'), model.requests])).not.toContain(KEY);
  });

  it('do not stop a task from resuming that was stored when an ordinary word was hidden', async () => {
    const { loop } = await project('POSTGRES_PASSWORD=postgres', {}, [finalAnswer('done')]);
    const task = { ...T1, goal: 'Tune postgresql', input: { db: 'postgres' } };
    const runtime = await newWorld().open();
    await runtime.submit({ ...loop, secrets: ['postgres'] }, task);
    await expect(runtime.run(loop, { ...task, goal: 'Tune mysql' })).rejects.toThrow('different goal');
    expect(await runtime.run(loop, task)).toMatchObject({ status: 'succeeded', goal: 'Tune [redacted]ql' });
  });
});
