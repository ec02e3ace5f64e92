import { once } from 'node:events';
import { request } from 'node:http';
import { expect, it } from 'vitest';
import { z } from 'zod';
import { serveHttp } from '../../src/index.ts';
import { MAX_REQUEST_BYTES } from '../../src/server/tasks.ts';
import { withFunction } from '../runtime/client/service.js';
import { collect } from '../support/http.js';
import { messagesOf, onBothBuses } from '../support/runtime.js';
import { heldRole, refundDesk, startService } from './harness.js';

const told = (status, words) => ({ status, body: { error: expect.stringMatching(words) } });

onBothBuses('the HTTP API, with a scripted model', (newWorld, bus) => {
  it('makes one task of a request that is sent many times to two servers, and runs its edited call once', async () => {
    const [world, { loop, paid }] = [newWorld(), refundDesk()];
    const [a, b] = [await startService(world, loop), await startService(world, loop)];
    const task = { id: 'order/7 é?', goal: 'Refund', options: { labels: { customer: 'acme' }, memory_scope: 'acme' } };
    const replies = await Promise.all([a, b, a, b].map(({ post }) => post('/tasks', task)));
    for (const reply of replies) expect(reply).toMatchObject({ status: 202, body: { task_id: task.id } });
    expect(await a.post('/tasks', { ...task, goal: 'Another' })).toMatchObject(told(409, /different goal/));
    const path = replies[0].headers.get('location');

    const { questions } = await a.runtime.wait(task.id);
    expect((await b.get(path)).body).toMatchObject({ status: 'waiting', labels: { customer: 'acme' }, questions });
    const answer = { question: questions[0].id, approve: true, args: { cents: 50 }, by: 'ada', text: null };
    expect(await b.post(`${path}/answer`, { approve: true, arguments: {} })).toMatchObject(told(400, /"arguments"/));
    expect(await b.post(`${path}/answer`, { decision: 'approve', approve: false })).toMatchObject(told(400, /contra/));
    expect((await b.post(`${path}/answer`, answer)).status).toBe(200);
    expect(await a.post(`${path}/answer`, answer)).toMatchObject(told(409, /by ada/));
    await a.runtime.wait(task.id);
    expect(await b.post('/tasks', task)).toMatchObject({ status: 202, body: { status: 'succeeded' } });
    expect(paid).toEqual([50]);
    expect(await a.runtime.list()).toHaveLength(1);
  });

  it('resumes a stream of events on another server, past an outcome that was not the end', async () => {
    const world = newWorld();
    const { started, run } = heldRole();
    const loop = withFunction(async (...args) => (await run(...args))(), { limits: { max_retries: 0 } });
    const [a, b] = [await startService(world, loop), await startService(world, loop, { roles: ['supervisor'] })];
    await a.post('/tasks', { id: 't', goal: 'Go' });
    const head = await collect(await a.events('t'), ({ message }) => message.type === 'assignment');
    const failing = await b.events('t', head.at(-1).id);
    await expect.poll(() => started).toHaveLength(1);
    started[0].finish(() => Promise.reject(new Error('Broken')));
    const middle = await collect(failing);
    expect(middle.at(-1).message).toMatchObject({ type: 'outcome', payload: { status: 'failed' } });

    await a.runtime.retry('t');
    const whole = collect(await b.events('t'));
    await expect.poll(() => started).toHaveLength(2);
    started[1].finish(() => 'Done');
    const all = await whole;
    expect(all.map(({ message }) => message)).toEqual(await messagesOf(a.runtime, 't'));
    expect([...head, ...middle, ...(await collect(await a.events('t', middle.at(-1).id)))]).toEqual(all);
    expect((await a.get('/tasks/t/events', { 'last-event-id': all.at(-1).id })).status).toBe(204);
    expect(await a.get('/tasks/t/events', { 'last-event-id': 'soon' })).toMatchObject(told(400, /Last-Event-ID/));
  });

  it("passes a signal on to a child's wait, and gives the child's outcome", async () => {
    const child = withFunction(({ context }) => context.signals[0].input, {
      name: 'returns',
      loop: {
        type: 'machine',
        initial: 'parcel',
        states: { parcel: { wait: 'returned', next: 'reply' }, reply: { role: 'clerk', next: 'done' } },
      },
    });
    const loop = withFunction(undefined, { roles: [{ name: 'returns', loop: child }] });
    const { get, post, runtime } = await startService(newWorld(), loop);
    await post('/tasks', { id: 't', goal: 'Go' });
    await runtime.wait('t');
    expect(await post('/tasks/t/signal', { input: 1 })).toMatchObject(told(400, /"name"/));
    expect(await post('/tasks/t/signal', { name: 'lost' })).toMatchObject(told(409, /lost/));
    const signal = '{"name": "returned", "key": "evt_1", "input": {"parcel": 1834567890123456789}}';
    expect((await post('/tasks/t/signal', signal)).status).toBe(200);
    await expect.poll(() => get('/tasks/t')).toMatchObject({ body: { output: { parcel: '1834567890123456789' } } });
    expect((await post('/tasks/t/signal', signal)).status).toBe(200);
    expect((await get('/tasks/t~a1')).body).toMatchObject({ loop: 'returns', parent: 't', status: 'succeeded' });
    expect((await get('/metrics')).body).toContain('loopwright_queue_workers{loop="returns",role="clerk"} 1');
  });

  it("cancels, and gives neither an erased task nor another loop's", async () => {
    const { loop } = refundDesk();
    const { get, post, events, runtime } = await startService(newWorld(), loop);
    await post('/tasks', { id: 't', goal: 'Zanzibar' });
    await runtime.wait('t');
    expect(await post('/tasks/t/cancel')).toMatchObject({ status: 200, body: { status: 'cancelled' } });
    expect((await collect(await events('t'))).at(-1).message.payload.status).toBe('cancelled');
    await runtime.erase('t');
    await runtime.submit(
      withFunction(() => 'Done', { name: 'payroll' }),
      { id: 'theirs', goal: 'Pay' },
    );
    for (const id of ['t', 'theirs', 'nothing']) {
      const replies = [await get(`/tasks/${id}`), await get(`/tasks/${id}/events`), await post(`/tasks/${id}/cancel`)];
      expect(replies.map(({ status }) => status)).toEqual([404, 404, 404]);
    }
    for (const id of ['t', 'theirs', 'nothing'])
      expect((await get(`/tasks/${id}`)).body.error).toBe(`The loop "desk" has no task "${id}".`);
    expect((await runtime.show('theirs')).status).toBe('queued');
  });

  it('is not ready while it drains, finishes its work, takes new tasks meanwhile, and then ends its streams', async () => {
    const { started, run } = heldRole();
    const { get, post, events, stop, runtime } = await startService(newWorld(), withFunction(run));
    expect(await get('/readyz')).toMatchObject({ status: 200, body: { status: 'ready' } });
    await post('/tasks', { id: 'held', goal: 'Go' });
    await expect.poll(() => started).toHaveLength(1);
    await expect(stop({ drain: 'soon' })).rejects.toThrow('duration');

    const stopped = stop();
    expect(await get('/readyz')).toMatchObject({ status: 503, body: { status: 'draining' } });
    expect((await get('/healthz')).status).toBe(200);
    expect((await post('/tasks', { id: 'late', goal: 'Go' })).status).toBe(202);
    const stream = collect(await events('late'));
    started[0].finish('Done');
    await stopped;
    expect((await stream).map(({ message }) => message.type)).not.toContain('outcome');
    await expect(get('/healthz')).rejects.toThrow();
    expect(await messagesOf(runtime, 'held', 'action')).toMatchObject([{ payload: { answer: 'Done' } }]);
    expect(started).toHaveLength(1);
  });

  it('gives Prometheus the depth and age of each queue, and what it has done', async () => {
    const [world, { loop }] = [newWorld(), refundDesk()];
    const { get, post, runtime } = await startService(world, loop, { roles: ['supervisor'] });
    async function scrape() {
      const { body, headers } = await get('/metrics');
      expect(headers.get('content-type')).toMatch(/^text\/plain; version=0\.0\.4/);
      return Object.fromEntries([...body.matchAll(/^loopwright_(\S+) (\S+)$/gm)].map(([, key, n]) => [key, Number(n)]));
    }
    for (const id of ['a', 'b']) await post('/tasks', { id, goal: 'Refund' });
    await expect.poll(() => runtime.list({ status: 'running' })).toHaveLength(2);
    const before = await scrape();
    expect(before).toMatchObject({
      'queue_depth{loop="desk",role="clerk"}': 2,
      'queue_workers{loop="desk",role="clerk"}': 0,
      'queue_workers{loop="desk",role="supervisor"}': 1,
      'tasks_total{loop="desk",status="succeeded"}': 0,
    });
    expect(before['queue_oldest_age_seconds{loop="desk",role="clerk"}']).toBeGreaterThan(0);

    await runtime.serve(loop, { roles: ['clerk'], concurrency: 3 });
    for (const id of ['a', 'b']) await runtime.wait(id);
    await post('/tasks/a/answer', { decision: 'approve' });
    const { usage } = await runtime.wait('a');
    const spent = usage.input_tokens + (await runtime.show('b')).usage.input_tokens;
    expect(await scrape()).toMatchObject({
      'queue_depth{loop="desk",role="clerk"}': 0,
      'slots{loop="desk"}': 3,
      'tasks_total{loop="desk",status="succeeded"}': 1,
      'questions_total{kind="approval"}': 2,
      'model_calls_total{role="clerk"}': 3,
      'tokens_total{role="clerk",direction="input"}': spent,
      'tool_calls_total{tool="refund",status="success"}': 1,
    });
  });

  if (bus !== 'local') return;

  it('refuses a wrong token and a foreign origin on every route, and lets probes in', async () => {
    const { get, post, runtime } = await startService(newWorld(), refundDesk().loop, { token: 'sesame' });
    const tries = (headers) => [
      ...['/metrics', '/tasks/t', '/tasks/t/events', '/tasks/t?token=sesame'].map((path) => get(path, headers)),
      ...['/tasks', '/tasks/t/answer', '/tasks/t/cancel', '/tasks/t/signal', '/mcp'].map((path) =>
        post(path, { goal: 'Go' }, headers),
      ),
    ];
    const statuses = async (headers) => new Set((await Promise.all(tries(headers))).map(({ status }) => status));
    for (const authorization of ['', 'Bearer', 'Bearer sesam', 'sesame'])
      expect(await statuses({ authorization })).toEqual(new Set([401]));
    for (const origin of ['http://other.test', 'null']) expect(await statuses({ origin })).toEqual(new Set([403]));
    for (const path of ['/healthz', '/readyz']) expect((await get(path, { authorization: '' })).status).toBe(200);
    expect(await runtime.list()).toEqual([]);
  });

  it('without a token, listens only on loopback and answers only to its names', async () => {
    const { loop } = refundDesk();
    const { url, runtime } = await startService(newWorld(), loop);
    const [reply] = await once(request(`${url}metrics`, { headers: { host: 'other.test' } }).end(), 'response');
    expect(reply.resume().statusCode).toBe(403);
    await expect(serveHttp(runtime, loop, { port: 0, host: '0.0.0.0' })).rejects.toThrow('LOOP_HTTP_TOKEN');
    await expect(serveHttp(runtime, loop, { port: Number(new URL(url).port) })).rejects.toThrow('another port');
    await expect(serveHttp(runtime, loop, { port: 0, tokn: 'sesame' })).rejects.toThrow('tokn');
  });

  it('says what is wrong with a request, and keeps nothing of it', async () => {
    const loop = withFunction(({ input }) => input, { input: z.object({ order: z.string() }) });
    const { get, post, runtime } = await startService(newWorld(), loop);
    const good = { goal: 'Go', input: { order: 'o7' } };
    const line = JSON.stringify(good);
    for (const [body, words] of [
      ['{"goal": ', /not valid JSON/],
      ['', /empty/],
      [`${line}\n${line}`, /one task/],
      [{ ...good, labels: {} }, /labels/],
      [{ ...good, options: { priority: 'urgent' } }, /priority/],
      [{ goal: 'Go', input: { order: 7 } }, /does not fit/],
    ])
      expect(await post('/tasks', body)).toMatchObject(told(400, words));
    for (const [body, words] of [
      ['', /^The request is empty\. Send one task in a request/],
      ['{\n"goal": ', /^The request is not valid JSON\. Send one task in a request/],
      [new Blob([Uint8Array.of(0x7b, 0xff)]).stream(), /^The request is not UTF-8 text\.$/],
      ['7', /^The request must be a map/],
      [{ ...good, gaol: 'Go' }, /^The request has unknown key "gaol"/],
      [{ ...good, goal: ' ' }, /^The goal is empty\.$/],
    ])
      expect(await post('/tasks', body)).toMatchObject(told(400, words));
    expect(await post('/tasks', line, { 'content-type': 'text/plain' })).toMatchObject(told(415, /JSON/));
    const large = JSON.stringify({ goal: 'Go', input: { order: 'x'.repeat(MAX_REQUEST_BYTES) } });
    for (const path of ['/tasks', '/mcp'])
      for (const body of [large, new Blob([large]).stream()])
        expect(await post(path, body)).toMatchObject(told(413, /at most/));
    expect(await get('/tasks')).toMatchObject(told(405, /POST/));
    expect(await get('/other')).toMatchObject(told(404, /route/));
    expect(await runtime.list()).toEqual([]);

    const { body } = await post('/tasks', new Blob([`\uFEFF${JSON.stringify(good, null, 2)}\r\n`]).stream());
    expect((await runtime.wait(body.task_id)).output).toEqual(good.input);
  });
});
