/** The server's side of the in-memory bus. It never fails, but it delays, repeats and loses what a real one may. */

const keyOf = ({ kind, loop, role }) => JSON.stringify([kind, loop, role]);

export class Broker {
  /** Every record that was ever stored, in order. */
  log = [];
  /** Every message that was ever mailed, by its sequence less one. */
  mail = [];
  dead = [];
  blobs = new Map();
  /** Each hears every new record. */
  followers = new Set();
  listeners = new Set();
  #journals = new Map();
  #queues = new Map();

  constructor(world) {
    this.world = world;
  }

  records(journal) {
    return this.#journals.get(journal) ?? [];
  }

  head(journal) {
    return this.records(journal).at(-1)?.position ?? 0;
  }

  append(journal, data, after) {
    return this.head(journal) === after ? this.add(journal, data) : 'conflict';
  }

  add(journal, data) {
    const stored = { journal, position: this.log.length + 1, data };
    this.log.push(stored);
    this.#journals.set(journal, [...this.records(journal), stored]);
    for (const hear of this.followers) hear(stored);
    return stored.position;
  }

  erase(journal, positions) {
    const kept = this.records(journal).filter(({ position }) => !positions.includes(position));
    this.#journals.set(journal, kept);
  }

  write(write) {
    const { world } = this;
    const { kind, loop, task, data } = write;
    if (kind === 'log') this.add(write.journal, data);
    if (kind === 'dead') this.dead.push(data);
    if (kind === 'mail') this.#post(write.mailbox, { data }, world.strikes('late mail') ? world.between(1, 3000) : 0);
    if (kind === 'timer') {
      const early = world.strikes('early timer') ? world.between(1, 500) : 0;
      this.#post({ kind, loop }, { data, task }, write.at - world.now - early);
    }
    if (kind === 'untimer') {
      const { messages } = this.queue({ kind: 'timer', loop });
      for (const message of messages) if (message.task === task) this.#remove(message);
    }
  }

  hint(subject, data) {
    for (const listener of this.listeners) {
      const { pattern, process, hear } = listener;
      const matches = pattern.endsWith('.*') ? subject.startsWith(pattern.slice(0, -1)) : subject === pattern;
      if (!matches || !process.isAlive || this.world.strikes('lost hint')) continue;
      process.after(this.world.latency(), () => this.listeners.has(listener) && hear(data));
    }
  }

  queue(mailbox) {
    const key = keyOf(mailbox);
    if (!this.#queues.has(key)) this.#queues.set(key, { mailbox, messages: new Set(), consumers: new Set() });
    return this.#queues.get(key);
  }

  queues() {
    return [...this.#queues.values()].flatMap(({ mailbox, messages, consumers }) => {
      const live = [...consumers].filter(({ process }) => process.isAlive);
      if (mailbox.kind === 'timer' || messages.size + live.length === 0) return [];
      const held = new Set(live.flatMap((consumer) => [...consumer.held].map(({ message }) => message)));
      const waiting = [...messages].filter((message) => !held.has(message));
      return { mailbox, waiting: waiting.length, oldestAt: waiting[0]?.storedAt };
    });
  }

  /** The messages that nobody has acknowledged. */
  get unsettled() {
    return this.mail.filter((message) => message.queue.messages.has(message));
  }

  #post(mailbox, fields, delayMs) {
    const queue = this.queue(mailbox);
    const message = { ...fields, queue, sequence: this.mail.length + 1, storedAt: this.world.now, count: 0 };
    this.mail.push(message);
    queue.messages.add(message);
    this.#offer(message, delayMs);
  }

  #remove(message) {
    message.cancelTimer?.();
    message.queue.messages.delete(message);
  }

  #offer(message, delayMs) {
    message.cancelTimer?.();
    message.isReady = delayMs <= 0;
    if (message.isReady) this.deliver(message.queue);
    else message.cancelTimer = this.world.after(delayMs, () => this.#offer(message, 0));
  }

  /** Gives ready messages to consumers with free slots. A frozen one still gets them, as its pull is outstanding. */
  deliver(queue) {
    for (const message of queue.messages) {
      if (!message.isReady) continue;
      const free = [...queue.consumers].filter(({ process, held, slots }) => process.isAlive && held.size < slots);
      if (free.length === 0) return;
      const consumer = this.world.pick(free);
      const { data, sequence, storedAt } = message;
      const lease = { message, consumer };
      message.isReady = false;
      consumer.held.add(lease);
      this.#keep(lease);
      consumer.take(lease, { data, sequence, storedAt, count: ++message.count });
    }
  }

  #keep(lease) {
    const { message, consumer } = lease;
    message.cancelTimer = this.world.after(consumer.leaseMs, () => {
      const isHeard = consumer.held.has(lease) && consumer.process.isRunning && !this.world.strikes('lost heartbeat');
      if (isHeard) this.#keep(lease);
      else this.#offer(message, 0);
    });
  }

  /** As on NATS, a settlement counts even if its sender's lease has passed to another. */
  settle(lease, { kind, delayMs }) {
    const { message, consumer } = lease;
    consumer.held.delete(lease);
    if (message.queue.messages.has(message) && !this.world.strikes('lost acknowledgement')) {
      if (kind === 'ack') this.#remove(message);
      if (kind === 'retry') this.#offer(message, delayMs);
    }
    this.deliver(message.queue);
  }
}
