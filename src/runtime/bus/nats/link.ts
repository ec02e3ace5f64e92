/**
 * The connection to NATS: requests that ride out an outage.
 *
 * Requests are matched to replies here and not by the client, whose own builds an error and a timer for each one and
 * leaves them waiting when the connection drops.
 */
import { setTimeout as sleep } from 'node:timers/promises';
import {
  connect,
  createInbox,
  errors,
  type Msg,
  type MsgHdrs,
  type NatsConnection,
  type Payload,
  type Subscription,
} from '@nats-io/transport-node';
import pLimit from 'p-limit';
import type { Logger } from 'pino';
import { z } from 'zod';
import { RefusedError } from '../../../protocol/errors.ts';
import { checkName } from '../limits.ts';
import { Forbidden, faultOf, Outage, Unavailable } from './faults.ts';
import type { Settings } from './settings.ts';

const CONNECT_MS = 4000;
const FLUSH_MS = 2000;
const SWEEP_MS = 500;
/** Counted in sweeps and not by the clock, so that a process that was busy or frozen reads its replies first. */
const SWEEPS_TO_REPLY = 8;
/** Well over a cluster's failover and a server's restart. */
const PATIENCE_MS = 90_000;
/**
 * Further requests wait their turn. Otherwise a busy process has so many replies to read that it misses its pings and
 * leases, and the retries that follow keep it busy for good.
 */
const OPEN_REQUESTS = 256;

const Problem = z.object({ err_code: z.number().default(0), description: z.string().default('') });
const Reply = z.looseObject({ error: Problem.optional() });

interface Pending {
  subject: string;
  sweeps: number;
  resolve(reply: Msg): void;
  reject(error: Error): void;
}

export const textOf = (bytes: Uint8Array) => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString();

const turnedDown = (where: string) =>
  new RefusedError(
    `NATS at ${where} did not accept the credentials. Check the URL's user and password, NATS_TOKEN or NATS_CREDS.`,
  );

export async function openLink({ connection, where }: Settings, log: Logger): Promise<Link> {
  const client = await connect({
    ...connection,
    name: 'loopwright',
    timeout: CONNECT_MS,
    maxReconnectAttempts: -1,
    reconnectTimeWait: 200,
    pingInterval: 3000,
    maxPingOut: 3,
  }).catch((error: unknown) => {
    if (error instanceof errors.AuthorizationError) throw turnedDown(where);
    throw new RefusedError(
      `Cannot connect to NATS at ${where} (${(error instanceof Error && error.message) || 'no answer'}). Check ` +
        'that the server runs, the URL and, for TLS, NATS_CA, NATS_CERT and NATS_KEY.',
    );
  });
  return new Link(client, where, connection.inboxPrefix, log);
}

export class Link {
  readonly client: NatsConnection;
  readonly where: string;
  readonly log: Logger;
  readonly maxPayload: number;
  /** Of the server that was reached first. */
  readonly version: string;
  readonly #prefix: string | undefined;
  readonly #replies: string;
  readonly #pending = new Map<string, Pending>();
  readonly #window = pLimit(OPEN_REQUESTS);
  readonly #watchers = new Set<(fault: Error, subject?: string) => void>();
  readonly #sweeper = setInterval(() => this.#sweep(), SWEEP_MS);
  /** Why no request can succeed any more. */
  #broken: Error | undefined;
  #count = 0;
  #connected = true;
  #patient = true;

  constructor(client: NatsConnection, where: string, prefix: string | undefined, log: Logger) {
    this.client = client;
    this.#prefix = prefix;
    this.where = where;
    this.log = log;
    this.maxPayload = client.info?.max_payload ?? 1024 * 1024;
    this.version = client.info?.version ?? '0';
    this.#replies = this.inbox();
    client.subscribe(`${this.#replies}.*`, {
      callback: (error, reply) => {
        if (error) return this.#break(new Forbidden('subscription', `${this.#replies}.*`));
        this.#pending.get(reply.subject)?.resolve(reply);
        this.#pending.delete(reply.subject);
      },
    });
    void this.#watchStatus();
  }

  get connected(): boolean {
    return this.#connected;
  }

  inbox(): string {
    if (this.#broken) throw this.#broken;
    return createInbox(this.#prefix);
  }

  /** Hears when the connection drops or breaks, and when a publish to a subject is forbidden. Returns what stops it. */
  watch(watcher: (fault: Error, subject?: string) => void): () => void {
    this.#watchers.add(watcher);
    return () => this.#watchers.delete(watcher);
  }

  /** Sends with no confirmation, if it can. */
  publish(subject: string, data: Payload, reply?: string): void {
    if (this.#connected) this.client.publish(subject, data, { reply });
  }

  /** One try at a request that JetStream answers. */
  async ask<T>(subject: string, data: Payload, answer: z.ZodType<T>, headers?: MsgHdrs): Promise<T> {
    const message = await this.#window(() => this.#request(subject, data, headers));
    if (message.data.length === 0) throw new Outage(`nothing answers on ${subject}`);
    const body = Reply.parse(JSON.parse(textOf(message.data)));
    if (body.error) throw faultOf(subject, body.error);
    return answer.parse(body);
  }

  /** Calls JetStream's API until it answers. */
  api<T>(operation: string, request: object | undefined, answer: z.ZodType<T>): Promise<T> {
    return this.persist(() => this.ask(`$JS.API.${operation}`, request ? JSON.stringify(request) : '', answer));
  }

  /** Repeats the action through an outage. It is told whether an earlier try may have had an effect. */
  async persist<T>(action: (again: boolean) => Promise<T>): Promise<T> {
    let deadline: number | undefined;
    for (let pauseMs = 5; ; pauseMs = Math.min(pauseMs * 2, 250)) {
      try {
        return await action(deadline !== undefined);
      } catch (error) {
        if (!(error instanceof Outage)) throw error;
        deadline ??= Date.now() + PATIENCE_MS;
        if (!this.#patient || Date.now() > deadline) throw new Unavailable(this.where, error);
      }
      await sleep(pauseMs);
    }
  }

  /** Resolves when the server has read what was sent so far, or cannot. */
  flush(): Promise<void> {
    return this.#briefly(() => this.client.flush());
  }

  /** Unsubscribes, after the messages that are already on their way. */
  async drain(subscription: Subscription): Promise<void> {
    await this.#briefly(() => subscription.drain());
    subscription.unsubscribe();
  }

  /** From here on, an outage is not waited out. */
  hurry(): void {
    this.#patient = false;
  }

  async close(): Promise<void> {
    this.hurry();
    await this.flush();
    this.#connected = false;
    clearInterval(this.#sweeper);
    this.#fail(new Outage('the bus is closed'));
    await this.client.close();
  }

  #request(subject: string, data: Payload, headers?: MsgHdrs): Promise<Msg> {
    if (this.#broken) throw this.#broken;
    if (!this.#connected) throw new Outage('not connected');
    const reply = `${this.#replies}.${this.#count++}`;
    this.client.publish(checkName(subject), data, { reply, headers });
    return new Promise((resolve, reject) => {
      this.#pending.set(reply, { subject, sweeps: 0, resolve, reject });
    });
  }

  async #briefly(action: () => Promise<void>): Promise<void> {
    if (this.#connected) await Promise.race([action().catch(() => {}), sleep(FLUSH_MS, undefined, { ref: false })]);
  }

  #break(fault: Error): void {
    this.#broken = fault;
    this.#fail(fault);
  }

  #fail(fault: Error, subject?: string): void {
    this.#reject(fault, (pending) => subject === undefined || pending.subject === subject);
    for (const watcher of this.#watchers) watcher(fault, subject);
  }

  #reject(fault: Error, chosen: (pending: Pending) => boolean): void {
    for (const [reply, pending] of this.#pending) {
      if (chosen(pending) && this.#pending.delete(reply)) pending.reject(fault);
    }
  }

  #sweep(): void {
    if (this.#pending.size > 0) this.#reject(new Outage('no answer'), (pending) => ++pending.sweeps > SWEEPS_TO_REPLY);
  }

  async #watchStatus(): Promise<void> {
    for await (const status of this.client.status()) {
      if (status.type === 'disconnect' && this.#connected) {
        this.#connected = false;
        this.log.warn({ server: status.server }, 'lost the connection to NATS; reconnecting');
        this.#fail(new Outage('the connection dropped'));
      } else if (status.type === 'reconnect') {
        this.#connected = true;
        this.log.info({ server: status.server }, 'reconnected to NATS');
      } else if (status.type === 'error' && status.error instanceof errors.PermissionViolationError) {
        const { operation, subject } = status.error;
        this.#fail(new Forbidden(operation, subject), subject);
      }
    }
    // The client tries for ever, unless its credentials are turned down twice in a row.
    this.#connected = false;
    if (this.#patient) this.#break(turnedDown(this.where));
  }
}
