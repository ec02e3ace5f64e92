/** The local bus: one LMDB store that the processes of one machine share. */
import { AsyncResource } from 'node:async_hooks';
import { join } from 'node:path';
import type { Logger } from 'pino';
import { RefusedError } from '../../../protocol/errors.ts';
import { encodeToken, mailboxSubject } from '../../../protocol/subjects.ts';
import type { Bus, Outgoing } from '../bus.ts';
import { checkName, LEASE_MS } from '../limits.ts';
import { mailboxOf } from '../subjects.ts';
import { Blobs } from './blobs.ts';
import { type Commit, Commits } from './commits.ts';
import { LocalConsumer } from './consumer.ts';
import { DeadLetters } from './dead-letters.ts';
import { Hints } from './hints.ts';
import { Journals } from './journals.ts';
import { AT_ONCE, Mailboxes } from './mailboxes.ts';
import { RecordFiles } from './record-files.ts';
import { openStore } from './store.ts';

const openBusStore = (data: string) => openStore(join(data, 'bus'), { format: 1 });
const timersOf = (loop: string) => mailboxSubject({ kind: 'timer', loop });

/** Leaves out the hints, which nobody is there to hear. */
export const compactLocalBus = (data: string): Promise<void> =>
  openBusStore(data).rewrite((table) => table !== 'hints');

export function openLocalBus(data: string, log: Logger): Bus {
  const store = openBusStore(data);
  const commits = new Commits(store);
  const journals = new Journals(store, commits, new RecordFiles(join(data, 'bus', 'records')));
  const mailboxes = new Mailboxes(store);
  const hints = new Hints(store, commits, log);
  const blobs = new Blobs(store);
  const dead = new DeadLetters(store);
  const consumers = new Map<LocalConsumer, string>();
  const closing = new AbortController();
  let closed: Promise<void> | undefined;

  function mail(commit: Commit, mailbox: string, content: { data: string; task?: string }, due: number): void {
    const message = { sequence: commit.next(), storedAt: commit.now, count: 0, ...content };
    const here = [...consumers.keys()].filter((consumer) => consumers.get(consumer) === mailbox);
    if (due <= commit.now && here.some((consumer) => consumer.offer(commit, message))) return;
    mailboxes.enqueue(checkName(mailbox), message, due);
    for (const consumer of here) consumer.notifyQueued(due);
  }

  function perform(commit: Commit, write: Outgoing): unknown {
    switch (write.kind) {
      case 'mail':
        return mail(commit, mailboxSubject(write.mailbox), { data: write.data }, AT_ONCE);
      case 'log':
        return journals.add(commit, write.journal, write.data);
      case 'timer': {
        const due = Math.max(Math.ceil(write.at), AT_ONCE);
        return mail(commit, timersOf(write.loop), { data: write.data, task: encodeToken(write.task) }, due);
      }
      case 'untimer':
        return mailboxes.dropTimers(timersOf(write.loop), encodeToken(write.task));
      case 'dead':
        return dead.add(write.data, commit.now);
    }
  }

  async function readLatest<T>(read: () => T | Promise<T>): Promise<T> {
    if (closed) throw new RefusedError('The bus is closed.');
    store.refresh();
    return read();
  }

  async function close(): Promise<void> {
    closing.abort();
    for (const consumer of consumers.keys()) consumer.abort();
    hints.close();
    commits.close();
    await store.close();
  }

  return {
    defaultLeaseMs: LEASE_MS.plain,

    append: (journal, record, after, then = []) =>
      commits.write((commit) => {
        if (journals.head(journal) !== after) return 'conflict';
        const position = journals.add(commit, journal, record);
        for (const write of then) perform(commit, write);
        return position;
      }),
    read: (journal, after = 0, limit = Infinity) => readLatest(() => journals.read(journal, after, limit)),
    head: (journal) => readLatest(() => journals.head(journal)),
    follow: (taskId, signal) => readLatest(() => journals.follow(taskId, AbortSignal.any([signal, closing.signal]))),
    erase: (journal, positions) => commits.write(() => journals.erase(journal, positions)),

    async send(writes) {
      if (writes.length === 0) return;
      await commits.write((commit) => {
        for (const write of writes) perform(commit, write);
      });
    },
    // No program pulls from the local bus by name, and a queue exists as soon as it has mail.
    declare: async () => {},
    consume: (mailbox, options) =>
      readLatest(async () => {
        const subject = mailboxSubject(mailbox);
        const consumer = new LocalConsumer(subject, options, mailboxes, commits);
        const forget = () => consumers.delete(consumer);
        consumers.set(consumer, subject);
        consumer.closed.then(forget, forget);
        await consumer.start();
        return consumer;
      }),
    isServed: (mailbox) =>
      readLatest(() => mailboxes.holders(mailboxSubject(mailbox), Date.now()).some(({ state }) => state === 'serving')),
    queues: () =>
      readLatest(() =>
        mailboxes.names().flatMap((subject) => {
          const mailbox = mailboxOf(subject);
          return mailbox && mailbox.kind !== 'timer' ? { mailbox, ...mailboxes.backlog(subject, Date.now()) } : [];
        }),
      ),
    removeMail: (mailbox, matches) =>
      commits.write(({ now }) => {
        const subject = mailboxSubject(mailbox);
        for (const { id, state } of mailboxes.holders(subject, now))
          if (state === 'dead') mailboxes.removeHolder(subject, id);
        mailboxes.remove(subject, matches);
      }),
    // There is no server. `compactLocalBus` drops what was deleted.
    dropSpentMail: async () => [],

    deadLetters: () => readLatest(() => dead.list(Date.now())),
    removeDeadLetters: (letters) => commits.write(() => dead.remove(new Set(letters))),

    putBlob: (hash, bytes) => commits.write(({ now }) => blobs.put(hash, bytes, now)),
    getBlob: (hash) => readLatest(() => blobs.get(hash)),
    sweepBlobs: (before, keep) => commits.write(() => blobs.sweep(before, keep)),

    hint(subject, text) {
      if (!closed) hints.hint(subject, text);
    },
    listen: (subject, hear) => readLatest(() => hints.listen(subject, AsyncResource.bind(hear))),

    close: () => (closed ??= close()),
  };
}
