import { createHash } from 'node:crypto';
import { jetstream, jetstreamManager } from '@nats-io/jetstream';
import { Objm } from '@nats-io/obj';
import { afterAll, describe, expect, it } from 'vitest';
import { startNats } from '../../support/nats.js';
import { contract } from './contract.js';
import { client, count, follow, inbox, mail, serve, site, texts } from './harness.js';

const server = await startNats();
afterAll(server.stop);

contract(() => site(server.url));

const BIG = 'x'.repeat(1_500_000);
const sha256 = (text) => createHash('sha256').update(text).digest('hex');
const IN_AN_HOUR = () => Date.now() + 3_600_000;

async function withClient(variables) {
  const place = site(server.url, variables);
  const [bus, nc] = [await place.open(), await client(server.url)];
  const manager = await jetstreamManager(nc);
  const state = async (stream) => (await manager.streams.info(stream)).state;
  return { place, bus, nc, manager, state };
}

describe('other programs', () => {
  it('submit with a bare publish, which is stored until served', async () => {
    const { bus, nc, state } = await withClient({ LOOP_PREFIX: '' });
    nc.publish('loop.submit.demo', 'Tidy the README');
    await expect.poll(async () => (await state('LOOP_SUBMIT')).messages).toBe(1);
    const { got } = await serve(bus, { mailbox: { kind: 'submit', loop: 'demo' } });
    await expect.poll(() => texts(got)).toEqual(['Tidy the README']);
    await expect.poll(async () => (await state('LOOP_SUBMIT')).messages).toBe(0);
  });

  it("pull from a role's consumer by name, whose acknowledgement wait is the lease", async () => {
    const { place, bus, nc } = await withClient();
    await bus.declare(inbox('写'), 10_000);
    await Promise.all([bus.declare(inbox('写'), 7000), bus.send([mail('work', inbox('写'))])]);
    const consumer = await jetstream(nc).consumers.get(place.stream('inbox'), 'demo~=E5=86=99');
    expect((await consumer.info()).config.ack_wait).toBe(7e9);
    const message = await consumer.next();
    expect([message.subject, message.string()]).toEqual([`${place.prefix}.inbox.demo.=E5=86=99`, 'work']);
  });

  it('read a large value from the object store, and send one through it', async () => {
    const { place, bus, nc } = await withClient();
    const objects = await new Objm(nc).open(place.stream('blobs'));
    await Promise.all([bus.declare(inbox(), 10_000), bus.send([mail(BIG), mail(BIG)])]);
    const message = await (await jetstream(nc).consumers.get(place.stream('inbox'), 'demo~writer')).next();
    expect(message.string()).toBe(`{"v":1,"blob":"${sha256(BIG)}"}`);
    expect(sha256(await objects.getBlob(sha256(BIG)))).toBe(sha256(BIG));

    const blob = sha256(`${BIG}!`);
    await objects.putBlob({ name: blob }, Buffer.from(`${BIG}!`));
    await jetstream(nc).publish(`${place.prefix}.inbox.demo.supervisor`, `{"v": 1, "blob": "${blob}"}`);
    expect(await bus.sweepBlobs(IN_AN_HOUR(), new Set())).toBe(0);
    const { got } = await serve(bus, { mailbox: inbox('supervisor') });
    await expect.poll(() => texts(got).map(sha256)).toEqual([blob]);
  });
});

describe('the server is left tidy', () => {
  it("frees a large record's blob on erase, and a large message's in a sweep once it is acknowledged", async () => {
    const { place, bus, state } = await withClient();
    const blobs = () => state(`OBJ_${place.stream('blobs')}`);
    await bus.erase('t.a1', [await bus.append('t.a1', BIG, 0)]);
    expect((await blobs()).bytes).toBe(0);

    await bus.send([mail(BIG)]);
    await serve(bus);
    await expect.poll(async () => (await state(place.stream('inbox'))).messages).toBe(0);
    expect(await bus.sweepBlobs(IN_AN_HOUR(), new Set())).toBe(1);
    expect((await blobs()).bytes).toBe(0);
  });

  it('sweeps the chunks of an upload that was cut short', async () => {
    const { place, bus, nc, state } = await withClient();
    await jetstream(nc).publish(`$O.${place.stream('blobs')}.C.aa_cut-short`, 'half');
    await bus.putBlob('aa', Buffer.from('whole'));
    await bus.sweepBlobs(IN_AN_HOUR(), new Set(['aa']));
    expect((await state(`OBJ_${place.stream('blobs')}`)).messages).toBe(2);
    expect(String(await bus.getBlob('aa'))).toBe('whole');
  });

  it('keeps a blob while one of two equal records is left', async () => {
    const { bus } = await withClient();
    await bus.erase('t.a1', [await bus.append('t.a1', BIG, 0, [{ kind: 'log', journal: 't.a1', data: BIG }])]);
    expect(texts(await bus.read('t.a1')).map(sha256)).toEqual([sha256(BIG)]);
  });

  it('has no consumer left after 200 rounds of following and reading', async () => {
    const { place, bus, state } = await withClient();
    await bus.send(count(20).map((data) => ({ kind: 'log', journal: 't.a1', data })));
    for (const round of count(200)) {
      const stopping = new AbortController();
      for await (const { data } of await bus.follow('t', stopping.signal)) {
        if (data === '9' && round % 2) break;
        if (data === '9') stopping.abort();
      }
      await bus.read('t.a1');
    }
    await (await follow(bus, 't')).stop();
    // Sooner than they would expire by themselves.
    await expect.poll(async () => (await state(place.stream('log'))).consumer_count, { timeout: 10_000 }).toBe(0);
  });

  it('reads a long journal in a few requests', async () => {
    const { bus, nc } = await withClient();
    await bus.send(count(2000).map((data) => ({ kind: 'log', journal: 't.a1', data })));
    const requests = nc.subscribe('$JS.API.>', { callback() {} });
    await nc.flush();
    expect(texts(await bus.read('t.a1'))).toEqual(count(2000));
    await nc.flush();
    expect(requests.getReceived()).toBeGreaterThan(0);
    expect(requests.getReceived()).toBeLessThan(20);
  });
});

describe('what an operator deletes', () => {
  it('makes a consumer again, and goes on', async () => {
    const { place, bus, manager } = await withClient();
    const { got } = await serve(bus);
    await manager.consumers.delete(place.stream('inbox'), 'demo~writer');
    await bus.send([mail('after')]);
    await expect.poll(() => texts(got)).toEqual(['after']);
  });

  it('reports a mailbox whose stream is gone', async () => {
    const { place, bus, manager } = await withClient();
    const { closed } = await serve(bus);
    await manager.streams.delete(place.stream('inbox'));
    await expect(closed).rejects.toThrow(/stream not found/);
  });
});
