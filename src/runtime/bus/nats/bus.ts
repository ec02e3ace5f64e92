/** The bus on NATS JetStream, for many machines and other languages. */

import { AsyncResource } from 'node:async_hooks';
import type { Logger } from 'pino';
import { RefusedError } from '../../../protocol/errors.ts';
import type { Bus } from '../bus.ts';
import { checkName, LEASE_MS } from '../limits.ts';
import { connectJetStream, textOf } from './client.ts';
import { NatsConsumer } from './consumer.ts';
import { declare, isServed } from './durable.ts';
import { Forbidden } from './errors.ts';
import { Journals } from './journals.ts';
import { readOneByOne, readRange, removeAll } from './messages.ts';
import { Objects } from './objects.ts';
import { Payloads } from './payloads.ts';
import { listQueues } from './queues.ts';
import { sender } from './send.ts';
import { readSettings } from './settings.ts';
import { dropSpentMail } from './spent-mail.ts';
import { streamState } from './stream-api.ts';
import { ensureStreams } from './streams.ts';

export async function openNatsBus(urls: string, env: Record<string, string | undefined>, log: Logger): Promise<Bus> {
  const settings = readSettings(urls, env);
  const js = await connectJetStream(settings, log);
  const replicas = await ensureStreams(js, settings.replicas).catch(async (error) => {
    await js.close();
    throw error;
  });
  const { names } = js;
  const objects = new Objects(js);
  const payloads = new Payloads(js, objects);
  const journals = new Journals(js, payloads, replicas > 1);
  const send = sender(js, payloads, journals);
  const consumers = new Set<NatsConsumer>();
  const inFlight = new Set<Promise<unknown>>();
  const closing = new AbortController();
  let closed: Promise<void> | undefined;

  /** Runs an action that `close` waits for. */
  async function tracked<T>(action: () => Promise<T>): Promise<T> {
    if (closed) throw new RefusedError('The bus is closed.');
    const running = action();
    inFlight.add(running);
    try {
      return await running;
    } finally {
      inFlight.delete(running);
    }
  }

  async function readDeadLetters(): Promise<{ sequence: number; data: string }[]> {
    const letters = [];
    const target = names.streamSubject('dead');
    // nats-server 2.9 finds no last message of a subject once the newest has been deleted.
    const { last_seq } = await streamState(js, target.stream);
    for await (const { sequence, bytes } of readRange(js, target, 0, last_seq)) {
      letters.push({ sequence, data: await payloads.unpack(bytes) });
    }
    return letters;
  }

  async function close(): Promise<void> {
    closing.abort();
    js.stopRetrying();
    await Promise.allSettled(inFlight);
    await Promise.all([...consumers].map((consumer) => consumer.abort()));
    await js.close();
  }

  return {
    defaultLeaseMs: replicas > 1 ? LEASE_MS.replicated : LEASE_MS.plain,

    append: (journal, data, after, then) =>
      tracked(async () => {
        const position = await journals.append(journal, data, after);
        if (position !== 'conflict' && then?.length) await send(then);
        return position;
      }),
    read: (journal, after = 0, limit = Infinity) => tracked(() => journals.read(journal, after, limit)),
    head: (journal) => tracked(() => journals.head(journal)),
    follow: (taskId, signal) => tracked(() => journals.follow(taskId, AbortSignal.any([signal, closing.signal]))),
    erase: (journal, positions, options) => tracked(() => journals.erase(journal, positions, options?.overwrite)),

    send: (writes) => tracked(() => send(writes)),
    declare: (mailbox, leaseMs) => tracked(() => declare(js, names.consumer(mailbox), leaseMs)),
    consume: (mailbox, options) =>
      tracked(async () => {
        const durable = names.consumer(mailbox);
        await declare(js, durable, options.leaseMs);
        const consumer = new NatsConsumer(js, payloads, durable, options);
        const forget = () => consumers.delete(consumer);
        consumers.add(consumer);
        consumer.closed.then(forget, forget);
        return consumer;
      }),
    isServed: (mailbox) => tracked(() => isServed(js, names.consumer(mailbox))),
    queues: () => tracked(() => listQueues(js)),
    removeMail: (mailbox, matches) =>
      tracked(async () => {
        const target = names.mailbox(mailbox);
        const found = [];
        for await (const { sequence, bytes } of readOneByOne(js, target))
          if (matches(await payloads.unpack(bytes))) found.push({ sequence });
        await removeAll(js, target.stream, found, true);
      }),
    dropSpentMail: () => tracked(() => dropSpentMail(js)),

    deadLetters: () => tracked(async () => (await readDeadLetters()).map(({ data }) => data)),
    removeDeadLetters: (letters) =>
      tracked(async () => {
        const unwanted = new Set(letters);
        const found = (await readDeadLetters()).filter(({ data }) => unwanted.has(data));
        await removeAll(js, names.streamSubject('dead').stream, found, true);
      }),

    putBlob: (hash, bytes) => tracked(() => objects.put(hash, bytes)),
    getBlob: (hash) => tracked(() => objects.get(hash)),
    sweepBlobs: (before, keep, options) => tracked(() => payloads.sweep(before, keep, options?.overwrite)),

    hint(subject, data) {
      const bytes = Buffer.from(data);
      if (bytes.length <= js.maxDataBytes) js.publish(names.subject(checkName(subject)), bytes);
    },
    listen: (subject, hear) =>
      tracked(async () => {
        const pattern = names.subject(checkName(subject));
        const hearInContext = AsyncResource.bind(hear);
        const subscription = js.connection.subscribe(pattern, {
          callback: (forbidden, message) => {
            if (!forbidden) hearInContext(textOf(message.data));
          },
        });
        await js.flush();
        if (subscription.isClosed()) throw new Forbidden('subscription', pattern);
        return () => subscription.unsubscribe();
      }),

    close: () => (closed ??= close()),
  };
}
