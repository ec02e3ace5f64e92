/** One process's connection to the in-memory bus. As on NATS, an append and each of its writes are separate requests. */
import { AsyncResource } from 'node:async_hooks';

/** `product` gives the runtime's own `RefusedError` and `checkName`. */
export function connect(broker, process, { RefusedError, checkName }) {
  const { world } = broker;
  const consumers = new Set();
  const inFlight = new Set();
  const closing = new AbortController();
  const request = (change) => process.request(change, RefusedError);

  async function tracked(action) {
    if (closing.signal.aborted) throw new RefusedError('The bus is closed.');
    const running = action();
    inFlight.add(running);
    return running.finally(() => inFlight.delete(running));
  }
  const ask = (change) => tracked(() => request(change));

  async function send(writes) {
    for (const write of writes) {
      await request(() => broker.write(write));
      if (world.strikes('duplicate')) await request(() => broker.write(write));
    }
  }

  async function consume(mailbox, options) {
    const { leaseMs, handle } = options;
    const queue = broker.queue(mailbox);
    let end;
    const closed = new Promise((resolve) => {
      end = resolve;
    });
    const endIfIdle = () => !queue.consumers.has(consumer) && consumer.held.size === 0 && end();
    const consumer = {
      process,
      get slots() {
        return options.slots;
      },
      leaseMs,
      held: new Set(),
      take(lease, delivery) {
        process.after(world.latency(), async () => {
          const settlement = await handle(delivery);
          await process.request(() => consumer.held.has(lease) && broker.settle(lease, settlement));
          endIfIdle();
        });
      },
      stop() {
        queue.consumers.delete(consumer);
        endIfIdle();
        return closed;
      },
    };
    consumers.add(consumer);
    await process.request(() => {
      queue.consumers.add(consumer);
      broker.deliver(queue);
    });
    return { stop: consumer.stop, refill: () => broker.deliver(queue), closed };
  }

  async function follow(taskId, given) {
    const signal = AbortSignal.any([given, closing.signal]);
    const isWanted = ({ journal }) => (taskId ? journal.startsWith(`${taskId}.`) : !journal.startsWith('~'));
    const unread = taskId ? broker.log.filter(isWanted) : [];
    let wake = () => {};
    const hear = (stored) => {
      if (isWanted(stored)) unread.push(stored);
      process.after(world.latency(), () => wake());
    };
    broker.followers.add(hear);
    signal.addEventListener('abort', () => broker.followers.delete(hear) && wake());
    return (async function* () {
      while (!signal.aborted) {
        if (unread.length > 0) yield unread.shift();
        else await new Promise((resolve) => (wake = resolve));
      }
    })();
  }

  return {
    defaultLeaseMs: 1000,
    append: (journal, data, after, then = []) =>
      tracked(async () => {
        const position = await request(() => broker.append(journal, data, after));
        if (position !== 'conflict') await send(then);
        return position;
      }),
    async read(journal, after = 0, limit = Number.POSITIVE_INFINITY) {
      checkName(journal);
      const isNew = ({ position }) => position > after;
      return ask(() => broker.records(journal).filter(isNew).slice(0, limit));
    },
    head: (journal) => ask(() => broker.head(journal)),
    follow,
    erase: (journal, positions) => ask(() => broker.erase(journal, positions)),
    send: (writes) => tracked(() => send(writes)),
    declare: async () => {},
    consume,
    isServed: (mailbox) => ask(() => [...broker.queue(mailbox).consumers].some((some) => some.process.isAlive)),
    queues: () => ask(() => broker.queues()),
    deadLetters: () => ask(() => [...broker.dead]),
    removeDeadLetters: (letters) =>
      ask(() => {
        broker.dead = broker.dead.filter((letter) => !letters.includes(letter));
      }),
    putBlob: (hash, bytes) => ask(() => void broker.blobs.set(hash, { bytes, at: world.now })),
    getBlob: (hash) => ask(() => broker.blobs.get(hash)?.bytes),
    sweepBlobs: (before, keep) =>
      ask(() => {
        const old = [...broker.blobs].filter(([hash, { at }]) => at < before && !keep.has(hash));
        for (const [hash] of old) broker.blobs.delete(hash);
        return old.length;
      }),
    hint: (subject, data) => broker.hint(subject, data),
    async listen(pattern, hear) {
      const listener = { pattern, process, hear: AsyncResource.bind(hear) };
      await process.request(() => broker.listeners.add(listener));
      return () => broker.listeners.delete(listener);
    },
    async close() {
      closing.abort();
      await Promise.allSettled(inFlight);
      for (const consumer of consumers) {
        consumer.stop();
        for (const lease of consumer.held) broker.settle(lease, { kind: 'retry', delayMs: 0 });
        await consumer.stop();
      }
    },
  };
}
