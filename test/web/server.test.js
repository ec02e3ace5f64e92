import { once } from 'node:events';
import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import { describe, expect, it, onTestFinished } from 'vitest';
import { openRuntime } from '../../src/index.ts';
import { BOUNDS } from '../../src/protocol/bounds.ts';
import { callTool, scriptedModel } from '../../src/testing/index.ts';
import { makeProject } from '../support/cli.js';
import { libraryIn } from '../support/library.js';
import { tempFolder } from '../support/runtime.js';
import { mailer, startPage } from './harness.js';

/** `fetch` would not let a test set Host. */
async function ask({ url }, path, { body, ...headers } = {}) {
  const sent = request(new URL(path, url), { method: body === undefined ? 'GET' : 'POST', headers, agent: false });
  const [response] = await once(sent.end(body), 'response');
  return { status: response.statusCode, headers: response.headers, text: await text(response) };
}

const post = (page, act, headers) =>
  ask(page, '/api/act', { 'content-type': 'application/json', body: JSON.stringify(act), ...headers });

async function withWaitingTask(more) {
  const options = { data: tempFolder(), env: { LOG_LEVEL: 'silent' } };
  const runtime = await openRuntime(options);
  onTestFinished(() => runtime.close());
  const { questions } = await runtime.run(mailer().loop, { id: 't1' });
  const approval = { task: 't1', act: 'answer', question: questions[0].id, approve: true };
  return { runtime, approval, page: await startPage(options, more) };
}

describe("the page's server", () => {
  it('listens on loopback, and answers only to its names', async () => {
    const { page } = await withWaitingTask();
    expect(page.url).toMatch(/^http:\/\/127\.0\.0\.1:\d+\/$/);
    for (const host of ['localhost:9', '127.0.0.1', '[::1]:9'])
      expect((await ask(page, '/api/tasks', { host })).status).toBe(200);
    for (const host of ['other.test', 'localhost.other.test', '127.0.0.1.other.test'])
      for (const path of ['/', '/api/tasks', '/api/feed?task=t1'])
        expect((await ask(page, path, { host })).status).toBe(403);
  });

  it('lets no other site read or answer, not even one on another port of this machine', async () => {
    const { page, runtime, approval } = await withWaitingTask();
    for (const origin of ['http://other.test', 'http://127.0.0.1:9', 'null'])
      expect((await post(page, approval, { origin })).status).toBe(403);
    expect((await post(page, approval, { 'content-type': 'text/plain' })).status).toBe(415);
    expect((await ask(page, '/api/inbox', { 'sec-fetch-site': 'cross-site' })).status).toBe(403);
    expect((await runtime.show('t1')).status).toBe('waiting');

    expect((await ask(page, '/tasks/t1', { 'sec-fetch-site': 'cross-site' })).status).toBe(200);
    expect((await post(page, approval, { origin: new URL(page.url).origin })).status).toBe(200);
  });

  it('with a token, wants it for everything, and gives a cookie for it', async () => {
    const { page, approval } = await withWaitingTask({ token: 'sesame' });
    for (const path of ['/', '/?token=wrong', '/api/tasks', '/api/feed?task=t1', '/assets/main.js'])
      expect((await ask(page, path)).status).toBe(401);
    expect((await post(page, approval, { authorization: 'Bearer wrong' })).status).toBe(401);

    const [given] = (await ask(page, '/?token=sesame')).headers['set-cookie'];
    expect(given).toMatch(/HttpOnly/);
    expect(given).not.toContain('sesame');
    const [cookie] = given.split(';');
    expect((await ask(page, '/api/tasks', { cookie, host: 'build.test' })).status).toBe(200);
    expect((await ask(page, '/api/tasks', { authorization: 'Bearer sesame' })).status).toBe(200);
    expect((await post(page, approval, { cookie, origin: 'http://other.test' })).status).toBe(403);
  });

  it('takes a base64 token in the address, pasted as it is or encoded', async () => {
    const token = 'ab+c/d==';
    const { page } = await withWaitingTask({ token });
    for (const given of [token, encodeURIComponent(token)])
      expect((await ask(page, `/?token=${given}`)).status).toBe(200);
    expect((await ask(page, '/?token=abc/d==')).status).toBe(401);
  });

  it('forbids inline code and framing, and serves no file but its own assets', async () => {
    const { page } = await withWaitingTask();
    const policy = (await ask(page, '/')).headers['content-security-policy'];
    expect(policy).toMatch(/default-src 'none'.*frame-ancestors 'none'/);
    expect(policy).not.toMatch(/unsafe|http|\*/);
    for (const path of ['/assets/..%2Fserver.js', '/server.js', '/api/constructor'])
      expect((await ask(page, path)).status).toBe(404);
  });

  it('says what is wrong with a bad call, and which answer stands', async () => {
    const { page, approval } = await withWaitingTask();
    const told = (status, words) => ({ status, text: expect.stringMatching(words) });
    expect(await ask(page, '/api/tasks?since=soon')).toMatchObject(told(400, /duration/));
    expect(await ask(page, '/api/diff?task=t1&from=--help&to=x')).toMatchObject(told(400, /hash/));
    expect(await post(page, { task: 'nope', act: 'cancel' })).toMatchObject(told(400, /no task "nope"/));
    expect(await post(page, { task: 't1', act: 'fork', at: 's1' })).toMatchObject(told(409, /loopwright ui FILE/));
    expect(await post(page, {}, { 'content-length': BOUNDS.inputBytes + 1 })).toMatchObject(told(413, /at most/));
    await post(page, approval);
    expect(await post(page, approval)).toMatchObject(told(409, /already approved by ada/));
  });
});

describe('loopwright ui', () => {
  it('prints its address, says so when the port is taken, and stops at SIGTERM', async () => {
    const project = await makeProject();
    const ui = await project.start(['ui', '--port', '0']).printed(/^ready: /m);
    await expect.poll(() => ui.stdout).toMatch(/^http:\/\/127\.0\.0\.1:\d+\/\n$/);
    const url = ui.stdout.trim();
    expect((await ask({ url }, '/assets/main.js')).status).toBe(200);

    const second = await project.run(['ui', '--port', new URL(url).port]);
    expect(second).toMatchObject({ code: 1, stderr: expect.stringContaining('Choose another port') });
    expect((await ui.stop()).code).toBe(0);
  });

  it("forks with the loop file's prompts as they are now, and runs the fork", async () => {
    const loop = (prompt) => ({
      task: 'Greet',
      roles: [{ name: 'writer', model: 'small', prompt }],
      loop: { type: 'pipeline' },
    });
    const model = (request) => (JSON.stringify(request).includes('in French') ? 'Bonjour' : 'Hello');
    const project = await makeProject({ loop: loop('Write in English'), model });
    const ui = project.start(['ui', 'loop.yaml', '--port', '0']);
    expect((await project.json(['run', 'loop.yaml', '--id', 't1'])).output).toBe('Hello');
    const [, url] = /^ready: (.*)/m.exec((await ui.printed(/^ready: /m)).stderr);

    project.write('loop.yaml', loop('Write in French'));
    const { task_id } = JSON.parse((await post({ url }, { task: 't1', act: 'fork', at: 'a1' })).text);
    const library = await libraryIn(project);
    await expect.poll(() => library.show(task_id)).toMatchObject({ output: 'Bonjour' });
  });

  it("forks with the loop file's other settings as they are now, too", async () => {
    const loop = (temperature, approvals) => ({
      task: 'Add',
      models: { small: { params: { temperature } } },
      roles: [{ name: 'adder', model: 'small', tools: ['calculate'] }],
      approvals,
      loop: { type: 'pipeline' },
    });
    const model = scriptedModel([callTool('calculate', { expression: '1+1' }), 'Two'], { per: 'assignment' });
    const project = await makeProject({ loop: loop(0, {}), model });
    const ui = project.start(['ui', 'loop.yaml', '--port', '0']);
    await project.run(['run', 'loop.yaml', '--id', 't1']);
    const [, url] = /^ready: (.*)/m.exec((await ui.printed(/^ready: /m)).stderr);

    project.write('loop.yaml', loop(1, { require: ['calculate'] }));
    const { task_id } = JSON.parse((await post({ url }, { task: 't1', act: 'fork', at: 'a1' })).text);
    const library = await libraryIn(project);
    await expect.poll(() => library.show(task_id)).toMatchObject({ status: 'waiting' });
    expect(model.requests.map(({ temperature }) => temperature)).toEqual([0, 0, 1]);
  });

  it('refuses to listen beyond loopback without a token', async () => {
    const { code, stderr } = await (await makeProject()).run(['ui', '--host', '0.0.0.0', '--port', '0']);
    expect([code, stderr]).toEqual([2, expect.stringContaining('--token')]);
  });
});
