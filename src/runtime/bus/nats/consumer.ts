/**
 * Serves one mailbox on NATS. It pulls only as many messages as it has free slots, so that none waits in a buffer
 * while its lease runs out, and keeps alive all that it holds.
 */
import { type Msg, nanos, type Subscription } from '@nats-io/transport-node';
import type { ConsumeOptions, Consumer, Settlement } from '../bus.ts';
import { Ending } from '../ending.ts';
import { PULL_GRACE_MS, PULL_MS, receiptOf } from './cursor.ts';
import { declare, dropIfStalled } from './durable.ts';
import { Outage, Unavailable } from './faults.ts';
import type { Link } from './link.ts';
import type { Durable } from './names.ts';
import type { Values } from './values.ts';
import { isAtLeast } from './version.ts';

/** When a timer is due, in epoch milliseconds. */
export const DUE_HEADER = 'Loop-Due';

const TICK_MS = 250;
/** A pull for more would keep the process from its pings and leases while it takes them all in. */
const LARGEST_PULL = 256;
/** A longer wait is made in parts, since the server counts in 64 bits of nanoseconds. */
const LONGEST_DELAY_MS = 30 * 24 * 3600 * 1000;

const delayed = (delayMs: number) =>
  delayMs > 0 ? `-NAK {"delay":${nanos(Math.ceil(Math.min(delayMs, LONGEST_DELAY_MS)))}}` : '-NAK';

export class NatsConsumer implements Consumer {
  readonly #ending = new Ending();
  readonly closed = this.#ending.promise;
  readonly #link: Link;
  readonly #values: Values;
  readonly #durable: Durable;
  readonly #options: ConsumeOptions;
  readonly #next: string;
  readonly #inbox: string;
  readonly #subscription: Subscription;
  readonly #ticker: NodeJS.Timeout;
  readonly #unwatch: () => void;
  /** The reply subject of each message in hand, and when the server last heard of it. Oldest first. */
  readonly #inHand = new Map<string, number>();
  /** Settlements that an outage holds up. */
  readonly #unsent: [reply: string, word: string][] = [];
  #state: 'serving' | 'draining' | 'drained' | 'ended' = 'serving';
  /** One pull is open at a time. `owed` is 0 when there is none. */
  #pull = { reply: '', owed: 0, until: 0 };
  #pulls = 0;
  /** After a fault, the consumer is looked up before the next pull. */
  #health: 'sound' | 'doubted' | 'checking' = 'sound';

  constructor(link: Link, values: Values, durable: Durable, options: ConsumeOptions) {
    this.#link = link;
    this.#values = values;
    this.#durable = durable;
    this.#options = options;
    this.#next = `$JS.API.CONSUMER.MSG.NEXT.${durable.stream}.${durable.name}`;
    this.#inbox = link.inbox();
    this.#subscription = link.client.subscribe(`${this.#inbox}.*`, {
      callback: (error, message) => (error ? this.#fail(error) : this.#receive(message)),
    });
    this.#ticker = setInterval(() => this.#tick(), Math.min(TICK_MS, options.leaseMs / 8));
    this.#unwatch = link.watch((fault, forbidden) => {
      if (fault instanceof Outage) this.#doubt();
      else if (
        forbidden === undefined ||
        forbidden === this.#next ||
        (/^\$JS\.ACK\./.test(forbidden) && forbidden.includes(`.${durable.name}.`))
      ) {
        this.#fail(fault);
      }
    });
    this.#fill();
  }

  stop(): Promise<void> {
    if (this.#state === 'serving') {
      this.#state = 'draining';
      void this.#link.drain(this.#subscription).then(() => {
        if (this.#state === 'draining') this.#state = 'drained';
        this.#endIfIdle();
      });
    }
    return this.#ending.over;
  }

  /** Ends without waiting for the handlers, and hands back whatever is still in hand. */
  async leave(): Promise<void> {
    const held = [...this.#inHand.keys()];
    this.#inHand.clear();
    // The pull is withdrawn first, or what is handed back could come straight here again.
    const stopped = this.stop();
    for (const reply of held) this.#tell(reply, '-NAK');
    this.#endIfIdle();
    await stopped;
  }

  #endIfIdle(): void {
    if (this.#state !== 'drained' || this.#inHand.size > 0) return;
    this.#state = 'ended';
    clearInterval(this.#ticker);
    this.#unwatch();
    void this.#link.flush().then(this.#ending.resolve);
  }

  #fail(error: unknown): void {
    this.#ending.reject(error);
    void this.leave();
  }

  #doubt(): void {
    this.#pull.owed = 0;
    if (this.#health === 'sound') this.#health = 'doubted';
  }

  async #check(): Promise<void> {
    this.#health = 'checking';
    try {
      await declare(this.#link, this.#durable, this.#options.leaseMs);
      this.#health = 'sound';
      this.#fill();
    } catch (error) {
      if (error instanceof Unavailable) this.#health = 'doubted';
      else if (this.#state === 'serving') this.#fail(error);
    }
  }

  #fill(): void {
    const batch = Math.min(this.#options.slots - this.#inHand.size, LARGEST_PULL);
    if (this.#state !== 'serving' || this.#health !== 'sound' || this.#pull.owed > 0 || batch <= 0) return;
    this.#pull = { reply: `${this.#inbox}.${this.#pulls++}`, owed: batch, until: Date.now() + PULL_MS + PULL_GRACE_MS };
    this.#link.publish(this.#next, `{"batch":${batch},"expires":${nanos(PULL_MS)}}`, this.#pull.reply);
  }

  #tick(): void {
    if (!this.#link.connected) return;
    const now = Date.now();
    for (const [reply, word] of this.#unsent.splice(0)) this.#tell(reply, word);
    // A consumer with no pull open renews one message at every tick: that is how others can tell that it lives.
    let owed = this.#pull.owed === 0;
    for (const [reply, heardAt] of this.#inHand) {
      if (!owed && now - heardAt < this.#options.leaseMs / 4) break;
      owed = false;
      this.#link.publish(reply, '+WPI');
      this.#inHand.delete(reply);
      this.#inHand.set(reply, now);
    }
    if (this.#pull.owed > 0 && now > this.#pull.until) this.#doubt();
    if (this.#health === 'doubted' && this.#state === 'serving') void this.#check();
  }

  #receive(message: Msg): void {
    if (message.reply) {
      if (this.#pull.owed > 0) this.#pull.owed--;
      this.#take(message, message.reply);
    } else if (message.subject === this.#pull.reply) {
      if (message.headers?.code === 408) this.#expired();
      else this.#doubt();
    }
    this.#fill();
  }

  #expired(): void {
    this.#pull.owed = 0;
    this.#fill();
    if (this.#state !== 'serving' || isAtLeast(this.#link.version, '2.10.0')) return;
    dropIfStalled(this.#link, this.#durable).catch((err) => {
      this.#link.log.debug({ err, mailbox: this.#durable.name }, 'could not look for a stall');
    });
  }

  #take(message: Msg, reply: string): void {
    const now = Date.now();
    const { count, sequence, storedAt } = receiptOf(reply);
    const due = this.#durable.timed ? Number(message.headers?.get(DUE_HEADER)) || 0 : 0;
    // A timer comes first when it is stored, and may come early after a restart.
    if (due > now) this.#tell(reply, delayed(due - now));
    else if (this.#state !== 'serving' || this.#inHand.size >= this.#options.slots) this.#tell(reply, '-NAK');
    else {
      this.#inHand.set(reply, now);
      const deliveries = due > storedAt ? Math.max(count - 1, 1) : count;
      void this.#values
        .unpack(message.data)
        .then((data) => this.#options.handle({ data, sequence, storedAt, count: deliveries }))
        .catch((err): Settlement => {
          this.#link.log.warn({ err, mailbox: this.#durable.name }, 'could not fetch a large message');
          return { kind: 'abandon' };
        })
        .then((settlement) => this.#settle(reply, settlement));
    }
  }

  #settle(reply: string, settlement: Settlement): void {
    if (!this.#inHand.delete(reply)) return;
    if (settlement.kind === 'ack') this.#tell(reply, '+ACK');
    else if (settlement.kind === 'retry') this.#tell(reply, delayed(settlement.delayMs));
    this.#fill();
    this.#endIfIdle();
  }

  /** Not confirmed: a settlement that is lost means a redelivery, which every reader bears. */
  #tell(reply: string, word: string): void {
    if (this.#link.connected) this.#link.publish(reply, word);
    else this.#unsent.push([reply, word]);
  }
}
