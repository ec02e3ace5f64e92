/** Drives examples/support-service over HTTP only. The model is scripted, and the shop is the example's stand-in. */
import { once } from 'node:events';
import { cpSync } from 'node:fs';
import { createServer, request } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, it, onTestFinished } from 'vitest';
import { announceSettled, createShop } from '../../../examples/support-service/shop.js';
import { callTool } from '../../../src/testing/index.ts';
import { buses, makeProject } from '../../support/cli.js';
import { httpClient } from '../../support/http.js';
import { textOf } from '../../support/runtime.js';

const TOKEN = 'a-token-for-the-test';
const TICKETS = Array.from({ length: 12 }, (_, n) => ({
  id: `ticket-${n}`,
  customer: `c${n}`,
  order: `O-${n}`,
  isBroken: n % 3 < 2,
}));
const [EDITED, REJECTED] = ['ticket-0', 'ticket-1'];
const BROKEN = TICKETS.filter(({ isBroken }) => isBroken);
const REFUNDED = BROKEN.filter(({ id }) => id !== REJECTED);
const centsFor = (id) => (id === EDITED ? 500 : 2400);

async function listen(server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

/** Whoever awaits `passed` is held until `open`. */
function gate() {
  let open;
  const passed = new Promise((resolve) => {
    open = resolve;
  });
  return { open, passed };
}

/** It takes each server in turn, dead ones too, and answers 502 for those. */
function loadBalancer(urls) {
  let turn = 0;
  return createServer((incoming, outgoing) => {
    const { method, headers } = incoming;
    const passed = request(new URL(incoming.url, urls[turn++ % urls.length]), { method, headers, agent: false });
    passed.on('error', () => (outgoing.headersSent ? outgoing.destroy() : outgoing.writeHead(502).end()));
    passed.on('response', (reply) => {
      reply.on('error', () => outgoing.destroy());
      reply.pipe(outgoing.writeHead(reply.statusCode, { 'content-type': reply.headers['content-type'] ?? '' }));
    });
    incoming.pipe(passed);
  });
}

function scriptedReply(request) {
  const text = textOf(request);
  const tools = (request.tools ?? []).map((tool) => tool.function.name);
  const results = request.messages.filter(({ role }) => role === 'tool').map(({ content }) => content);
  if (tools.includes('list_replies')) return results.length === 0 ? callTool('list_replies', {}) : 'The digest';
  if (!tools.includes('refund')) return text.includes('refund_settled') ? 'Your money is on its way.' : 'We looked.';
  if (results.length === 0) return callTool('list_orders', {});
  if (results.length > 1 || !text.includes('in pieces')) return 'Handled';
  return callTool('refund', { order: /O-\d+/.exec(results[0])[0], cents: 2400 });
}

describe.each(buses())('the support service, on $name', (bus) => {
  it('loses and repeats nothing through a rolling deploy and kill -9', { timeout: 240_000 }, async () => {
    const [modelGate, shopGate, urls] = [gate(), gate(), []];
    const balancer = await listen(loadBalancer(urls));
    const client = httpClient(balancer, TOKEN);
    let isOver = false;
    onTestFinished(() => {
      isOver = true;
    });
    async function untilTaken(method, ...args) {
      for (; !isOver; await sleep(25)) {
        const reply = await client[method](...args).catch(() => undefined);
        if (reply?.status < 500) return reply;
      }
    }
    const show = async (id) => (await untilTaken('get', `/tasks/${id}`)).body;
    const statuses = (tickets) => Promise.all(tickets.map(async ({ id }) => (await show(id)).status));
    const untilAll = (tickets, status) =>
      expect.poll(() => statuses(tickets), { interval: 250 }).toEqual(tickets.map(() => status));

    const shopCalls = [];
    const orders = TICKETS.map(({ order, customer }) => ({ order, customer, cents: 2400 }));
    async function onCreate(table, row, isNew) {
      shopCalls.push({ table, isNew, ...row });
      if (table === 'refunds') await shopGate.passed;
    }
    const made = (name) => shopCalls.filter(({ table, isNew }) => table === name && isNew);
    const project = await makeProject({
      bus,
      async model(request) {
        if (textOf(request).includes('Ticket ')) await modelGate.passed;
        return scriptedReply(request);
      },
      env: { LOOP_HTTP_TOKEN: TOKEN, SHOP_URL: await listen(createShop({ orders, onCreate })) },
    });
    const ticketCalls = () => project.model.requests.map(textOf).filter((text) => text.includes('Ticket '));
    cpSync('examples/support-service', project.folder, { recursive: true });
    project.write('digest.yaml', project.read('digest.yaml').replace('0 2 * * *', '"*/5 * * * * *"'));

    async function startServer() {
      const server = await project.serve(['--http', '0', '--drain', '2m']);
      const [, url] = /^ready: .*, at (\S+)$/m.exec(server.stderr);
      urls.push(url);
      return Object.assign(server, { readiness: async () => (await httpClient(url).get('/readyz')).status });
    }
    async function submit({ id, customer, isBroken }) {
      const goal = `Ticket ${id}: ${isBroken ? 'It came in pieces.' : 'Where is it?'}`;
      const task = { id, goal, options: { labels: { customer }, context: { customer } } };
      for (const _ of ['first', 'repeat']) expect((await untilTaken('post', '/tasks', task)).status).toBe(202);
    }
    async function followToEnd(id) {
      const seen = [];
      while (!isOver && seen.at(-1)?.message.type !== 'outcome') {
        try {
          for await (const event of await client.events(id, seen.at(-1)?.id)) seen.push(event);
        } catch {}
        await sleep(25);
      }
      return seen;
    }

    const startDigest = () => project.start(['serve', 'digest.yaml']).printed(/^ready: /m);
    const [a, b, ...digests] = await Promise.all([startServer(), startServer(), startDigest(), startDigest()]);
    await Promise.all(TICKETS.slice(0, 6).map(submit));
    const stream = followToEnd(EDITED);
    await expect.poll(ticketCalls).toHaveLength(6);

    // The deploy changes a prompt, while six calls to the model are in flight and more tickets come.
    project.write('loop.yaml', project.read('loop.yaml').replace('short, friendly', 'short, formal'));
    const c = await startServer();
    a.stop();
    const d = await startServer();
    b.stop();
    for (const old of [a, b]) await expect.poll(() => old.readiness().catch(() => 503)).toBe(503);
    await Promise.all(TICKETS.slice(6).map(submit));
    modelGate.open();
    for (const old of [a, b]) expect((await old.exited).code).toBe(0);

    await untilAll(BROKEN, 'waiting');
    expect(made('refunds')).toEqual([]);
    for (const { id, order } of BROKEN) {
      const [{ id: question, args }] = (await show(id)).questions;
      expect(args).toEqual({ order, cents: 2400 });
      const edit = id === EDITED && { args: { order, cents: centsFor(id) } };
      const decision = id === REJECTED ? { reject: true } : { approve: true, ...edit };
      expect((await untilTaken('post', `/tasks/${id}/answer`, { question, ...decision })).status).toBe(200);
    }
    const others = TICKETS.filter((ticket) => !REFUNDED.includes(ticket));
    await untilAll(others, 'succeeded');

    // Every server dies when the shop has paid and not yet said so. Some webhooks come before their waits.
    await expect.poll(() => made('refunds')).toHaveLength(REFUNDED.length);
    const announce = (refund) => announceSettled(balancer, TOKEN, refund);
    const [early, late] = [made('refunds').slice(0, 3), made('refunds').slice(3)];
    expect(await Promise.all(early.map(announce))).toEqual([200, 200, 200]);
    await Promise.all([c, d, digests[0]].map((server) => server.stop('SIGKILL')));
    const killedAt = Date.now();
    shopGate.open();
    urls.splice(0, 3);
    await startServer();
    await untilAll(
      late.map(({ ticket }) => ({ id: ticket })),
      'waiting',
    );
    expect(new Set(await Promise.all([...late, ...late, ...early].map(announce)))).toEqual(new Set([200]));
    await untilAll(TICKETS, 'succeeded');

    const byId = (rows) => Object.fromEntries(rows);
    expect(made('refunds')).toHaveLength(REFUNDED.length);
    expect(byId(made('refunds').map(({ ticket, cents }) => [ticket, cents]))).toEqual(
      byId(REFUNDED.map(({ id }) => [id, centsFor(id)])),
    );
    const replies = shopCalls.filter(({ table, to }) => table === 'emails' && to !== 'team');
    expect(replies).toHaveLength(TICKETS.length);
    expect(byId(replies.map(({ to, text }) => [to, text]))).toEqual(
      byId(
        TICKETS.map((each) => [each.customer, REFUNDED.includes(each) ? 'Your money is on its way.' : 'We looked.']),
      ),
    );
    // A look, an answer and a reply for each ticket, and one more step for a refund. No call was made twice.
    expect(ticketCalls()).toHaveLength(3 * TICKETS.length + BROKEN.length);
    expect(ticketCalls().filter((text) => text.includes('short, formal'))).toHaveLength(6);

    const events = await stream;
    expect(events.map(({ id }) => Number(id))).toEqual(events.map((_, index) => index + 1));
    expect(events.map(({ message }) => message)).toEqual(await project.messages(EDITED));

    const sent = () => made('emails').filter(({ to }) => to === 'team');
    await expect.poll(() => sent().some(({ at }) => at > killedAt)).toBe(true);
    const ticks = (await project.json(['list', '--label', 'schedule=nightly'])).map(({ task_id }) => task_id);
    const timesSent = () => ticks.map((id) => sent().filter(({ task }) => task === id).length);
    await expect.poll(timesSent).toEqual(ticks.map(() => 1));
    expect(await project.json(['dead'])).toEqual([]);
  });
});
