/** What every bus promises. `place` makes a fresh site for one test. */
import { AsyncLocalStorage } from 'node:async_hooks';
import { createHash, randomBytes } from 'node:crypto';
import { describe, expect, it } from 'vitest';
import { journals } from '../../../src/protocol/subjects.ts';
import { ACK, count, follow, gate, inbox, mail, never, serve, TIMERS, texts, timer } from './harness.js';

const J = journals.of('t1', 'supervisor');
const HUGE = '长'.repeat(700_000);
const sha256 = (bytes) => createHash('sha256').update(bytes).digest('hex');

async function appendAll(bus, journal, records) {
  const positions = [];
  for (const data of records) positions.push(await bus.append(journal, data, positions.at(-1) ?? 0));
  return positions;
}

/** Proves that nothing else is coming: mail is in order, so whatever was still queued would be delivered first. */
async function rest(bus, mailbox = inbox()) {
  const { got, stop } = await serve(bus, { mailbox });
  await bus.send([mailbox === TIMERS ? timer('last', Date.now(), 'last') : mail('last', mailbox)]);
  await expect.poll(() => texts(got)).toContain('last');
  await stop();
  return texts(got).filter((data) => data !== 'last');
}

export function journalContract(place) {
  describe('journals', () => {
    it('appends only at the head, and reads back in order from any position', async () => {
      const bus = await place().open();
      expect([await bus.head(J), await bus.read(J)]).toEqual([0, []]);
      const [a, b, c] = await appendAll(bus, J, ['a', 'b', 'c']);
      for (const stale of [0, a, c + 100]) expect(await bus.append(J, 'x', stale)).toBe('conflict');
      expect(await bus.head(J)).toBe(c);
      expect(await bus.read(J, a, 1)).toEqual([{ journal: J, position: b, data: 'b' }]);
      expect(texts(await bus.read(J))).toEqual(['a', 'b', 'c']);
      expect(await bus.read(J, c)).toEqual([]);
    });

    it('keeps apart journals whose names start alike or hold any character', async () => {
      const bus = await place().open();
      const names = ['t', 't1', 't.1', '*', '>', 'a b', '任'.repeat(66)].map((task) => journals.of(task, 'a1'));
      for (const name of names) await bus.append(name, name, 0);
      for (const name of names) expect(await bus.read(name)).toMatchObject([{ journal: name, data: name }]);
      await expect(bus.read(journals.of('x'.repeat(5000), 'a1'))).rejects.toThrow(/too long/);
    });

    it('reads a long journal that is mixed with others, whole and by pages', async () => {
      const bus = await place().open();
      const others = count(5).map((task) => appendAll(bus, `${task}.a1`, count(50)));
      const positions = await appendAll(bus, J, count(600));
      await Promise.all(others);
      expect(texts(await bus.read(J))).toEqual(count(600));
      expect(texts(await bus.read(J, positions[99], 40))).toEqual(count(140).slice(100));
    });

    it('lets exactly one of several writers win a compare-and-set, and makes only its writes', async () => {
      const site = place();
      const buses = await Promise.all(count(4).map(site.open));
      const winners = [];
      for (let head = 0; winners.length < 25; ) {
        const name = (index) => `${winners.length} by ${index}`;
        const results = await Promise.all(buses.map((bus, i) => bus.append(J, name(i), head, [mail(name(i))])));
        expect(results.filter((result) => result !== 'conflict')).toHaveLength(1);
        head = results.find((result) => result !== 'conflict');
        winners.push(name(results.indexOf(head)));
      }
      expect(texts(await buses[0].read(J))).toEqual(winners);
      expect(await rest(buses[0])).toEqual(winners);
    });

    it('fences a writer with a record that is added whatever the head is', async () => {
      const site = place();
      const [worker, supervisor] = [await site.open(), await site.open()];
      for (const task of count(15)) {
        const journal = journals.of(task, 'a1');
        const working = (async () => {
          for (let head = 0, step = 0; head !== 'conflict'; ) head = await worker.append(journal, `${step++}`, head);
        })();
        await supervisor.send([{ kind: 'log', journal, data: 'revoked' }]);
        await working;
        expect(texts(await worker.read(journal)).at(-1)).toBe('revoked');
      }
    });

    it('gives back any text as it was, in records, mail and dead letters', async () => {
      const bus = await place().open();
      const values = ['', '\0 😀\r\n', '\uFEFFmark', HUGE, 'x'.repeat(2 ** 20), `{"v":1,"blob":"${sha256(HUGE)}"}`];
      await appendAll(bus, J, values);
      await bus.send([...values.map((data) => mail(data)), ...values.map((data) => ({ kind: 'dead', data }))]);
      const { got } = await serve(bus, { slots: 1 });
      await expect.poll(() => got.length).toBe(values.length);
      for (const found of [texts(await bus.read(J)), texts(got), await bus.deadLetters()]) {
        expect(found.map(sha256)).toEqual(values.map(sha256));
      }
    });

    it("erases the named records, never another journal's, and can do so twice", async () => {
      const bus = await place().open();
      const [a, b] = await appendAll(bus, J, ['a', 'b']);
      const other = await bus.append('t2.a1', 'other', 0);
      const tombstone = await bus.append(J, 'tombstone', b);
      await Promise.all([bus.erase(J, [a, b, other]), bus.erase(J, [b, a])]);
      expect([texts(await bus.read(J)), texts(await bus.read('t2.a1'))]).toEqual([['tombstone'], ['other']]);
      expect(await bus.append(J, 'again', 0)).toBe('conflict');
      expect(await bus.append(J, 'next', tombstone)).toBeGreaterThan(tombstone);
    });

    it('follows one task from its start and all tasks from now, without the appends that lost', async () => {
      const site = place();
      const [reader, writer] = [await site.open(), await site.open()];
      const head = await writer.append(J, 'first', 0);
      await writer.append('t1.a1', 'second', 0);
      await writer.append('t10.a1', 'before', 0);
      const [one, all] = [await follow(reader, 't1'), await follow(reader)];
      await writer.append(J, 'lost', 0);
      await writer.send([{ kind: 'log', journal: journals.index, data: 'no task' }]);
      await writer.append('t10.a2', 'another', 0);
      await writer.append(J, 'third', head);
      await expect.poll(() => texts(one.got)).toEqual(['first', 'second', 'third']);
      await expect.poll(() => texts(all.got)).toEqual(['another', 'third']);
      await one.stop();
      await reader.close();
      await all.ended;
    });
  });
}

export function mailboxContract(place) {
  describe('mailboxes', () => {
    it('keeps mail until it is served, in order, and deletes what is acknowledged', async () => {
      const site = place();
      const sender = await site.open();
      await sender.send([...count(30).map((data) => mail(data)), mail('other', inbox('writer2'))]);
      await sender.close();
      const bus = await site.open();
      const { got, stop } = await serve(bus, { slots: 3 });
      await expect.poll(() => texts(got)).toEqual(count(30));
      await stop();
      expect(new Set(got.map(({ sequence }) => sequence)).size).toBe(30);
      expect(got.filter(({ count, storedAt }) => count !== 1 || Math.abs(Date.now() - storedAt) > 60_000)).toEqual([]);
      expect(await rest(bus)).toEqual([]);
    });

    it('has a queue of each kind for loops and roles of any name', async () => {
      const bus = await place().open();
      const loop = '审查 a.b%';
      const mailboxes = [
        inbox('submit', loop),
        inbox('写*', loop),
        { kind: 'submit', loop },
        { kind: 'control', loop },
      ];
      await bus.send(mailboxes.map((mailbox, index) => mail(`${index}`, mailbox)));
      for (const [index, mailbox] of mailboxes.entries()) expect(await rest(bus, mailbox)).toEqual([`${index}`]);
    });

    it('takes no more than its slots, and leaves the rest to others', async () => {
      const site = place();
      const [first, second] = [await site.open(), await site.open()];
      const busy = await serve(first, { slots: 2, handle: never });
      await first.send(count(10).map((data) => mail(data)));
      await expect.poll(() => busy.got.length).toBe(2);
      const free = await serve(second);
      await expect.poll(() => texts(free.got)).toEqual(count(10).slice(2));
      expect(texts(busy.got)).toEqual(['0', '1']);
    });

    it('does not hand a slow message, or those behind it, to a second worker', async () => {
      const site = place();
      const [first, second] = [await site.open(), await site.open()];
      const { passed, open } = gate();
      const options = { slots: 2, leaseMs: 1500, handle: () => passed };
      const workers = [await serve(first, options), await serve(second, { ...options, slots: 4 })];
      const all = () => workers.flatMap(({ got }) => texts(got)).sort();
      await first.send(count(4).map((data) => mail(data)));
      await expect.poll(all).toEqual(count(4));
      const twoLeasesOn = Date.now() + 3000;
      await expect.poll(Date.now).toBeGreaterThan(twoLeasesOn);
      open(ACK);
      await Promise.all(workers.map(({ stop }) => stop()));
      expect(all()).toEqual(count(4));
    });

    it('redelivers a retried message after its delay, and an abandoned one after its lease', async () => {
      const bus = await place().open();
      const settlements = [{ kind: 'retry', delayMs: 200 }, { kind: 'abandon' }, ACK];
      const { got } = await serve(bus, { leaseMs: 500, handle: ({ count }) => settlements[count - 1] });
      await bus.send([mail('a')]);
      await expect.poll(() => got.map(({ count }) => count)).toEqual([1, 2, 3]);
      expect(new Set(got.map(({ sequence }) => sequence)).size).toBe(1);
      expect(got[1].at - got[0].at).toBeGreaterThanOrEqual(195);
      expect(got[2].at - got[0].at).toBeGreaterThanOrEqual(690);
    });

    it.each(['SIGKILL', 'SIGSTOP'])("gives a message to another worker after its holder's %s", async (signal) => {
      const site = place();
      const bus = await site.open();
      await bus.send([mail('a')]);
      const holder = site.peer('hold', signal);
      await expect.poll(() => holder.said).toEqual(['a']);
      const { got } = await serve(bus, { leaseMs: 1000 });
      await expect.poll(() => got).toMatchObject([{ data: 'a', count: 2 }]);
    });

    it('stops taking mail on stop, and resolves when what it holds is settled', async () => {
      const bus = await place().open();
      const { passed, open } = gate();
      const { got, stop, closed } = await serve(bus, { handle: () => passed });
      await bus.send([mail('held')]);
      await expect.poll(() => got.length).toBe(1);
      let stopped = false;
      const stopping = stop().then(() => {
        stopped = true;
      });
      await bus.send([mail('later')]);
      expect(stopped).toBe(false);
      open(ACK);
      await Promise.all([stopping, closed]);
      expect([texts(got), await rest(bus)]).toEqual([['held'], ['later']]);
    });

    it('on close finishes its writes, hands back what it holds, and refuses more', async () => {
      const site = place();
      const bus = await site.open();
      const { got, closed } = await serve(bus, { handle: never });
      await bus.send([mail('held')]);
      await expect.poll(() => got.length).toBe(1);
      await Promise.all([bus.append(J, 'in flight', 0, [mail('sent', inbox('other'))]), bus.close(), closed]);
      await expect(bus.append(J, 'late', 0)).rejects.toThrow(/closed/);
      const next = await site.open();
      expect([texts(await next.read(J)), await rest(next, inbox('other'))]).toEqual([['in flight'], ['sent']]);
      const after = await serve(next);
      await expect.poll(() => texts(after.got)).toEqual(['held']);
    });

    it('knows whether a mailbox is served: by an idle worker, a full one, but not a dead one', async () => {
      const site = place();
      const bus = await site.open();
      await bus.declare(inbox(), 1000);
      expect([await bus.isServed(inbox()), await bus.isServed(inbox('unknown'))]).toEqual([false, false]);
      const holder = site.peer('hold');
      await expect.poll(() => bus.isServed(inbox())).toBe(true);
      await bus.send([mail('a')]);
      await expect.poll(() => holder.said).toContain('a');
      expect(await bus.isServed(inbox())).toBe(true);
      holder.signal('SIGKILL');
      await holder.exited;
      await expect.poll(() => bus.isServed(inbox())).toBe(false);
    });
  });

  describe('queues', () => {
    const bySize = async (bus) => (await bus.queues()).sort((a, b) => a.waiting - b.waiting);

    it('lists each mailbox that has mail or a consumer, with what waits and since when, but no timers', async () => {
      const bus = await place().open();
      expect(await bus.queues()).toEqual([]);
      const [typo, odd] = [{ kind: 'submit', loop: 'typo' }, inbox('写*', 'a.b')];
      await serve(bus);
      await serve(bus, { mailbox: TIMERS });
      const start = Date.now();
      await bus.send([mail('first', typo), mail('a', odd), timer('later', start + 60_000)]);
      const between = Date.now() + 1;
      await expect.poll(Date.now).toBeGreaterThan(between);
      await bus.send(count(500).map((data) => mail(data, typo)));
      const oldestAt = expect.toSatisfy((at) => at >= start && at <= between);
      expect(await bySize(bus)).toEqual([
        { mailbox: inbox(), waiting: 0, oldestAt: undefined },
        { mailbox: odd, waiting: 1, oldestAt },
        { mailbox: typo, waiting: 501, oldestAt },
      ]);
    });

    it('does not count the mail that a worker holds, until that worker dies', async () => {
      const site = place();
      const bus = await site.open();
      await bus.send([mail('held')]);
      const holder = site.peer('hold');
      await expect.poll(() => holder.said).toEqual(['held']);
      expect(await bus.queues()).toEqual([{ mailbox: inbox(), waiting: 0, oldestAt: undefined }]);
      const between = Date.now() + 1;
      await expect.poll(Date.now).toBeGreaterThan(between);
      await bus.send([mail('behind')]);
      expect(await bus.queues()).toMatchObject([{ waiting: 1, oldestAt: expect.toSatisfy((at) => at >= between) }]);
      holder.signal('SIGKILL');
      await holder.exited;
      const all = [{ waiting: 2, oldestAt: expect.toSatisfy((at) => at < between) }];
      await expect.poll(() => bus.queues()).toMatchObject(all);
    });
  });

  describe('dead letters', () => {
    it('removes the named ones, can do so twice, and keeps the order of the rest', async () => {
      const bus = await place().open();
      await bus.send(['a', HUGE, 'b', 'c'].map((data) => ({ kind: 'dead', data })));
      await Promise.all([bus.removeDeadLetters([HUGE, 'c', 'unknown']), bus.removeDeadLetters(['c'])]);
      expect(await bus.deadLetters()).toEqual(['a', 'b']);
      await bus.send([{ kind: 'dead', data: 'd' }]);
      expect(await bus.deadLetters()).toEqual(['a', 'b', 'd']);
    });
  });

  describe('timers', () => {
    it('fires each once and never early, whoever set it', async () => {
      const site = place();
      const setter = await site.open();
      const at = Date.now() + 500;
      await setter.send([timer('soon', at), timer('overdue', 1), timer('in years', at + 1e12)]);
      await setter.close();
      const { got } = await serve(await site.open(), { mailbox: TIMERS });
      await expect.poll(() => texts(got).sort()).toEqual(['overdue', 'soon']);
      expect(got.find(({ data }) => data === 'soon').at).toBeGreaterThanOrEqual(at);
      expect(got.map(({ count }) => count)).toEqual([1, 1]);
    });

    it("drops one task's timers, and keeps one that is set right after", async () => {
      const bus = await place().open();
      const at = Date.now() + 200;
      await bus.send([timer('a', at), timer('b', at), timer('other', at, 't2')]);
      await bus.send([{ kind: 'untimer', loop: 'demo', task: 't' }, timer('new', at + 200)]);
      const { got } = await serve(bus, { mailbox: TIMERS });
      await expect.poll(() => texts(got).sort()).toEqual(['new', 'other']);
    });

    it('is not blocked by 1,200 pending timers', async () => {
      const bus = await place().open();
      await bus.send(count(1200).map((task) => timer(task, Date.now() + 3_600_000, task)));
      expect(await rest(bus, TIMERS)).toEqual([]);
    });
  });
}

export function sideContract(place) {
  describe('blobs', () => {
    it('stores bytes of any size, also from several writers at once', async () => {
      const site = place();
      const buses = [await site.open(), await site.open()];
      expect(await buses[0].getBlob('00')).toBeUndefined();
      for (const bytes of [0, 10, 5_000_000].map((size) => randomBytes(size))) {
        await Promise.all(buses.map((bus) => bus.putBlob(sha256(bytes), bytes)));
        expect(sha256(await buses[1].getBlob(sha256(bytes)))).toBe(sha256(bytes));
      }
    });

    it('sweeps the old ones that are not kept or stored again', async () => {
      const bus = await place().open();
      const put = (hash) => bus.putBlob(hash, Buffer.from(hash));
      await Promise.all(['aa', 'bb', 'cc'].map(put));
      const before = Date.now() + 1;
      await expect.poll(Date.now).toBeGreaterThan(before);
      await Promise.all(['cc', 'dd'].map(put));
      expect(await bus.sweepBlobs(before, new Set(['bb']))).toBe(1);
      const left = await Promise.all(['aa', 'bb', 'cc', 'dd'].map(async (hash) => (await bus.getBlob(hash))?.length));
      expect(left).toEqual([undefined, 2, 2, 2]);
    });

    it('never sweeps the text of a record or of waiting mail', async () => {
      const bus = await place().open();
      await bus.append(J, `${HUGE}1`, 0, [mail(`${HUGE}2`)]);
      expect(await bus.sweepBlobs(Date.now() + 3_600_000, new Set())).toBe(0);
      const { got } = await serve(bus);
      await expect.poll(() => got.length).toBe(1);
      expect(texts([...(await bus.read(J)), ...got]).map(sha256)).toEqual([sha256(`${HUGE}1`), sha256(`${HUGE}2`)]);
    });
  });

  describe('hints', () => {
    it('reach the listeners of a subject or a pattern, until they stop', async () => {
      const bus = await place().open();
      const [one, all] = [[], []];
      bus.hint('outcome.t1', 'too early');
      const stop = await bus.listen('outcome.t1', (data) => one.push(data));
      await bus.listen('outcome.*', (data) => all.push(data));
      for (const subject of ['tokens.t1', 'outcome.t2', 'outcome.t1']) bus.hint(subject, subject);
      await expect.poll(() => [one, all]).toEqual([['outcome.t1'], ['outcome.t2', 'outcome.t1']]);
      stop();
      bus.hint('outcome.t1', 'after');
      await expect.poll(() => all).toContain('after');
      expect(one).toEqual(['outcome.t1']);
    });

    it("are heard in the listener's async context, and not the sender's or the opener's", async () => {
      const request = new AsyncLocalStorage();
      const bus = await request.run('opener', place().open);
      const heard = [];
      await request.run('listener', () => bus.listen('tokens.t1', () => heard.push(request.getStore())));
      request.run('sender', () => bus.hint('tokens.t1', 'text'));
      await expect.poll(() => heard).toEqual(['listener']);
    });

    it('cross between processes', async () => {
      const site = place();
      const bus = await site.open();
      const heard = [];
      await bus.listen('outcome.*', (data) => heard.push(data));
      const peer = site.peer('hint');
      await expect.poll(() => heard).toEqual(['from afar']);
      bus.hint('revoke.demo', 'stop');
      await expect.poll(() => peer.said).toEqual(['stop']);
    });
  });
}

export function contract(place) {
  journalContract(place);
  mailboxContract(place);
  sideContract(place);
}
