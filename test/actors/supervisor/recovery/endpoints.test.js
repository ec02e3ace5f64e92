import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { pino } from 'pino';
import { expect, it, onTestFinished, vi } from 'vitest';
import { openBus } from '../../../../src/runtime/bus/open.ts';
import { callTool, callTools, finalAnswer, scriptedModel } from '../../../../src/testing/index.ts';
import { delta } from '../../../support/model-server.js';
import { messagesOf, onBothBuses, payloadsOf, tempFolder } from '../../../support/runtime.js';
import {
  advice,
  always,
  decisionsOf,
  endpoint,
  failing,
  HELP,
  hang,
  httpError,
  mcpServer,
  PASS,
  reviewed,
  solo,
  T1,
  tool,
} from './harness.js';

const said = (action, more) => JSON.stringify({ thought: 'hm', action, ...more });
const joined = (pieces) => pieces.map(({ text }) => text).join('');

onBothBuses('endpoints, with scripted models over HTTP', (newWorld) => {
  it('journals the same messages in json mode as in tools mode, reflection included', async () => {
    const runtime = await newWorld().open();
    const scripts = {
      tools: [callTool('look', { n: 1 }), HELP, advice('retry'), finalAnswer('done'), PASS],
      json: [
        said('call_tool', { tool_name: 'look', tool_parameters: { n: 1 } }),
        said('need_reflection'),
        said('final_answer', { answer: { root_cause: 'ambiguous goal', strategy: 'retry' } }),
        `Sure:\n\`\`\`json\n${said('final_answer', { answer: 'done' })}\n\`\`\``,
        said('final_answer', { answer: { pass: true, findings: [] } }),
      ],
    };
    const journalOf = async (mode) => {
      const { config, requests } = await endpoint(scriptedModel(scripts[mode]), { mode });
      const outcome = await runtime.run(reviewed(config, config, { analyst: config, tools: [tool('look')] }), {
        id: mode,
      });
      expect(outcome).toMatchObject({ status: 'succeeded', output: 'done' });
      expect(requests.some(({ tools }) => tools)).toBe(mode === 'tools');
      const messages = await messagesOf(runtime, mode);
      return messages.map(({ id, type, payload }) => [id, type, payload.action, payload.calls, payload.answer]);
    };
    expect(await journalOf('json')).toEqual(await journalOf('tools'));
  });

  it("streams text to run, and to another process's tail, and journals the reply once", async () => {
    const world = newWorld();
    const [runtime, watcher] = [await world.open(), await world.open()];
    const [heard, watched] = [[], []];
    async function* chunks() {
      // Text is not stored, so it goes on until the watcher has surely begun to listen.
      while (watched.length === 0 || heard.length === 0) {
        const before = heard.length;
        yield delta({ content: 'la ' });
        await expect.poll(() => heard.length).toBeGreaterThan(before);
      }
      yield delta({ content: 'end' }, 'stop');
    }
    const server = await endpoint(() => ({ chunks: chunks() }), { stream: true });
    const watching = (async () => {
      for await (const _ of watcher.tail('t1', { onText: (text) => watched.push(text) }));
    })();
    const { output } = await runtime.run(solo(server.config), { ...T1, onText: (text) => heard.push(text) });
    await watching;

    expect(joined(heard)).toBe(output);
    expect(watched[0]).toMatchObject({ task_id: 't1', role: 'worker', step: 1, text: 'la ' });
    expect((await messagesOf(runtime, 't1')).map(({ type }) => type).join(' ')).toBe(
      'start transition assignment action result transition outcome',
    );
  });

  it.each([false, true])('aborts the request when another process cancels (stream: %s)', async (stream) => {
    const world = newWorld();
    const [runtime, user] = [await world.open(), await world.open()];
    let request;
    async function* chunks() {
      yield delta({ content: 'la' });
      await hang(request);
    }
    const server = await endpoint(
      (_, { signal }) => {
        request = signal;
        return stream ? { chunks: chunks() } : hang(signal);
      },
      { stream },
    );
    const running = runtime.run(solo(server.config), T1);
    await expect.poll(() => request).toBeDefined();
    await user.cancel('t1');

    expect(await running).toMatchObject({ status: 'cancelled' });
    await expect.poll(() => request.aborted).toBe(true);
    expect(server.requests).toHaveLength(1);
  });

  it('cancels a task in its back-off, and asks no more', async () => {
    const runtime = await newWorld().open();
    const server = await endpoint(() => httpError(429, 'later', { 'retry-after': '50' }));
    const running = runtime.run(solo(server.config), T1);
    await expect.poll(async () => (await runtime.show('t1')).reason).toContain('to try "worker" again');
    await runtime.cancel('t1');
    expect([(await running).status, server.requests.length]).toEqual(['cancelled', 1]);
  });

  it('holds max_concurrency for an endpoint, across tasks and aliases', async () => {
    const runtime = await newWorld().open();
    let [open, most] = [0, 0];
    const ids = ['a', 'b', 'c'];
    const assigned = async () => (await Promise.all(ids.map((id) => messagesOf(runtime, id, 'assignment')))).flat();
    const server = await endpoint(async () => {
      most = Math.max(most, ++open);
      await expect.poll(assigned).toHaveLength(6);
      await expect.poll(() => most).toBeGreaterThan(1);
      open -= 1;
      return 'done';
    });
    const loop = solo(
      { ...server.config, max_concurrency: 2 },
      {
        models: { same: server.config },
        roles: [{ name: 'other', model: 'same' }],
        loop: { stages: [['worker', 'other']] },
      },
    );
    await Promise.all(ids.map((id) => runtime.run(loop, { id })));
    expect([most, server.requests.length]).toEqual([2, 6]);
  });
});

onBothBuses('a secret', (newWorld) => {
  const KEY = 'sk-marker-5f0c1b7e9a';

  it('reaches no journal, data folder, dead letter, log or prompt, whoever echoes it', async () => {
    vi.stubEnv('PROVIDER_KEY', KEY);
    onTestFinished(() => vi.unstubAllEnvs());
    const world = newWorld();
    const options = world.options();
    const logged = [];
    const log = pino({ level: 'trace' }, { write: (line) => logged.push(line) });
    const runtime = await world.open({ ...options, log });
    const api_key_env = 'PROVIDER_KEY';
    const echoing = await endpoint((_, { headers }) => httpError(401, `bad key ${headers.authorization}`), {
      api_key_env,
      fallback: 'spare',
    });
    const calls = callTools(
      ['leak'],
      ['crash'],
      ['post_echo'],
      ['run_command', { command: 'echo $PROVIDER_KEY; echo $PROVIDER_KEY >&2; printf %s $PROVIDER_KEY | base64' }],
      ['ask_human', { question: 'Ready?' }],
    );
    const spare = await endpoint(scriptedModel([calls, 'done']), { api_key_env });
    const analyst = always(advice('abort'));
    const loop = solo(echoing.config, {
      analyst,
      models: { spare: spare.config },
      workspace: tempFolder({ 'a.txt': '' }),
      sandbox: { env: [api_key_env] },
      tools: [tool('leak', () => ({ [KEY]: KEY })), tool('crash', failing(`GET /?key=${KEY} failed`))],
      mcp: { post: mcpServer({ TOKEN: KEY }) },
      role: { tools: ['leak', 'crash', 'post.echo', 'run_command', 'ask_human'] },
      roles: [
        { name: 'command', command: ['sh', '-c', 'echo command $PROVIDER_KEY'] },
        { name: 'function', run: () => `function ${KEY}` },
        { name: 'validator', checks: [{ name: 'echo', run: 'echo check $PROVIDER_KEY; exit 1' }] },
      ],
      loop: { type: 'review', max_rounds: 1, stages: ['worker', 'command', 'function'] },
    });
    await runtime.submit(loop, { ...T1, goal: `Use ${KEY}`, input: { key: KEY } });
    await runtime.run(loop, T1);
    await runtime.answer('t1', { text: `yes, with ${KEY}` });
    const outcome = await runtime.run(loop, T1);
    await runtime.feedback('t1', `It ignored ${KEY}`);
    const bus = await openBus({ ...options, log });
    onTestFinished(() => bus.close());
    await runtime.serve(loop);
    await bus.send([
      { kind: 'mail', mailbox: { kind: 'inbox', loop: 'solo', role: 'supervisor' }, data: `junk ${KEY}` },
    ]);
    await expect.poll(() => bus.deadLetters()).toHaveLength(1);

    expect(await decisionsOf(runtime)).toEqual(['model_unavailable retry rules', 'task_end abort analyst']);
    const results = (await payloadsOf(runtime, 't1', 'observation')).map((result) => JSON.stringify(result));
    expect(results).toEqual(Array(5).fill(expect.stringContaining('[redacted]')));
    expect(outcome).toMatchObject({
      output: 'function [redacted]',
      verdicts: [{ checks: [{ output: expect.stringContaining('[redacted]') }] }],
    });
    const places = {
      outcome,
      journals: await messagesOf(runtime, 't1'),
      deadLetters: await bus.deadLetters(),
      logged,
      prompts: [echoing.requests, spare.requests, analyst.requests],
      files: readdirSync(options.data, { recursive: true, withFileTypes: true })
        .filter((entry) => entry.isFile())
        // The junk itself lay in a mailbox, and a store does not wipe the pages that it frees.
        .map((entry) => readFileSync(join(entry.parentPath, entry.name), 'latin1').replaceAll(`junk ${KEY}`, '')),
    };
    const forms = [KEY, btoa(KEY)];
    const leaks = Object.keys(places).filter((place) =>
      forms.some((form) => JSON.stringify(places[place]).includes(form)),
    );
    expect(leaks).toEqual([]);
  });
});
