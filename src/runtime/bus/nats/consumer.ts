/**
 * Serves one mailbox on NATS. It pulls only as many messages as it has free slots, and renews the leases of all that
 * it holds. `consume` of `@nats-io/jetstream` refills as messages arrive and not as they are settled, so they would
 * wait in its buffer while their leases run out. It also does not make a deleted consumer again.
 */
import { type Msg, nanos, type Subscription } from '@nats-io/transport-node';
import type { ConsumeOptions, Consumer, Settlement } from '../bus.ts';
import { Deferred } from '../deferred.ts';
import type { JetStreamClient } from './client.ts';
import { declare, dropIfStalled } from './durable.ts';
import { TransientError, Unavailable } from './errors.ts';
import { DUE_HEADER, type Durable } from './names.ts';
import type { Payloads } from './payloads.ts';
import { deliveryInfo, PULL_GRACE_MS, PULL_MS } from './scan.ts';
import { isAtLeast } from './version.ts';

const TICK_MS = 250;
/** Receiving a larger batch would block the process for so long that it missed pings and lease renewals. */
const LARGEST_PULL = 256;
/** A longer wait is made in parts, since the server counts in 64 bits of nanoseconds. */
const LONGEST_DELAY_MS = 30 * 24 * 3600 * 1000;

const nak = (delayMs: number) =>
  delayMs > 0 ? `-NAK {"delay":${nanos(Math.ceil(Math.min(delayMs, LONGEST_DELAY_MS)))}}` : '-NAK';

export class NatsConsumer implements Consumer {
  readonly #done = new Deferred();
  readonly closed = this.#done.promise;
  readonly #js: JetStreamClient;
  readonly #payloads: Payloads;
  readonly #durable: Durable;
  readonly #options: ConsumeOptions;
  readonly #pullSubject: string;
  readonly #inbox: string;
  readonly #subscription: Subscription;
  readonly #ticker: NodeJS.Timeout;
  readonly #stopListening: () => void;
  /** The reply subject of each held message, and when its lease was last renewed. Oldest first. */
  readonly #held = new Map<string, number>();
  /** Acknowledgements that wait for the connection to come back. */
  readonly #unsentAcks: [reply: string, ack: string][] = [];
  #state: 'serving' | 'draining' | 'drained' | 'ended' = 'serving';
  /** One pull is open at a time. `remaining` counts the messages that it may still bring, for the `slots` that there were. */
  #pull = { reply: '', remaining: 0, until: 0, slots: 0 };
  #pulls = 0;
  /** After an error, the consumer is looked up before the next pull. */
  #health: 'healthy' | 'suspect' | 'checking' = 'healthy';

  constructor(js: JetStreamClient, payloads: Payloads, durable: Durable, options: ConsumeOptions) {
    this.#js = js;
    this.#payloads = payloads;
    this.#durable = durable;
    this.#options = options;
    this.#pullSubject = js.apiSubject(`CONSUMER.MSG.NEXT.${durable.stream}.${durable.name}`);
    this.#inbox = js.inbox();
    this.#subscription = js.connection.subscribe(`${this.#inbox}.*`, {
      callback: (error, message) => (error ? this.#fail(error) : this.#receive(message)),
    });
    this.#ticker = setInterval(() => this.#tick(), Math.min(TICK_MS, options.leaseMs / 8));
    this.#stopListening = js.onError((error, forbidden) => {
      if (error instanceof TransientError) this.#abandonPull();
      else if (
        forbidden === undefined ||
        forbidden === this.#pullSubject ||
        (/^\$JS\.ACK\./.test(forbidden) && forbidden.includes(`.${durable.name}.`))
      ) {
        this.#fail(error);
      }
    });
    this.refill();
  }

  refill(): void {
    const batch = Math.min(this.#options.slots - this.#held.size, LARGEST_PULL);
    if (this.#state !== 'serving' || this.#health !== 'healthy' || this.#pull.remaining > 0 || batch <= 0) return;
    this.#pull = {
      reply: `${this.#inbox}.${this.#pulls++}`,
      remaining: batch,
      slots: this.#options.slots,
      until: Date.now() + PULL_MS + PULL_GRACE_MS,
    };
    this.#js.publish(this.#pullSubject, `{"batch":${batch},"expires":${nanos(PULL_MS)}}`, this.#pull.reply);
  }

  stop(): Promise<void> {
    if (this.#state === 'serving') {
      this.#state = 'draining';
      void this.#js.drain(this.#subscription).then(() => {
        if (this.#state === 'draining') this.#state = 'drained';
        this.#endIfIdle();
      });
    }
    return this.#done.settled;
  }

  /** Ends without waiting for the handlers, and hands back the messages that it holds. */
  async abort(): Promise<void> {
    const held = [...this.#held.keys()];
    this.#held.clear();
    // The pull is withdrawn first, or what is handed back could come straight here again.
    const stopped = this.stop();
    for (const reply of held) this.#sendAck(reply, '-NAK');
    this.#endIfIdle();
    await stopped;
  }

  #endIfIdle(): void {
    if (this.#state !== 'drained' || this.#held.size > 0) return;
    this.#state = 'ended';
    clearInterval(this.#ticker);
    this.#stopListening();
    void this.#js.flush().then(this.#done.resolve);
  }

  #fail(error: unknown): void {
    this.#done.reject(error);
    void this.abort();
  }

  #abandonPull(): void {
    this.#pull.remaining = 0;
    if (this.#health === 'healthy') this.#health = 'suspect';
  }

  async #redeclare(): Promise<void> {
    this.#health = 'checking';
    try {
      await declare(this.#js, this.#durable, this.#options.leaseMs);
      this.#health = 'healthy';
      this.refill();
    } catch (error) {
      if (error instanceof Unavailable) this.#health = 'suspect';
      else if (this.#state === 'serving') this.#fail(error);
    }
  }

  #tick(): void {
    if (!this.#js.connected) return;
    const now = Date.now();
    for (const [reply, ack] of this.#unsentAcks.splice(0)) this.#sendAck(reply, ack);
    // A consumer with no pull open renews one message at every tick: `isServed` listens for that.
    let mustRenew = this.#pull.remaining === 0;
    for (const [reply, renewedAt] of this.#held) {
      if (!mustRenew && now - renewedAt < this.#options.leaseMs / 4) break;
      mustRenew = false;
      this.#js.publish(reply, '+WPI');
      this.#held.delete(reply);
      this.#held.set(reply, now);
    }
    if (this.#pull.remaining > 0 && now > this.#pull.until) this.#abandonPull();
    if (this.#health === 'suspect' && this.#state === 'serving') void this.#redeclare();
  }

  #receive(message: Msg): void {
    if (message.reply) {
      if (this.#pull.remaining > 0) this.#pull.remaining--;
      this.#take(message, message.reply);
    } else if (message.subject === this.#pull.reply) {
      if (message.headers?.code === 408) this.#onPullExpired();
      else this.#abandonPull();
    }
    this.refill();
  }

  #onPullExpired(): void {
    this.#pull.remaining = 0;
    this.refill();
    if (this.#state !== 'serving' || isAtLeast(this.#js.version, '2.10.0')) return;
    dropIfStalled(this.#js, this.#durable).catch((err) => {
      this.#js.log.debug({ err, mailbox: this.#durable.name }, 'could not look for a stall');
    });
  }

  #take(message: Msg, reply: string): void {
    const now = Date.now();
    const { count, sequence, storedAt } = deliveryInfo(reply);
    const due = this.#durable.timed ? Number(message.headers?.get(DUE_HEADER)) || 0 : 0;
    // A timer is delivered as soon as it is stored, and again after a restart. It is handed back until it is due.
    if (due > now) this.#sendAck(reply, nak(due - now));
    else if (this.#state !== 'serving' || this.#held.size >= Math.max(this.#options.slots, this.#pull.slots))
      this.#sendAck(reply, '-NAK');
    else {
      this.#held.set(reply, now);
      const deliveries = due > storedAt ? Math.max(count - 1, 1) : count;
      void this.#payloads
        .unpack(message.data)
        .then((data) => this.#options.handle({ data, sequence, storedAt, count: deliveries }))
        .catch((err): Settlement => {
          this.#js.log.warn({ err, mailbox: this.#durable.name }, 'could not fetch a large message');
          return { kind: 'abandon' };
        })
        .then((settlement) => this.#settle(reply, settlement));
    }
  }

  #settle(reply: string, settlement: Settlement): void {
    if (!this.#held.delete(reply)) return;
    if (settlement.kind === 'ack') this.#sendAck(reply, '+ACK');
    else if (settlement.kind === 'retry') this.#sendAck(reply, nak(settlement.delayMs));
    this.refill();
    this.#endIfIdle();
  }

  /** Not confirmed: a settlement that is lost means a redelivery, which every reader tolerates. */
  #sendAck(reply: string, ack: string): void {
    if (this.#js.connected) this.#js.publish(reply, ack);
    else this.#unsentAcks.push([reply, ack]);
  }
}
