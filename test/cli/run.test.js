import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { finalAnswer } from '../../src/testing/index.ts';
import { buses, jsonLines, makeProject } from '../support/cli.js';
import { libraryIn, runIn } from '../support/library.js';
import { delta } from '../support/model-server.js';
import { callsOnce, GATED, heldModel, textOf, WRITER, withTools } from './loops.js';

const STREAMED = { ...WRITER, models: { medium: { stream: true } } };

describe.each(buses())('run, on $name', (bus) => {
  it('prints the id first, logs with the trace id, and with --json only the outcome, which show repeats', async () => {
    const project = await makeProject({ bus, loop: WRITER, model: () => 'Hello' });
    const { code, stdout, stderr, logs } = await project.run([
      'run',
      'loop.yaml',
      'Greet',
      '--input',
      '{"to":"Ada"}',
      '--json',
    ]);
    const outcome = JSON.parse(stdout);
    expect(code).toBe(0);
    expect(outcome).toMatchObject({ status: 'succeeded', goal: 'Greet', output: 'Hello' });
    expect(stderr.split('\n')[0]).toBe(`Task ${outcome.task_id}`);
    expect(logs.find(({ type }) => type === 'outcome').trace_id).toMatch(/^[0-9a-f]{32}$/);
    expect(textOf(project.model.requests[0])).toContain('Ada');
    expect(await project.json(['show', outcome.task_id])).toEqual(outcome);
  });

  it('shows tokens while the model is still writing, and so does tail', async () => {
    const held = heldModel();
    const watched = heldModel();
    async function* chunks() {
      await watched.model();
      yield delta({ role: 'assistant', content: 'Once upon' });
      await held.model();
      yield delta({ content: ' a time' }, 'stop');
    }
    const project = await makeProject({ bus, loop: STREAMED, model: () => ({ chunks: chunks() }) });
    const run = await project.start(['run', 'loop.yaml', '--id', 't', '--log-level', 'warn']).printed(/Say hello/);
    const tail = await project.start(['tail', 't']).printed(/assignment/);
    watched.release();
    await Promise.all([run.printed(/writer +│ Once upon/), tail.printed(/writer │ Once upon/)]);
    held.release();
    expect((await run.exited).stdout).toContain('Once upon a time');
    expect((await tail.exited).stdout).toMatch(/outcome +succeeded\n$/);
  });

  it('exits 4 at a question; the command that it suggests answers it, once', async () => {
    const project = await makeProject({ bus, ...GATED });
    const waiting = await project.run(['run', 'loop.yaml', '--id', 't']);
    expect(waiting.code).toBe(4);
    expect(waiting.stdout).toContain('"expression": "6 * 7"');
    const approve = /loopwright (answer .* --approve)/.exec((await project.run(['show', 't'])).stdout)[1].split(' ');
    expect((await project.run([...approve, '--by', 'ada'])).code).toBe(0);
    const second = await project.run(['answer', 't', '--reject']);
    expect(second).toMatchObject({ code: 1, stderr: expect.stringContaining('already approved by ada') });
    expect((await runIn(project, { id: 't' })).output).toContain('42');
  });

  it('says after Ctrl-C how to carry on, and that command does', async () => {
    const { model, release } = heldModel();
    const project = await makeProject({ bus, loop: WRITER, model });
    const run = await project.start(['run', 'loop.yaml', 'Greet Ada', '--data', 'store']).printed(/→ Greet Ada/);
    await expect.poll(() => project.model.requests).toHaveLength(1);
    const { code, stderr } = await run.stop('SIGINT');
    expect(code).toBe(130);
    release('Hello');
    const carryOn = /loopwright (run loop\.yaml --id \w+ --data store)/.exec(stderr)[1].split(' ');
    expect(await project.json(carryOn)).toMatchObject({ status: 'succeeded', goal: 'Greet Ada' });
  });
});

describe('run', () => {
  it('exits 3 when the rounds run out, and applies nothing; verify checks the result again', async () => {
    const checkedBy = (check) => ({
      ...WRITER,
      roles: [...withTools(['write_file']).roles, { name: 'validator', checks: [check] }],
      loop: { type: 'review', max_rounds: 1 },
    });
    const project = await makeProject({
      loop: checkedBy('echo not yet; false'),
      files: { 'other.yaml': checkedBy('grep -q A a.txt') },
      model: callsOnce('write_file', { path: 'a.txt', content: 'A' }),
    });
    const { code, stdout, stderr } = await project.run(['run', 'loop.yaml', '--id', 't', '--apply']);
    expect(code).toBe(3);
    expect(stdout).toMatch(/round 1, validator: fail.*not yet.*Raise loop\.max_rounds/s);
    expect(stderr).toContain('nothing was applied');
    expect(existsSync(join(project.folder, 'a.txt'))).toBe(false);

    const verify = (file) => project.run(['verify', file, 't'], { env: { OPENAI_API_KEY: '' } });
    expect(await verify('loop.yaml')).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/^\s+not yet$.*Task t: not verified\n$/ms),
    });
    expect(await verify('other.yaml')).toMatchObject({ code: 0, stdout: expect.stringMatching(/Task t: verified\n$/) });
  });

  it('applies a success with --apply, shows a thread its earlier tasks, and export gives both as chats', async () => {
    const model = callsOnce('write_file', { path: 'a.txt', content: 'A\n' });
    const project = await makeProject({ loop: withTools(['write_file']), model });
    expect((await project.run(['run', 'loop.yaml', 'First goal', '--thread', 'k', '--apply'])).stdout).toContain(
      '+A\n',
    );
    expect(project.read('a.txt')).toBe('A\n');
    await runIn(project, { goal: 'Second goal', thread: 'k' });
    expect(textOf(project.model.requests.at(-1))).toContain('First goal');

    const chats = await project.run(['export', '--format', 'chat', '--thread', 'k', '--role', 'writer', '--accepted']);
    expect(chats).toMatchObject({ code: 0, stderr: expect.stringMatching(/^Exported 2 conversations\.$/m) });
    const answered = { role: 'assistant', tool_calls: [{ function: { name: 'final_answer' } }] };
    const lastRequests = [project.model.requests[3], project.model.requests[1]];
    expect(jsonLines(chats.stdout)).toMatchObject(
      lastRequests.map(({ messages, tools }) => ({ messages: [...messages, answered], tools })),
    );
  });

  it('stops at each --break, and goes on after step and continue', async () => {
    const project = await makeProject({ ...GATED, loop: withTools(['calculate']) });
    const breaks = ['--break', 'role:writer', '--break', 'tool:calculate'];
    const { questions } = await project.json(['run', 'loop.yaml', '--id', 't', ...breaks]);
    expect(questions).toMatchObject([{ kind: 'breakpoint' }]);
    const run = () => runIn(project, { id: 't' });
    await project.run(['continue', 't']);
    expect((await run()).questions).toMatchObject([{ kind: 'breakpoint', tool: 'calculate' }]);
    await project.run(['step', 't']);
    expect((await run()).status).toBe('waiting');
  });
});

describe('diff and apply', () => {
  it('carry bytes as they are: binary files, line endings and escape codes', async () => {
    const command = String.raw`printf '\000\001\377' > image.bin; printf 'caf\351\r\n\033[1m\r\n' > old.txt`;
    const project = await makeProject({
      loop: withTools(['run_command']),
      files: { 'old.txt': 'old\r\n', '../patched/old.txt': 'old\r\n', '../applied/old.txt': 'old\r\n' },
      model: callsOnce('run_command', { command }),
    });
    expect((await project.run(['run', 'loop.yaml', '--id', 't'])).stdout).toContain(String.raw`+\u001b[1m`);
    const { bytes } = await project.run(['diff', 't']);
    execFileSync('git', ['apply', '--whitespace=nowarn'], { cwd: join(project.folder, '../patched'), input: bytes });
    await project.run(['apply', 't', '--to', '../applied']);
    for (const folder of ['../patched', '../applied']) {
      expect([...readFileSync(join(project.folder, folder, 'image.bin'))]).toEqual([0, 1, 255]);
      expect(readFileSync(join(project.folder, folder, 'old.txt'), 'latin1')).toBe('café\r\n\x1b[1m\r\n');
    }

    project.write('old.txt', 'mine\n');
    expect(await project.run(['apply', 't'])).toMatchObject({ code: 1, stderr: expect.stringContaining('old.txt') });
    expect(existsSync(join(project.folder, 'image.bin'))).toBe(false);
  });
});

describe('output', () => {
  it('shows control characters, escape sequences and direction marks as text', async () => {
    const hostile = 'a\x1b[2J\x1b]0;title\x07\u009b31m\u202eb\rc';
    const project = await makeProject({ loop: STREAMED, model: () => hostile });
    const id = 'id\x1b[1m';
    for (const call of [['run', 'loop.yaml', hostile, '--id', id], ['show', id], ['list'], ['tail', id]]) {
      const { stdout, stderr } = await project.run(call);
      expect(stdout).toContain(String.raw`a\u001b[2J`);
      expect(stdout + stderr).not.toMatch(/[^\P{Cc}\n]|\u202e/u);
    }
    expect((await project.json(['show', id])).output).toBe(hostile);
  });

  it('reaches a slow reader whole, and ends quietly when the reader leaves', async () => {
    const long = 'word '.repeat(400_000);
    const project = await makeProject({ loop: WRITER, model: () => finalAnswer(long) });
    expect((await project.json(['run', 'loop.yaml', '--id', 't'])).output).toHaveLength(long.length);

    for (const call of [
      ['show', 't'],
      ['tail', 't', '--json'],
    ]) {
      const cut = project.start(call);
      await once(cut.child.stdout, 'data');
      cut.child.stdout.destroy();
      expect(await cut.exited).toMatchObject({ code: 0, stderr: '' });
    }
  });
});

describe.runIf(process.platform === 'linux')('on a terminal, run', () => {
  const start = (project) => project.start(['run', 'loop.yaml', '--id', 't'], { terminal: true });

  it('asks for approval with the exact arguments, asks again after nonsense, and goes on', async () => {
    const run = await start(await makeProject(GATED)).printed(/"expression": "6 \* 7".*Approve\? \[y\/n\]/s);
    run.type('perhaps\n');
    await run.printed(/Approve\? \[y\/n\].*Approve\? \[y\/n\]/s);
    run.type('y\n');
    const { code, stdout } = await run.exited;
    expect(code).toBe(0);
    expect(stdout).toMatch(/Observed: .*42/s);
    expect(stdout).not.toContain('"level":');
  });

  it("hands a typed answer to the role's question", async () => {
    const project = await makeProject({
      loop: withTools(['ask_human']),
      model: callsOnce('ask_human', { question: 'Which city?' }),
    });
    const run = await start(project).printed(/Which city\?.*Your answer/s);
    run.type('杭州\n');
    expect((await run.exited).stdout).toMatch(/Observed: .*杭州/s);
  });

  it('leaves the task waiting at Ctrl-D', async () => {
    const run = await start(await makeProject(GATED)).printed(/Approve\? \[/);
    run.type('\x04');
    expect((await run.exited).code).toBe(4);
  });

  it('goes on when the question is answered from elsewhere', async () => {
    const project = await makeProject(GATED);
    const run = await start(project).printed(/Approve\? \[/);
    await (await libraryIn(project)).answer('t', { approve: true });
    expect((await run.exited).code).toBe(0);
  });
});
